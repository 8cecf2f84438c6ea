"""What the frozen code would have held over the live dates. The run is guarded, and is no try."""

import os
from dataclasses import replace

import numpy as np

from holdwater.servers.time.live.accounts import from_sides, from_valuations
from holdwater.servers.time.live.frozen import Frozen
from holdwater.servers.time.live.plans import NoModelError, Plan, from_holdings
from holdwater.servers.time.search.trying import earned_in
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.observing.profit import Profit
from holdwater.shared.observing.strategy import observe
from holdwater.shared.running import recordings
from holdwater.shared.running.child.jobs import Policy
from holdwater.shared.running.project import Project
from holdwater.shared.running.runner import OutOfTimeError, Runner
from holdwater.shared.running.subject import find_subject
from holdwater.shared.session.events import Launch
from holdwater.shared.text import one_line

SECONDS = 600
NETWORK = say("Ask the user, then call audit_live with allow_network=true.")
RETURNS_ALONE = say("Call audit_live with the returns alone.")


def plans_of(frozen: Frozen, allow_network: bool) -> list[Plan]:
    if frozen.ran is None or (script := frozen.ran.script) is None:
        step = say("Call probe_backtest on it, or audit_live with the returns alone.")
        raise NoModelError(say("this audit has run no script"), step)
    launch = frozen.ran.launch or Launch(script=script)
    python = launch.python if launch.python and os.path.isfile(launch.python) else None
    try:
        subject = replace(find_subject(script, launch.cwd, python, launch.args), returns=launch.returns)
    except InputError as error:
        raise NoModelError(error.cause, say("Call probe_backtest on the script again.")) from None
    recording = None if allow_network else recordings.load(subject.root)
    try:
        with Runner(subject, Policy(SECONDS, allow_network), recording.now if recording else None) as runner:
            project = Project(runner, recording)
            run = project.first_run()
            is_refused = not run.finished and any(each.kind == "network call" for each in run.refused)
            if run.is_on_generated_data or run.invented or is_refused:
                raise NoModelError(say("the script has no real data"), NETWORK)
            if run.failure:
                cause = say("the script fails ({error})", error=one_line(run.failure.message, 200))
                raise NoModelError(cause, say("Run the script yourself, and mend what it lacks."))
            earned = earned_in(observe(subject, run, project.settle_on(run)), subject.returns)
            plans = _plans_in(earned.profit) if earned else []
    except OutOfTimeError:
        raise NoModelError(say("the script had not ended after {seconds} s", seconds=SECONDS), RETURNS_ALONE) from None
    if not plans:
        step = say("Have the script value its positions at every close, and keep its equity with the dates.")
        raise NoModelError(say("no positions were found that explain the script's returns"), step)
    return plans


def _plans_in(profit: Profit) -> list[Plan]:
    """The surest reading first: weights times returns, then units times prices, then the returns alone."""
    if (held := profit.holdings) is None or held.is_implied:
        return from_valuations(profit) or from_sides(profit)
    tracks = (held.market.tracks[each] for each in np.unique(held.market.track[held.cells]))
    if not all(each.fields.keys() & {"open", "close"} for each in tracks):
        raise NoModelError(say("the script reads returns, and no prices to hold a fill against"), RETURNS_ALONE)
    return from_holdings(held)
