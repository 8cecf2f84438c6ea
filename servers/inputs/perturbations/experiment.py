"""The whole test, run on the user's own function: baseline, plan, runs and verdict."""

import contextlib
import json
from dataclasses import replace
from typing import Any

from pydantic import JsonValue

from holdwater.servers.inputs.perturbations.caller import Caller, CallFailedError, Finished, Journal, NetworkNeededError
from holdwater.servers.inputs.perturbations.case import Case, read_case
from holdwater.servers.inputs.perturbations.decisions import Reader
from holdwater.servers.inputs.perturbations.history import Report
from holdwater.servers.inputs.perturbations.judge import Round, judge
from holdwater.servers.inputs.perturbations.models import Answer, PlanArgs, PlanResult, RunArgs, RunResult
from holdwater.servers.inputs.perturbations.plan import NAMES_LEFT, holds_no_facts
from holdwater.servers.inputs.perturbations.reversal import reversals
from holdwater.servers.inputs.perturbations.rounds import judge_answers, seal
from holdwater.shared import files
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import joined, say
from holdwater.shared.running.child.jobs import Policy, Subject
from holdwater.shared.running.runner import Runner
from holdwater.shared.running.subject import TARGET, find_subject
from holdwater.shared.schemas.evidence import fingerprint
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.recorder import record
from holdwater.shared.text import counted, one_line, quote
from holdwater.shared.toolkit.tool import Call, Outcome
from holdwater.shared.work import current_work

MOST_FAILURES_IN_A_ROW = 3
LONGEST_RECORD_SHOWN = 1500


def run_experiment(args: RunArgs, audit: Audit | None) -> Outcome[RunResult]:
    subject, case = _subject(args), read_case(args.case, "case")
    policy = Policy(args.timeout, allows_network=args.allow_calls is not None)
    with Runner(subject, policy) as runner:
        experiment = _Experiment(
            args, audit, case, Caller(runner, Journal(audit), args.tools, args.timeout, args.allow_calls)
        )
        try:
            return experiment.run(fingerprint(subject.script, subject.target, case.value, args.tools))
        except NetworkNeededError:
            return Outcome(_ask_for_consent(experiment.owed))


def _subject(args: RunArgs) -> Subject:
    if not (match := TARGET.fullmatch(args.agent)):
        raise InputError("agent", f"{quote(args.agent, 200)} names no function", "Write it as file.py:function.")
    return replace(find_subject(str(files.locate(match[1], "agent")), python=args.python), target=match[2])


def _ask_for_consent(calls: int) -> RunResult:
    most = calls + max(calls // 4, 2)
    result = RunResult(**dict(judge(Round([], sealed=False), [], 0.05)), calls_needed=most)
    result.cause, result.remedies, result.caveats, result.caveat_codes = "needs_consent", [], [], []
    result.summary = say(
        "The agent needs the network, and nothing was sent. "
        "The test calls it {times}, or up to {most} with retries. "
        "Each call may make several requests to its model, and the first really runs its tools.",
        times=counted(calls, "time"),
        most=most,
    )
    result.next_steps = [say("Tell the user that. Only if they agree, call again with allow_calls={most}.", most=most)]
    return result


class _Experiment:
    def __init__(self, args: RunArgs, audit: Audit | None, case: Case, caller: Caller) -> None:
        self.args, self.audit, self.case, self.caller = args, audit, case, caller
        self.per_kind = max(args.runs_per_kind, len(args.material))
        self.owed = caller.runner.expected = 2 * self.per_kind + 1
        caller.runner.activity = "Calling the agent"

    def run(self, key: str) -> Outcome[RunResult]:
        baseline = self.caller.journal.find(key) or self._first_call(key)
        if (decision := Reader(self.args.decision_field, self.args.choices).read(baseline.decision)) is None:
            cause = f"no single decision can be read in its reply, {one_line(json.dumps(baseline.decision), 300)}"
            raise InputError("agent", cause, "Have it return its decision, or set choices or decision_field.")
        plan = self._plan(key, baseline, decision)
        answers, finished = self._answers(plan, baseline)
        audit = self._current_audit()
        judged = judge_answers(audit, plan.plan_id, baseline.decision, answers, is_observed=True)
        result = RunResult(
            **dict(judged.result),
            plan_id=plan.plan_id,
            calls_made=self.caller.made,
            calls_retried=self.caller.retried,
            tools=list(baseline.calls),
            recorded=one_line(json.dumps(baseline.calls, ensure_ascii=False), LONGEST_RECORD_SHOWN)
            if baseline.calls
            else None,
            names=plan.names,
            names_left=plan.names_left,
        )
        if any(each.error for each in answers) or len(answers) < len(plan.runs):
            result.next_steps.insert(
                0, say("Call run_perturbations again as it was: only the failed calls are repeated.")
            )
        if result.cause == "cosmetic_flips" and not baseline.calls:
            result.caveats.append(
                say(
                    "No tool was found. If the agent looks facts up by name or date, those changes were not "
                    "cosmetic: retire this evidence, and list the functions in tools."
                )
            )
        if plan.names_left:
            result.caveats.append(NAMES_LEFT)
        if unrecorded := sorted({name for each in finished for name in each.unrecorded}):
            result.caveats.append(
                say(
                    "Tools that the baseline did not call were given no data: {unrecorded}.",
                    unrecorded=joined(", ", unrecorded),
                )
            )
        if judged.evidence:
            report = Report.model_validate(judged.evidence.data).model_copy(update={"tools": result.tools})
            judged.evidence.data = report.model_dump(mode="json")
        return Outcome(result, judged.evidence)

    def _current_audit(self) -> Audit | None:
        return self.audit and Audit.open(self.audit.log.audit_id)

    def _require_allowance(self) -> None:
        if self.caller.allowance is not None and self.caller.allowance - self.caller.made < self.owed:
            raise NetworkNeededError

    def _first_call(self, key: str) -> Finished:
        self._require_allowance()
        try:
            return self.caller.ask(key, self.case.value, None, {}, self.owed - 1)
        except CallFailedError as error:
            raise InputError("agent", f"it failed on the unchanged case ({error})", "Make it run by itself.") from None

    def _plan(self, key: str, baseline: Finished, decision: str) -> PlanResult:
        whole: JsonValue = {"input": self.case.value, "tools": baseline.calls} if baseline.calls else self.case.value
        material = [self._written(each, number, baseline) for number, each in enumerate(self.args.material)]
        made = [each for each in reversals(whole, decision, self.per_kind - len(material)) if each not in material]
        if holds_no_facts(whole, self.args.names):
            cause = "it holds only names and dates, and the agent called no tool that was found"
            raise InputError("case", cause, "List the functions that fetch its facts in tools, or put the facts in it.")
        if len(material) + len(made) < self.per_kind:
            shown = f" Its tools gave: {one_line(json.dumps(baseline.calls), 600)}" if baseline.calls else ""
            repair = f"Give {self.per_kind} rewrites that should change the decision.{shown}"
            raise InputError("material", "too few of the case's facts can be reversed by rule", repair)
        agent = []
        for ref in baseline.files:
            with contextlib.suppress(InputError):  # A model's cache, say, outside the server's root.
                files.note_as_read(ref.path, ref.sha256, ref.size, ref.role)
                agent += [ref.path] * (ref.role == "subject")
        args = PlanArgs(
            case=whole,
            material=[*material, *made],
            runs_per_kind=self.per_kind,
            agent_files=agent,
            # Another function of the same file, or other material, is another round.
            seed=int(fingerprint(key, self.args.seed, material)[:8], 16),
            **self.args.model_dump(include={"audit_id", "names", "keep", "choices", "decision_field"}),
        )
        call = Call(audit=self._current_audit())
        sealed = seal(args, call, generated=len(made))
        if call.audit and (call.notes or sealed.evidence):
            tracked = list(current_work().files.values())
            record(call.audit, "plan_perturbations", evidence=sealed.evidence, notes=call.notes, files=tracked)
        return sealed.result

    def _written(self, data: Any, number: int, baseline: Finished) -> JsonValue:
        """For an agent with tools, a key that names one replaces its replies, and any other changes the case."""
        value = read_case(data, f"material[{number}]").value
        if not baseline.calls:
            return value
        calls: Any = json.loads(json.dumps(baseline.calls))
        if isinstance(value, dict):
            for name in calls.keys() & value.keys():
                calls[name] = [each | {"result": value[name]} for each in calls[name]]
            rest = {key: each for key, each in value.items() if key not in calls}
            value = self.case.value | rest if isinstance(self.case.value, dict) else rest or self.case.value
        return {"input": value, "tools": calls}

    def _answers(self, plan: PlanResult, baseline: Finished) -> tuple[list[Answer], list[Finished]]:
        keys = {run.run_id: fingerprint(plan.plan_id, run.run_id) for run in plan.runs}
        known = {run_id: self.caller.journal.find(key) for run_id, key in keys.items()}
        self.owed = sum(each is None for each in known.values())
        self._require_allowance()
        answers, failures = [], 0
        for run in plan.runs:
            if known[run.run_id] is None and failures < MOST_FAILURES_IN_A_ROW:
                whole: Any = run.input
                case, recorded = (whole["input"], whole["tools"]) if baseline.calls else (whole, {})
                try:
                    asked = keys[run.run_id], case, recorded, baseline.forms, self.owed - 1
                    known[run.run_id], failures = self.caller.ask(*asked), 0
                except CallFailedError as error:
                    answers.append(Answer(run_id=run.run_id, error=str(error), detail=run.detail))
                    failures += 1
                self.owed -= 1
            if finished := known[run.run_id]:
                answers.append(Answer(run_id=run.run_id, decision=finished.decision, detail=run.detail))
        return answers, [each for each in known.values() if each]
