"""A model's inputs as a sink: what it is fitted on, how the rows are split, and what it is asked to predict."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.flow import as_data, is_series
from holdwater.servers.code.analyser.domain.kinds import Change, Outcome
from holdwater.servers.code.analyser.domain.linear import ROW, Lin
from holdwater.servers.code.analyser.domain.timing import BAR, CLOSE, UNFOLLOWED, VOLUME, Read, Rows, Site, parting
from holdwater.servers.code.analyser.domain.values import TIMED, Data, Frame
from holdwater.servers.code.analyser.engine.state import Leak, Run
from holdwater.servers.code.analyser.operations.betting import place
from holdwater.servers.code.analyser.rules import wording

DESCRIPTIVE = ("OLS", "WLS", "ols", "LinearRegression", "GLS", "RLM")


def is_market_data(run: Run, data: Data) -> bool:
    """Rows in time order. Shuffling a table of flowers is no leak."""
    if data.flags & TIMED or any(read.source in (BAR, VOLUME) for read in data.reads):
        return True
    return run.project.source(run.scope.file).is_about_markets


def _interval(label: Data) -> Change | None:
    kind = label.kind
    return kind.of if isinstance(kind, Outcome) else kind if isinstance(kind, Change) else None


def _window_end(features: Data) -> Lin:
    """The row that windows built by position end on, which need not be the row that they are stored on."""
    end = ROW
    if features.rows is not None and features.rows.floating:
        for read in features.reads:
            if read.per_row and read.rule in ("", "LA13") and read.at.exceeds(end):
                end = read.at
    return end


def check_inputs(run: Run, features: Data, label: Data, site: Site) -> None:
    """No input may be known later than the start of what it predicts."""
    run.facts.setdefault("model", site)
    outcome = _interval(label)
    label_sites = {read.cause.site for read in label.reads if read.cause}
    run.excused |= label_sites
    now = _window_end(features)
    if outcome is not None and outcome.start is not None and outcome.start.has("t"):
        now = outcome.start if outcome.start.exceeds(ROW) or now != ROW else ROW
    for read in features.reads:
        cause = read.cause
        if cause is None or cause.rule == UNFOLLOWED:
            continue
        if read.per_row and read.at.exceeds(now):
            if cause.rule == "LA01" and (cause.site in label_sites or label_sites):
                text = f"{cause.text}, and the result is among a model's inputs"
                read = read._replace(cause=cause._replace(rule="LA10", text=text))
            blamed = parting(read, label.reads) or (site if cause.site in label_sites else cause.site)
            run.leaks.append(Leak(read.rule, "medium" if cause.weak else "high", blamed, "", read, site))
        elif not read.per_row and _is_beyond(read, features.rows) and is_market_data(run, features):
            run.leaks.append(Leak(cause.rule, "medium" if cause.weak else "high", cause.site, "", read, site))


def _is_beyond(read: Read, rows: Rows | None) -> bool:
    """Made from rows after those that are trained on."""
    if rows is None or read.tag in ("wrap", "final", "gap") or read.rule == "SB01":
        return False
    return read.at.weight("N") >= 1 and not rows.reaches_end and not rows.hi.has("?")


def check_forecast(
    run: Run, forecast: Data, inputs: Data, trained: tuple[Data, Data, Site] | None, name: str, site: Site
) -> None:
    """A forecast for held-out rows must not rest on them."""
    rows = forecast.rows
    walking = any(read.at.has("@") for read in inputs.reads) and rows is None
    held_out = rows is not None and (
        rows.shuffled is not None
        or rows.lo.has("ND@")
        or rows.lo.exceeds(60)
        or wording.is_test(rows.origin)
        or _window_end(inputs).has("ND")
    )
    if not (held_out or walking) or not is_market_data(run, forecast):
        return
    fitted_on = trained[0].rows if trained is not None else None
    if (
        rows is not None
        and rows.lo.weight("N") >= 1
        and (fitted_on is None or fitted_on.reaches_end or fitted_on.floating)
    ):
        return  # The last few rows, to forecast what comes after the sample.
    start = _window_end(inputs)
    if walking:
        start = max(
            (read.at for read in inputs.reads if read.at.has("@") and not read.cause),
            key=lambda at: at.const,
            default=start,
        )
    reads = tuple(read for read in forecast.reads if read.cause and not read.per_row and read.rule != "SB01")
    bet = place(run, "forecast", site, reads, start, CLOSE, rows)
    bet.stance = bet.hinted = True
    bet.totals.append(rows)
    if trained is not None and held_out:
        _check_label(run, *trained, name)


def _check_label(run: Run, features: Data, label: Data, site: Site, name: str) -> None:
    outcome = _interval(label)
    if (
        outcome is None
        or outcome.start is None
        or outcome.earned
        or not is_series(label)
        or outcome.end.exceeds(_window_end(features))
    ):
        return
    sources = {read.source for read in label.reads} if name not in DESCRIPTIVE else set()
    for read in features.reads:
        shared = read.source in sources or (read.source == BAR and any(each.source == BAR for each in label.reads))
        if read.per_row and shared and read.phase == CLOSE and (read.at - outcome.end).sign() in (0, 1):
            words = (
                "The label is a return that has already ended when the inputs are known, so the model predicts nothing"
            )
            origin = next((each for each in label.reads if each.trail), read)
            run.leaks.append(Leak("LA08", "medium", site, words, origin._replace(cause=None), site))
            return


def note_split(
    run: Run, table: Data | Frame, held_out: Rows, site: Site, *, explicit: bool = False, by_date: bool = False
) -> None:
    """Rows are set aside. In code that goes no further, this is the last place to see what they already hold."""
    cut = held_out.lo
    by_fraction = explicit or 0 < cut.weight("N") < 1 or any(name.startswith("D(") for name, _ in cut.terms)
    if not by_fraction and (
        cut.has("@?N") or not (by_date or wording.is_test(wording.names_in(run.statement or site.node)))
    ):
        return
    data = as_data(table)
    reads = tuple(
        read
        for read in data.reads
        if read.at.weight("N") >= 1
        and (read.tag == "transformer" or (by_fraction and read.rule == "LA09" and not read.tag))
    )
    if explicit and held_out.shuffled is not None and held_out.reaches_end:
        reads += (Read(held_out.hi - 1, CLOSE, "").moved(held_out.hi - 1, held_out.shuffled),)
    if reads and is_market_data(run, data):
        bet = place(run, "split", site, reads, ROW, CLOSE, held_out)
        bet.stance = bet.hinted = True
        bet.totals.append(held_out)
