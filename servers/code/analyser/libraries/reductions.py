"""Methods that set all of a column's rows, or a row's columns, against each other: figures, extremes and ranks."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    column,
    combine,
    depend,
    map_columns,
)
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import (
    Change,
    Clock,
    Label,
    Outcome,
    Price,
)
from holdwater.servers.code.analyser.domain.linear import ONE, ROW
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.timing import Group, Mark, merge
from holdwater.servers.code.analyser.domain.values import (
    Const,
    Data,
    Form,
    Frame,
    Trait,
    Value,
)
from holdwater.servers.code.analyser.libraries.picking import held_names
from holdwater.servers.code.analyser.libraries.registry import Table, method
from holdwater.servers.code.analyser.libraries.series import chosen_settings, is_across
from holdwater.servers.code.analyser.operations import motion
from holdwater.servers.code.analyser.operations.arithmetic import binary
from holdwater.servers.code.analyser.operations.comparing import choose
from holdwater.servers.code.analyser.operations.deciding import best_of_returns, earn
from holdwater.servers.code.analyser.operations.lengths import how_many
from holdwater.servers.code.analyser.operations.profits import is_a_position_and_a_return
from holdwater.servers.code.analyser.operations.selecting import best_of
from holdwater.shared.i18n import say

REDUCTIONS = """sum mean median std var min max prod product quantile percentile skew kurt kurtosis sem mad any all
    count nunique n_unique mode describe average ptp amax amin value_counts autocorr norm nansum nanmean nanmedian
    nanstd nanvar nanmin nanmax nanpercentile nanquantile nanprod histogram_bin_edges count_nonzero nan_max nan_min
    entropy null_count histogram bincount"""
AVERAGES = ("sum", "mean", "average")


@method("sum_horizontal mean_horizontal max_horizontal min_horizontal")
def _horizontal(table: Table, call: Call) -> Value:
    return across(combine([as_data(table), *call.operands()], as_data(table).kind), call.name.partition("_")[0], call)


@method(REDUCTIONS)
def reduction(table: Table, call: Call) -> Value:
    name = call.name.removeprefix("nan")
    figure = _reduction(table, name, call)
    if name in ("std", "var") and isinstance(figure, Data) and figure.rows is None and not figure.flags & Trait.WIDE:
        return figure.but(name=Form.SPREAD)
    return figure


def _reduction(table: Table, name: str, call: Call) -> Value:
    takes_level = name in ("quantile", "percentile", "histogram", "histogram_bin_edges", "autocorr", "norm")
    if is_across(table, call, 1 if takes_level else 0):
        if weights := call.arg(None, "weights"):
            table = as_data(binary(call.run, "*", weights, table, call.site))
        elif name in ("prod", "product") and isinstance(table, Frame) and table.rest is None:
            factors = [column(table, each) for each in table.cols]
            if is_a_position_and_a_return(factors):
                return binary(call.run, "*", factors[0], factors[1], call.site)
        return across(as_data(table), name, call)
    if name == "value_counts":
        motion.note_tally(call.run, [as_data(table)])
    settings = chosen_settings(call)
    if isinstance(table, Frame) and table.rows is None:
        return across(as_data(table), name, call) if table.rest is not None else table
    reduced = map_columns(table, lambda data: _reduced(data, name, call))
    if isinstance(reduced, Frame) and (not reduced.cols or table.flags & Trait.ARRAY):
        return (
            as_data(reduced)
            .unflagged(Trait.OPAQUE | (Trait.WIDE if table.flags & (Trait.ARRAY | Trait.OPAQUE) else Trait.NONE))
            .but(name="")
        )
    return depend(reduced, settings)


def _reduced(data: Data, name: str, call: Call) -> Data:
    is_softmax = name == "sum" and data.kind is None and "exp" in wording.names_in(call.site.node).split()
    if data.rows is None or data.rows.scope == Group.DATE or is_softmax:
        weights = call.data(None, "weights")
        if weights.reads and isinstance(data.kind, Change) and not is_softmax:
            data = as_data(binary(call.run, "*", weights.but(kind=None).unflagged(Trait.QUANTITY), data, call.site))
        return across(data, name, call)
    if name == "count" and data.rows.sifted:
        return how_many(call.run, data, call.site)
    weights_given = call.arg(None, "weights", "where")
    if isinstance(data.kind, Change) and as_data(weights_given).flags & Trait.SIGNAL and name in AVERAGES:
        held = choose(call.run, as_data(weights_given), data, Const(0), call.site)
        return motion.reduce(call.run, held, name, call.site)
    figure = motion.reduce(
        call.run, combine([data, as_data(weights_given)]) if weights_given else data, name, call.site
    )
    is_held = isinstance(data.kind, Change) and any(r.per_row and ROW.exceeds(r.at) for r in data.rows.picked)
    is_a_profit = is_held and name in ("sum", "prod") and call.run.variants != 1
    return figure.flagged(motion.scored(call.run, call.site)) if is_a_profit else figure


def across(data: Data, name: str, call: Call) -> Data:
    """Averaging the returns of some names holds those names."""
    if isinstance(data.kind, Change) and not data.kind.earned and name in ("mean", "sum") and data.kind.start:
        picked = data.rows.picked if data.rows is not None else ()
        chosen = merge(picked, tuple(read for read in data.reads if read.hazard in (Hazard.SURVIVORS, Hazard.SWEEP)))
        own = Mark.OWN | (Mark.LONG if data.kind.end - data.kind.start == ONE else Mark.NONE)
        if chosen and not any(read.marks & own == Mark.OWN and read.at == data.kind.end for read in picked):
            data = earn(call.run, Data(chosen, data.rows, None, Trait.SIGNAL), data, data.rows, call.site)
    data = held_names(call.run, data, call.site) if name in ("mean", "sum") else data
    if name == "max" and isinstance(data.kind, Change) and data.kind.earned and data.flags & Trait.WIDE and data.rows:
        return motion.across(best_of_returns(call.run, data, call.site), "last")
    if data.rows is None and any(each.needs_a_sum for each in data.decisions):
        return motion.across(data, name)  # One row's names are added up, and not the rows.
    if data.rows is None and not call.run.loops:  # a list of trades
        return motion.across(data, name).flagged(motion.total(call.run, data, call.site))
    return motion.across(data, name)


@method("corr cov corrwith corrcoef")
def _association(table: Table, call: Call) -> Value:
    both = combine([as_data(table), *call.operands()])
    if call.name == "corrwith" and is_across(table, call, None):
        return motion.across(both, call.name)
    result = motion.reduce(call.run, both, call.name, call.site)
    outcome = any(isinstance(data.kind, Change | Outcome) for data in (as_data(table), *call.operands()))
    is_a_score = outcome and call.args and not both.flags & Trait.WIDE
    scored = motion.measured(call.run, call.site) if is_a_score else Trait.NONE
    return result.flagged(scored | (Trait.NONE if call.args else Trait.WIDE))


@method("idxmax idxmin argmax argmin nanargmax nanargmin arg_max arg_min")
def _position_of_extreme(table: Table, call: Call) -> Value:
    data = as_data(table)
    if data.rows is None or (data.flags & Trait.SCORE and data.rows.floating):
        data = motion.reduce(call.run, data, call.name, call.site) if data.rows else data
        return best_of(call.run, data, call.site) if data.flags & Trait.SCORE else Data(data.reads, flags=Trait.SIGNAL)
    if is_across(table, call):
        return (
            motion.across(data, call.name).flagged(Trait.SIGNAL).but(name=Form.ANY_ROWS if "arg" in call.name else "")
        )
    found = motion.reduce(call.run, data.but(kind=None), call.name, call.site).unflagged(Trait.SCORE | Trait.SWEPT)
    return found.but(name=Form.EXTREME) if isinstance(data.kind, Price) else found


@method("rank argsort argpartition arg_sort rankdata qcut cut zscore sort scale minmax_scale robust_scale winsorize")
def _ranked(table: Table, call: Call) -> Value:
    data = as_data(table)
    outcome = Outcome(data.kind) if isinstance(data.kind, Change) else None
    signal = Trait.SIGNAL if call.name in ("rank", "argsort", "rankdata", "qcut", "cut") else Trait.NONE
    if data.rows is None:
        return data.but(kind=None).flagged(signal | Trait.PICKED)
    fixed_bins = call.name == "cut" and not isinstance(call.arg(0, "bins"), Const)
    numpy_default = call.name in ("argsort", "sort") and data.flags & Trait.WIDE and call.arg(None, "axis") is None
    if fixed_bins or numpy_default or is_across(table, call, 0 if call.name == "rank" else None):
        return combine([data, *call.operands()], outcome).flagged(signal)

    def ranked(each: Data) -> Data:
        if isinstance(each.kind, Clock | Label):
            return each
        cause = call.cause(
            Hazard.STATISTIC, say("`{name}` sets each row against all the rows, later ones included", name=call.name)
        )
        cause = motion.statistic(call.run, each, cause)
        if call.name == "qcut":
            call.run.facts.buckets.add(call.site)
        if call.name == "sort":  # The rows are no longer in order of time.
            return Data(motion.summarise(call.run, each, cause), flags=Trait.WIDE)
        reads = tuple(
            read._replace(cause=read.cause._replace(origin="")) if read.cause else read
            for read in motion.summarise(call.run, each, cause)
        )
        form = Form.SORTED_ROWS if call.name.startswith("arg") and each.name != Form.SORTED_ROWS else ""
        return each.but(reads=merge(each.reads, reads), kind=outcome, lin=None, name=form).flagged(signal)

    return map_columns(table, ranked)
