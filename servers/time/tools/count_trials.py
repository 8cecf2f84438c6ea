"""count_trials: how many variants were tried?"""

from holdwater.servers.time.trials.asking import FORM, counts_in_answer
from holdwater.servers.time.trials.report import CountResult, report
from holdwater.shared.errors import InputError
from holdwater.shared.schemas.base import EvidenceArgs
from holdwater.shared.schemas.trials import QUESTION, TrialGrid, Trials
from holdwater.shared.toolkit.tool import Call, Outcome, Question, Tool

DESCRIPTION = (
    "Record how many variants were tried before this strategy was chosen; the count decides most verdicts. "
    "If you don't know how many variants were tried, ask the user: never guess or omit it. "
    "Called with no count, this asks the user, or hands you the question to ask. "
    "Prefer a sweep's dimensions (trial_grid) to a remembered total (trials). "
    "Every count is a lower bound. In an audit the largest stands, and raising it re-judges earlier evidence."
)
UNPROVEN = (
    "The count came through the client's form. A client can fill a form itself: this does not prove a person did."
)


class CountArgs(EvidenceArgs):
    trials: Trials = None
    trial_grid: TrialGrid = None


def question(args: CountArgs) -> Question | None:
    return Question(QUESTION, FORM) if args.trials is None and args.trial_grid is None else None


def run(args: CountArgs, call: Call) -> Outcome[CountResult]:
    caveats = []
    if call.answer is not None and question(args):
        try:
            call.counts += counts_in_answer(call.answer)
            caveats.append(UNPROVEN if call.counts else "The form came back blank.")
        except InputError as error:
            caveats.append(f"The answer in the form was not used. {error.argument}: {error.cause}.")
    result = report(call.trials(args.trials, args.trial_grid), call.counts)
    result.caveats += caveats
    return Outcome(result)


TOOL = Tool(
    name="count_trials",
    title="Count the variants tried",
    description=DESCRIPTION,
    args=CountArgs,
    result=CountResult,
    run=run,
    check="trials",
    positional=("trials",),
    question=question,
)
