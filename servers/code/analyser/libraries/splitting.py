"""Splitting rows into training and test sets."""

from __future__ import annotations

from dataclasses import dataclass, replace

from holdwater.servers.code.analyser.domain.flow import as_data, column, depend, number, with_rows
from holdwater.servers.code.analyser.domain.handles import Model
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import Span
from holdwater.servers.code.analyser.domain.linear import WIDTH, ZERO, Lin
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.timing import Rows, Site
from holdwater.servers.code.analyser.domain.values import (
    UNKNOWN,
    Const,
    Data,
    External,
    Frame,
    Function,
    Handle,
    Instance,
    Map,
    Seq,
    Trait,
    Value,
)
from holdwater.servers.code.analyser.libraries import learners
from holdwater.servers.code.analyser.libraries.chance import shuffled
from holdwater.servers.code.analyser.libraries.learners import Dataset
from holdwater.servers.code.analyser.libraries.python import as_table
from holdwater.servers.code.analyser.libraries.registry import FUNCTIONS, function, handle, short_name
from holdwater.servers.code.analyser.libraries.results import as_example, note_examples
from holdwater.servers.code.analyser.libraries.unknown import unresolved
from holdwater.servers.code.analyser.operations.iteration import Bars, Items, LazyBars, lazily
from holdwater.servers.code.analyser.operations.learning import note_split
from holdwater.servers.code.analyser.operations.selecting import as_cut
from holdwater.shared.i18n import say

UNORDERED = (
    "KFold StratifiedKFold ShuffleSplit StratifiedShuffleSplit RepeatedKFold RepeatedStratifiedKFold LeaveOneOut"
)
FOLDS = say("Each fold is predicted by a model trained on rows from after it")


def _training_length(call: Call, rows: Rows) -> Lin:
    for name, training in (("train_size", True), ("test_size", False)):
        size = number(call.arg(None, name))
        if size is not None:
            part = rows.length * size.const if not size.terms and size.const < 1 else size
            if size.terms and not size.from_length:
                part = rows.length * (0.75 if training else 0.25)
            return part if training else rows.length - part
    return rows.length * 0.75


@function("sklearn", "train_test_split")
def _train_test_split(call: Call) -> Value:
    parts: list[Value] = []
    is_shuffled = call.option(None, "shuffle", True) is True and "**" not in call.kwargs
    for value in call.args:
        table = as_table(call, depend(as_table(call, value), unresolved(call, None, "shuffle")))
        rows = table.rows
        if rows is None:
            parts += [table, table]
            continue
        if is_shuffled:
            cause = call.cause(
                Hazard.SPLIT,
                say("`train_test_split` shuffles, so training rows surround the test rows"),
                origin=rows.origin,
            )
            halves = [rows._replace(shuffled=cause, base=call.run.base_for(call.site.node, half)) for half in (0, 1)]
        else:
            rows = as_cut(table, rows, call.site)
            cut = rows.lo + _training_length(call, rows)
            halves = [rows, rows] if rows.shuffled else [rows._replace(hi=cut), rows._replace(lo=cut)]
        if halves[0].shuffled:
            halves = [half._replace(halves=(*rows.halves, (call.site, side))) for side, half in enumerate(halves)]
        note_split(call.run, table, halves[1], call.site, explicit=True)
        parts += [with_rows(table, half) for half in halves]
    return Seq.of(parts)


@function("sklearn", "shuffle resample")
def _shuffle(call: Call) -> Value:
    parts = [shuffled(call, as_table(call, value)) for value in call.args]
    return parts[0] if len(parts) == 1 else Seq.of(parts)


@function("torch", "random_split")
def _random_split(call: Call) -> Value:
    data = shuffled(call, as_data(call.arg(0)))
    if data.rows is not None:
        note_split(call.run, data, data.rows, call.site, explicit=True)
    return Seq.of((data, data), exact=False)


@function("torch", "DataLoader Subset")
def _loader(call: Call) -> Value:
    dataset = call.arg(0, "dataset")
    if isinstance(dataset, Dataset):
        return Seq.of((Seq.of((dataset.data, dataset.labels or UNKNOWN)),), exact=False)
    if isinstance(dataset, Instance) and (examples := _examples_of(dataset, call)) is not None:
        return Seq.of((examples,), exact=False)
    return Seq.of((as_data(dataset),), exact=False)


def _examples_of(dataset: Instance, call: Call) -> Seq | None:
    """All the items of one of the project's data sets, as one batch."""
    getter = dataset.of and dataset.of.find("__getitem__")
    count = number(call.apply(External("builtins.len"), dataset))
    if not isinstance(getter, Function) or count is None or not count.from_length or call.run.loops:
        return None
    items = as_table(call, LazyBars(Bars(lambda k: as_example(call.apply(getter, dataset, Data(lin=k))), ZERO, count)))
    if not isinstance(items, Frame) or "0" not in items.cols:
        return None
    batch = Seq.of(column(items, name).flagged(Trait.ARRAY) for name in items.cols)
    note_examples(
        call.run,
        batch,
        getter,
        Site(getter.scope.file, getter.node.body[-1] if isinstance(getter.node.body, list) else getter.node),
    )
    return batch


@dataclass(eq=False)
class Splitter(Handle):
    call: Call


@function("sklearn", f"{UNORDERED} TimeSeriesSplit GroupKFold PredefinedSplit LeaveOneGroupOut")
def _splitter(call: Call) -> Value:
    call.run.note_offset(call.arg(None, "gap"))
    return Splitter(call)


def _folds_cause(splitter: Value | None, call: Call, rows: Rows) -> Rows | None:
    """The rows as unordered folds see them, or None if the folds keep time in order."""
    made = splitter.call if isinstance(splitter, Splitter) else None
    if made is not None and short_name(made) in UNORDERED.split():
        weak = made.option(1, "shuffle", False) is not True and "Shuffle" not in made.name
        return rows._replace(shuffled=made.cause(Hazard.SPLIT, FOLDS, weak=weak, origin=rows.origin))
    if splitter is None or isinstance(splitter, Const):
        return rows._replace(shuffled=call.cause(Hazard.SPLIT, FOLDS, weak=True, origin=rows.origin))
    return None


@handle(Splitter)
def _split(splitter: Splitter, call: Call) -> Value:
    if call.name != "split":
        return UNKNOWN
    table = as_table(call, call.arg(0, "X"))
    rows = table.rows or Rows()
    mixed = _folds_cause(splitter, call, rows)
    if mixed is not None:
        note_split(call.run, table, mixed, call.site, explicit=True)
        fold = Data((), rows, Span(None, None, mixed.shuffled), Trait.ARRAY)
        return lazily(Items((Seq.of((fold, fold)),), False, 1))
    made = splitter.call
    gap, step = call.run.size(made.arg(None, "gap"), 0), call.run.fresh(WIDTH)
    if short_name(made) != "TimeSeriesSplit":
        return Seq.of((Seq.of((UNKNOWN, UNKNOWN)),), exact=False)
    first = call.run.fresh(WIDTH)

    def folds(k: Lin) -> Value:
        start = first + k
        ranges = ((ZERO, start - gap), (start, start + step))
        return Seq.of(Data((), Rows(lo, hi, floating=True), Span(lo, hi, None, True), Trait.ARRAY) for lo, hi in ranges)

    return lazily(Bars(folds, first, rows.length, step))


@function("sklearn", "cross_val_score cross_val_predict cross_validate")
def _cross_validate(call: Call) -> Value:
    inputs, labels = as_table(call, call.arg(1, "X")), as_table(call, call.arg(2, "y"))
    rows = inputs.rows
    if rows is None:
        return UNKNOWN
    given = call.arg(0, "estimator")
    model = replace(given) if isinstance(given, Model) else Model(say("A model"))
    mixed = _folds_cause(call.arg(None, "cv"), call, rows)
    held_out = mixed or rows._replace(lo=rows.lo + rows.length * 0.5)
    training = mixed or rows._replace(hi=held_out.lo)
    learners.fit(model, with_rows(inputs, training), with_rows(labels, training), call)
    if mixed is None:
        splitter = call.arg(None, "cv")
        gap = call.run.size(splitter.call.arg(None, "gap"), 0) if isinstance(splitter, Splitter) else rows.length
        model.learned = tuple(read.moved(read.at - gap) for read in model.learned if read.tag == Tag.NO_GAP)
    forecast = learners.predict(model, with_rows(inputs, held_out), call)
    return forecast if short_name(call) == "cross_val_predict" else learners.metric(call, [forecast])


@function("sklearn", "ParameterGrid ParameterSampler")
def _parameter_grid(call: Call) -> Value:
    grid = call.arg(0)
    if not isinstance(grid, Map):
        return Seq.of((UNKNOWN,), exact=False)
    combinations = FUNCTIONS["itertools", "product"](call.like("product", list(grid.entries.values())))
    assert isinstance(combinations, Seq)
    items = tuple(
        Map(dict(zip(grid.entries, each.items, strict=True))) for each in combinations.items if isinstance(each, Seq)
    )
    return combinations.holding(items)
