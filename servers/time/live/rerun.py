"""What the frozen code would have held over the live dates. The run is guarded, and is no try."""

import os
from dataclasses import dataclass, replace

import numpy as np

from holdwater.servers.time.live.frozen import Frozen
from holdwater.servers.time.search.trying import earned_in
from holdwater.shared.errors import InputError
from holdwater.shared.observing.holdings import Holdings
from holdwater.shared.observing.strategy import observe
from holdwater.shared.running import recordings
from holdwater.shared.running.child.jobs import Policy
from holdwater.shared.running.data.columns import DAY, Floats, Ints
from holdwater.shared.running.data.tables import time_of
from holdwater.shared.running.project import Project
from holdwater.shared.running.runner import OutOfTimeError, Runner
from holdwater.shared.running.subject import find_subject
from holdwater.shared.session.events import Launch
from holdwater.shared.text import one_line

SECONDS = 600
NETWORK = "Ask the user, then call audit_live with allow_network=true."
RETURNS_ALONE = "Call audit_live with the returns alone."


class NoModelError(Exception):
    """The fills cannot be matched. The rest of the record is still judged."""

    def __init__(self, cause: str, step: str) -> None:
        super().__init__(cause)
        self.cause, self.step = cause, step


@dataclass(frozen=True)
class Plan:
    """One asset by day: the price at which the backtest trades, and the weight that it then takes."""

    asset: str
    days: Ints
    prices: Floats
    weights: Floats
    # The weights end a day before the prices, since a position is seen only in the return that it earns.
    last_price: float
    is_rough: bool = False


def plans_of(frozen: Frozen, allow_network: bool) -> list[Plan]:
    if frozen.ran is None or (script := frozen.ran.script) is None:
        raise NoModelError("this audit has run no script", f"Call probe_backtest on it. Or: {RETURNS_ALONE}")
    launch = frozen.ran.launch or Launch(script=script)
    python = launch.python if launch.python and os.path.isfile(launch.python) else None
    try:
        subject = replace(find_subject(script, launch.cwd, python, launch.args), returns=launch.returns)
    except InputError as error:
        raise NoModelError(error.cause, "Call probe_backtest on the script again.") from None
    recording = None if allow_network else recordings.load(subject.root)
    try:
        with Runner(subject, Policy(SECONDS, allow_network), recording.now if recording else None) as runner:
            project = Project(runner, recording)
            run = project.first_run()
            is_refused = not run.finished and any(each.kind == "network call" for each in run.refused)
            if run.is_on_generated_data or run.invented or is_refused:
                raise NoModelError("the script has no real data", NETWORK)
            if run.failure:
                raise NoModelError(f"the script fails ({one_line(run.failure.message, 200)})", "Mend its data.")
            earned = earned_in(observe(subject, run, project.settle_on(run)), subject.returns)
            held = earned.profit.holdings if earned else None
    except OutOfTimeError:
        raise NoModelError(f"the script had not ended after {SECONDS} s", RETURNS_ALONE) from None
    if held is None:
        raise NoModelError("no positions were found that explain the script's returns", RETURNS_ALONE)
    return _by_asset(held)


def _by_asset(held: Holdings) -> list[Plan]:
    market, plans = held.market, []
    if held.is_within_bars:
        raise NoModelError("the strategy is flat between bars, and trades are matched by the day", RETURNS_ALONE)
    for number in np.unique(market.track[held.cells]):
        track = market.tracks[number]
        own = (market.track[held.cells] == number) & (market.bar[held.cells] > 0)
        if "return" in track.fields or not own.any():
            raise NoModelError("the script reads returns, and no prices to hold a fill against", RETURNS_ALONE)
        ends = held.cells[own]
        cells = np.arange(ends.min() - 1, ends.max() + 1)
        weights, days = np.zeros(len(cells)), np.asarray(time_of(market.instants[cells])) // DAY
        if not (np.diff(days) > 0).all():
            raise NoModelError("the strategy trades within the day, and trades are matched by the day", RETURNS_ALONE)
        weights[ends - 1 - cells[0]] = held.weights[own]
        prices = market.values[cells]
        plans.append(Plan(track.asset, days[:-1], prices[:-1], weights[:-1], float(prices[-1]), held.is_implied))
    return plans
