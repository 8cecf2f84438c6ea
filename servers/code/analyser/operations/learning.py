"""Recording what a model is fitted on, how rows are split, and what is forecast."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.facts import Fit, Forecast
from holdwater.servers.code.analyser.domain.flow import as_data
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import Use
from holdwater.servers.code.analyser.domain.linear import DATE, PASSES, ROW, SIZE, UNTRACED, Lin
from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import BAR, CLOSE, VOLUME, Read, Rows, Site
from holdwater.servers.code.analyser.domain.values import Data, Form, Frame, Trait
from holdwater.servers.code.analyser.operations.deciding import is_trailing, place


def is_market_data(source: Source, data: Data) -> bool:
    """Rows in time order. Shuffling a table of flowers is no leak."""
    if data.flags & Trait.TIMED or any(read.source in (BAR, VOLUME) for read in data.reads):
        return True
    return source.is_about_markets


def _is_along_time(run: Run, data: Data) -> bool:
    """Cars have a `price` too."""
    sources = (run.project.source(path) for path in run.modules)
    return bool(data.flags & Trait.ORDERED) or any(each.is_about_markets or each.mentions("close") for each in sources)


def window_end(features: Data) -> Lin:
    """The row that windows built by position end on, which need not be the row that they are stored on."""
    end = ROW
    if features.rows is not None and features.rows.floating:
        for read in features.reads:
            if read.per_row and read.hazard in (None, Hazard.LATER_INDEX) and read.at.exceeds(end):
                end = read.at
    return end


def note_forecast(run: Run, forecast: Data, inputs: Data, trained: Fit | None, name: str, site: Site) -> None:
    """A forecast for held-out rows must not rest on them."""
    rows = forecast.rows
    walking = any(read.at.in_loop for read in inputs.reads) and rows is None
    held_out = rows is not None and (
        rows.shuffled is not None
        or rows.lo.has(SIZE + DATE + PASSES)
        or rows.lo.exceeds(60)
        or wording.is_test(rows.origin)
        or window_end(inputs).is_place
    )
    if (
        not (held_out or walking)
        or (is_trailing(run, rows) and trained and not trained.label.reads)
        or not is_market_data(run.source, forecast)
    ):
        return
    fitted_on = trained.features.rows if trained is not None else None
    if rows is not None and rows.lo.in_loop and fitted_on is not None and fitted_on[:2] == rows[:2]:
        return  # The residuals of a window's own fit. If they are traded, that is judged where they are.
    if rows is not None and rows.lo.share >= 1 and (fitted_on is None or fitted_on.reaches_end or fitted_on.floating):
        return  # The last few rows, to forecast what comes after the sample.
    start = window_end(inputs)
    if walking:
        start = max(
            (read.at for read in inputs.reads if read.at.in_loop and not read.cause),
            key=lambda at: at.const,
            default=start,
        )
    reads = tuple(
        read for read in forecast.reads if read.cause and not read.per_row and read.hazard != Hazard.SURVIVORS
    )
    decision = place(run, Use.FORECAST, site, reads, start, CLOSE, rows)
    decision.is_signal = decision.named_as_trade = True
    decision.is_along_time = _is_along_time(run, inputs)
    decision.sources = frozenset(read.source for read in inputs.reads)
    decision.totals.append(rows)
    if trained is not None and held_out:
        run.facts.forecasts.append(Forecast(trained, name))


def note_split(
    run: Run, table: Data | Frame, held_out: Rows, site: Site, *, explicit: bool = False, by_date: bool = False
) -> None:
    """Rows are set aside. In code that goes no further, this is the last place to see what they already hold."""
    cut = held_out.lo
    by_fraction = explicit or 0 < cut.share < 1 or any(name.startswith("D(") for name, _ in cut.terms)
    if not by_fraction and (
        cut.has(PASSES + UNTRACED + SIZE)
        or not (by_date or wording.is_test(wording.names_in(run.statement or site.node)))
    ):
        return
    data = as_data(table)
    if data.name == Form.SORTED_ROWS and not explicit:
        return  # A slice of them is a quantile, and no period.
    if data.rows and data.rows.picked and data.rows.lo.share > 0 and not (explicit or (cut - data.rows.lo).terms):
        return  # A look at some of the rows that were set aside earlier.
    reads = tuple(
        read
        for read in data.reads
        if read.at.share >= 1
        and not (read.cause and read.cause.origin != held_out.origin and "train" in read.cause.origin.lower())
        and (read.tag == Tag.TRANSFORMER or (by_fraction and read.hazard == Hazard.STATISTIC and not read.tag))
    )
    if explicit and held_out.shuffled is not None and held_out.reaches_end:
        reads += (Read(held_out.hi - 1, CLOSE, "").moved(held_out.hi - 1, held_out.shuffled),)
    if reads and is_market_data(run.source, data):
        decision = place(run, Use.SPLIT, site, reads, ROW, CLOSE, held_out)
        decision.is_signal = decision.named_as_trade = True
        decision.is_along_time = _is_along_time(run, data)
        decision.totals.append(held_out)


def note_fit(run: Run, fit: Fit) -> None:
    run.facts.fits.append(fit)
    run.facts.excused.update(read.cause.site for read in fit.label.reads if read.cause)
