"""Methods of a series or array, applied to each column of a frame. pandas, numpy and polars share most names."""

from __future__ import annotations

from collections.abc import Callable

from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    combine,
    constant,
    depend,
    is_series,
    map_columns,
    number,
    text,
    with_rows,
)
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import (
    EXIT,
    MISSING,
    PRESENCE,
    Change,
    Clock,
    Outcome,
    Span,
    Unit,
)
from holdwater.servers.code.analyser.domain.linear import ONE, ROW, ZERO, later_of
from holdwater.servers.code.analyser.domain.run import ABSENT, Call
from holdwater.servers.code.analyser.domain.timing import BAR, Period, Reads, latest, merge, not_followed
from holdwater.servers.code.analyser.domain.values import (
    ROW_NUMBER_FORMS,
    UNKNOWN,
    Const,
    Data,
    Form,
    Frame,
    Function,
    Seq,
    Trait,
    Value,
)
from holdwater.servers.code.analyser.domain.written_dates import date_range
from holdwater.servers.code.analyser.libraries import fills, warm_up
from holdwater.servers.code.analyser.libraries.registry import MethodRule, Table, method
from holdwater.servers.code.analyser.libraries.unknown import is_unresolved
from holdwater.servers.code.analyser.operations import motion
from holdwater.servers.code.analyser.operations.arithmetic import binary, invert, negate
from holdwater.servers.code.analyser.operations.comparing import choose, compare, survivors
from holdwater.servers.code.analyser.operations.deciding import floored
from holdwater.servers.code.analyser.operations.faces import at_hour, rounded_to
from holdwater.shared.i18n import say

LARGEST_LEVERAGE = 5  # A figure that is clipped more widely than this is not thereby a position.

OPERATORS = {"add": "+", "sub": "-", "subtract": "-", "mul": "*", "multiply": "*", "div": "/", "divide": "/"}
OPERATORS |= {"truediv": "/", "true_divide": "/", "floordiv": "//", "pow": "**", "power": "**", "mod": "%"}
OPERATORS |= {"and_": "&", "or_": "|", "logical_and": "&", "logical_or": "|"}
RELATIONS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<=", "eq": "==", "ne": "!=", "greater": ">", "less": "<"}
RELATIONS |= {"greater_equal": ">=", "less_equal": "<=", "equal": "==", "not_equal": "!="}


def each_column(change: Callable[[Data, Call], Data]) -> MethodRule:
    def rule(table: Table, call: Call) -> Value:
        settings = chosen_settings(call)
        return depend(map_columns(table, lambda data: change(data, call)), settings)

    return rule


def chosen_settings(call: Call) -> Reads:
    """A window or threshold that was itself picked from the data."""
    reads = tuple(read for data in call.operands() if data.rows is None for read in data.reads if read.cause)
    return _weakened(reads) if "fill_value" in call.kwargs else reads


def _weakened(reads: Reads) -> Reads:
    """Filling the odd hole with a column's own mean is common, and moves few values."""
    return tuple(r._replace(cause=r.cause._replace(weak=True)) if r.cause and not r.per_row else r for r in reads)


def is_across(table: Table, call: Call, position: int | None = 0) -> bool:
    """Whether the `axis` argument points across columns. An axis that is unknown is taken to."""
    axis = call.arg(position, "axis", "dim")
    across = axis is not None and constant(axis, ABSENT) not in (0, "index", "rows")
    return across != bool(table.flags & Trait.TRANSPOSED)


@method(
    """astype cast copy clone round squeeze to_series ravel flatten item to_frame
    alias infer_objects convert_dtypes collect lazy to_pandas detach cpu float double long int unsqueeze view
    contiguous to rename_axis fill_nan nan_to_num asarray log log2 log10 log1p expm1 exp floor ceil to_numeric
    rechunk droplevel swaplevel set_axis permute persist compute cache set_sorted explode real as_unit
    reorder_levels set_names set_flags to_arrow to_physical to_dummies round_sig_figs shrink_to_fit unnest
    to_torch _asdict"""
)
def _same(table: Table, call: Call) -> Value:
    if isinstance(table, Frame):
        return with_rows(table, table.rows)
    if call.name == "floor" and isinstance(table.kind, Clock):
        return table.but(kind=Clock(Unit.PERIOD, period=text(call.arg(0, "freq")).lower()))
    if call.name == "round" and isinstance(table.kind, Clock):
        face = rounded_to(text(call.arg(0, "freq")).lower())
        return table.but(kind=table.kind._replace(face=face or table.kind.face))
    if call.name == "to_frame" and text(call.arg(0, "name")):
        return Frame({text(call.arg(0, "name")): table}, None, table.rows)
    return table


@method("to_numpy to_list tolist numpy to_array")
def _bare(table: Table, call: Call) -> Value:
    if isinstance(table, Frame):
        return Frame(dict(table.cols), table.rest, table.rows, table.flags | Trait.ARRAY)
    return table.but(
        flags=table.flags | Trait.ARRAY, name=Form.LIST if "list" in call.name and is_series(table) else table.name
    )


@method("abs absolute fabs sqrt square sin cos tan arctan cbrt reciprocal exp2 str arcsinh arctanh arcsin sinh erf")
@each_column
def _plain(data: Data, call: Call) -> Data:
    is_abs = call.name == "abs"
    return data.but(
        kind=None, lin=data.lin if is_abs else None, name=Form.MAGNITUDE * (is_abs and isinstance(data.kind, Change))
    )


@method("case_when xor is_close eq_missing ne_missing replace_strict choose rpow rmod rfloordiv")
def _row_by_row(table: Table, call: Call) -> Value:
    return combine([as_data(table), *call.operands()])


@method("factorize")
def _factorize(table: Table, call: Call) -> Value:
    return Seq.of((combine([as_data(table)]), UNKNOWN))


@method("sign tanh signbit sigmoid expit")
@each_column
def _sign(data: Data, call: Call) -> Data:
    motion.consume(data)
    kind = Outcome(data.kind) if isinstance(data.kind, Change) else None
    return data.but(kind=kind, lin=None, name="", decisions=()).flagged(Trait.SIGNAL, Trait.QUANTITY)


@method("clip")
def _clip(table: Table, call: Call) -> Value:
    def clipped(data: Data) -> Data:
        if data.name in ROW_NUMBER_FORMS:
            return data
        if isinstance(data.kind, Clock):
            return data.but(kind=Clock())
        if call.arg(1, "upper", "a_max", "max", "upper_bound") is None:
            floor = call.data(0, "lower", "a_min", "min", "lower_bound")
            if (capped := floored(call.run, data, floor, call.site)) is not None:
                return capped
        bounds = [bound for bound in call.operands() if bound.reads and not bound.flags & Trait.OPAQUE]
        two_sided = len(call.args) + len(call.kwargs) > 1 and not bounds
        kept = isinstance(data.kind, Change) and not data.kind.scaled and (two_sided or data.kind.earned)
        kept = kept and not _is_a_gate(data, constant(call.arg(0, "lower", "a_min", "min", "lower_bound")))
        upper = constant(call.arg(1, "upper"))
        cap = abs(upper) if isinstance(upper, int | float) else 0
        trims_outliers = data.rows is None and call.run.uncalled is not None and cap > LARGEST_LEVERAGE
        signal = two_sided and not (kept and cap < 1) and not trims_outliers
        return combine([data, *bounds], data.kind if kept else None).flagged(Trait.SIGNAL if signal else Trait.NONE)

    return map_columns(table, clipped)


def _is_a_gate(data: Data, floor: object) -> bool:
    """A trailing return that is held above zero has become a size, as in `(1 - momentum).clip(0.3, 1)`."""
    change = data.kind
    if not isinstance(change, Change) or change.earned or data.name == Form.GROWTH:
        return False
    return change.is_trailing and isinstance(floor, int | float) and floor > 0


@method("neg negative")
@each_column
def _negative(data: Data, call: Call) -> Data:
    return negate(data)


@method("not_ logical_not invert")
@each_column
def _not(data: Data, call: Call) -> Data:
    return invert(data)


@method(" ".join([*OPERATORS, "radd", "rsub", "rmul", "rdiv", "rtruediv"]))
def _arithmetic(table: Table, call: Call) -> Value:
    other = call.arg(0, "other") or UNKNOWN
    if call.name not in OPERATORS:
        return binary(call.run, OPERATORS[call.name[1:]], other, table, call.site)
    return binary(call.run, OPERATORS[call.name], table, other, call.site)


@method(" ".join(RELATIONS))
def _relation(table: Table, call: Call) -> Value:
    return compare(call.run, RELATIONS[call.name], table, call.arg(0, "other") or UNKNOWN, call.site)


@method("between is_between")
def _between(table: Table, call: Call) -> Value:
    above = compare(call.run, ">=", table, call.arg(0, "left", "lower_bound") or UNKNOWN, call.site)
    upper = "<" if text(call.arg(2, "inclusive", "closed")) in ("left", "neither") else "<="
    below = compare(call.run, upper, table, call.arg(1, "right", "upper_bound") or UNKNOWN, call.site)
    return binary(call.run, "&", above, below, call.site)


@method("dot matmul inner")
def _dot(table: Table, call: Call) -> Value:
    return binary(call.run, "@", table, call.arg(0) or UNKNOWN, call.site)


@method("isna isnull is_null is_nan isnan notna notnull is_not_null is_not_nan isfinite is_finite isinf duplicated")
def _presence(table: Table, call: Call) -> Value:
    data = as_data(table)
    missing = call.name in ("isna", "isnull", "is_null", "is_nan", "isnan", "isinf", "duplicated")
    if data.kind == EXIT or (missing and data.kind == Clock(Unit.STAMP, period=Period.ENDING)):
        return survivors(data, call.site) if data.rows is not None else Data(kind=EXIT)
    # Which rows hold a value can itself be the signal, as with pivots; a label's missing tail is not.
    reads = tuple(
        r
        for r in data.reads
        if r.cause and (r.tag == Tag.LAST_ROW or (data.flags & Trait.GAPPY and r.hazard != Hazard.NEGATIVE_SHIFT))
    )
    reads = tuple(
        r._replace(
            cause=r.cause._replace(
                hazard=Hazard.SURVIVORS, text=say("Names are kept if they still trade at the end of the sample")
            )
        )
        if r.cause and r.tag == Tag.LAST_ROW and data.flags & Trait.WIDE
        else r
        for r in reads
    )
    return Data(
        reads,
        data.rows,
        MISSING if missing else PRESENCE,
        data.flags & (Trait.WIDE | Trait.ARRAY | Trait.OPAQUE | Trait.TRANSPOSED),
    )


@method("isin is_in in1d")
def _isin(table: Table, call: Call) -> Value:
    data, among = as_data(table), call.data(0, "values")
    if (
        isinstance(data.kind, Clock)
        and isinstance(among.kind, Clock)
        and is_series(among)
        and data.kind.unit != Unit.CYCLE
    ):
        if among.reads:  # The dates that a test picked stand for the test.
            return Data(among.reads, data.rows, None, Trait.SIGNAL)
        return Data((), among.rows, Clock(), Trait.SIGNAL)
    if isinstance(data.kind, Clock) and data.kind.unit != Unit.CYCLE:
        years = [constant(item) for item in getattr(call.arg(0, "values"), "items", ())]
        if data.kind.unit == Unit.YEAR and years and all(isinstance(year, int) for year in years):
            first, last = date_range(str(min(map(str, years)))), date_range(max(map(str, years)))
            return Data((), data.rows, Span(first and first[0], last and last[1]), Trait.SIGNAL)
        return Data((), data.rows, Span(None, None), Trait.SIGNAL)
    chosen = tuple(
        read for read in among.reads if read.cause or (among.rows is None and not among.flags & Trait.OPAQUE)
    )
    chosen += tuple(read for read in among.rows.picked if read.cause) if among.rows else ()
    kind = data.kind if isinstance(data.kind, Clock) else None
    return Data(merge(data.reads, chosen), data.rows, kind, Trait.SIGNAL)


def _if_unlagged(position: Data, call: Call) -> Reads:
    mark = not_followed(call.site, say("the lag is not known, and the position is too early if it is 0"), Tag.LAG)
    return latest(mark._replace(at=r.at, phase=r.phase) for r in position.reads if r.per_row and r.source == BAR)


@method("shift")
@each_column
def _shift(data: Data, call: Call) -> Data:
    if constant(call.arg(None, "axis"), 0) not in (0, "index"):
        return data.but(kind=None)
    given = call.arg(0, "periods", "n", "time")
    if isinstance(given, Seq) and given.items:
        return combine([motion.shift(data, call.run.size(each), call.site) for each in given.items]).flagged(Trait.WIDE)
    periods = call.run.lag(given) * (-1 if text(call.arg(1, "freq")).startswith("-") else 1)
    if data.rows is not None and data.rows.early and call.arg(1, "freq") is not None and periods.sign() == 1:
        return data.but(rows=data.rows._replace(early=None))
    moved = warm_up.delayed(motion.shift(data, periods, call.site), data, periods)
    if data.flags & Trait.SIGNAL and is_series(data) and is_unresolved(call.run, given):
        moved = moved.but(reads=merge(moved.reads, _if_unlagged(data, call)))
    if data.flags & Trait.INTERLEAVED and data.flags & Trait.SIGNAL and periods == ONE:
        return moved.but(reads=merge(moved.reads, data.reads))  # the next name's row, on the same date
    for read in data.reads:
        if read.cause and read.leads and (read.at - periods - ROW).sign() in (0, -1):
            call.run.facts.excused.add(read.cause.site)
    return moved


@method("diff pct_change")
@each_column
def _difference(data: Data, call: Call) -> Data:
    if constant(call.arg(None, "axis"), 0) not in (0, "index"):
        return data.but(kind=None)
    if isinstance(data.kind, Clock):
        return data.but(kind=Clock(Unit.CYCLE))
    periods = call.run.lag(call.arg(0, "periods", "n"))
    result = motion.difference(data, periods, call.site, ratio=call.name == "pct_change")
    result = warm_up.delayed(result, data, later_of(ZERO, periods))
    if data.name.startswith("file") and "." not in data.name:  # A file's unnamed columns can still be told apart.
        result = result.but(name=data.name)
    if text(call.arg(None, "fill_method")) in ("bfill", "backfill"):
        return motion.fill(result, call.site, backward=True)
    return result


@method("cumsum cumprod cummax cummin cum_sum cum_prod cum_max cum_min nancumsum nancumprod cum_count cumcount")
def _cumulative(table: Table, call: Call) -> Value:
    if is_across(table, call):
        return as_data(table).but(kind=None)

    def running(data: Data) -> Data:
        if "count" in call.name:
            return Data((), data.rows, Clock(Unit.CYCLE))
        if call.option(None, "reverse") is True:
            return motion.whole(data, call.cause(Hazard.TWO_SIDED, say("A running total in reverse covers later bars")))
        return motion.accumulate(call.run, data, call.site, totals="sum" in call.name or "prod" in call.name)

    return map_columns(table, running)


@method("ffill pad forward_fill bfill backfill backward_fill")
@each_column
def _fill(data: Data, call: Call) -> Data:
    if constant(call.arg(None, "axis"), 0) not in (0, "index"):
        return data
    return motion.fill(data, call.site, backward=call.name[0] == "b", limit=number(call.arg(None, "limit")))


@method("fillna fill_null replace combine_first coalesce fill")
def _fillna(table: Table, call: Call) -> Value:
    if "hour" in call.kwargs and isinstance(table, Data) and isinstance(table.kind, Clock):  # a date's `replace`
        return table.but(kind=table.kind._replace(face=at_hour(constant(call.kwargs["hour"]))))
    how = text(call.arg(None, "method", "strategy"))
    if how in ("mean", "min", "max"):
        return map_columns(
            table, lambda data: combine([data, motion.reduce(call.run, data, how, call.site)], data.kind)
        )
    if how and how not in ("zero", "one"):
        return _fill(table, call.like("bfill" if how[0] == "b" else "ffill", []))
    filler = as_data(call.args[-1] if call.args else call.arg(None, "value"))
    if not filler.reads or filler.flags & Trait.OPAQUE:
        blank = (
            call.name == "replace" and isinstance(call.arg(1), Const) and constant(call.arg(1)) != constant(call.arg(1))
        )
        return map_columns(
            table,
            lambda data: (
                data.flagged(Trait.GAPPY)
                if blank
                else data.unflagged(Trait.NONE if call.name == "replace" else Trait.GAPPY).but(filled_from=None)
            ),
        )
    reads = _weakened(filler.reads)
    if isinstance(table, Frame) and filler.flags & Trait.WIDE:
        return map_columns(
            table, lambda data: data.but(reads=merge(data.reads, tuple(r for r in reads if not r.per_row)))
        )
    return map_columns(table, lambda data: combine([data, filler.but(reads=reads)], data.kind))


@method("interpolate interpolate_by")
@each_column
def _interpolate(data: Data, call: Call) -> Data:
    how = text(call.arg(0, "method"))
    if how in ("pad", "ffill", "zero", "previous") or constant(call.arg(None, "axis"), 0) not in (0, "index"):
        return data
    return motion.fill(data, call.site, backward=True, interpolates=True)


@method("where mask")
def _where(table: Table, call: Call) -> Value:
    test = call.arg(0, "cond") or UNKNOWN
    test = call.apply(test, table) if isinstance(test, Function) else test
    other = call.arg(1, "other") or Const(float("nan"))
    held = as_data(test) if call.name == "where" else invert(as_data(test))
    if isinstance(table, Frame) and table.cols and not held.flags & Trait.WIDE:
        return map_columns(table, lambda data: choose(call.run, held, data, other, call.site))
    return fills.chosen(call.run, held, table, other, call.site)
