"""Which check leads, and its advice as a headline and as an agent's next step."""

from collections.abc import Iterator
from dataclasses import replace

from holdwater.servers.audit.headline.advice import Advice, in_this_audit
from holdwater.servers.audit.headline.calls import ToolCall
from holdwater.servers.audit.headline.models import Blank, Headline, place_of
from holdwater.servers.audit.headline.of_evidence import on_evidence
from holdwater.servers.audit.headline.owed import on_the_count, on_what_is_owed
from holdwater.shared.checks import SPECS
from holdwater.shared.i18n import Message, joined, say, sentences
from holdwater.shared.schemas.base import CheckName
from holdwater.shared.schemas.checks import Check
from holdwater.shared.session import steps
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.judgement import WORST_FIRST
from holdwater.shared.session.scope import unknown_facts
from holdwater.shared.text import counted, one_line
from holdwater.shared.work import current_work

# Among checks of one status. A leak makes every figure meaningless, and a diverged record is losing money now.
LEADING: tuple[CheckName, ...] = ("probe", "live", "code", "tool_log", "holdout", "sweep", "returns", "trades")
LONGEST_CAUSE, LONGEST_EDIT = 240, 300


def unsettled(audit: Audit) -> list[Check]:
    """The checks that have not passed, the one to deal with first at the front."""

    def rank(check: Check) -> tuple[float, int]:
        # A script that does not run is why the returns are owed, so it is the cause.
        blocks = check.name == "probe" and check.status == "inconclusive" and audit.check("returns").status == "missing"
        place = LEADING.index(check.name) if check.name in LEADING else len(LEADING)
        return WORST_FIRST.index("missing") - 0.5 if blocks else WORST_FIRST.index(check.status), place

    return sorted((each for each in audit.checks if each.status not in ("passed", "not_applicable")), key=rank)


def is_void(audit: Audit, name: CheckName) -> bool:
    return any(each.is_void for each in audit.judgements(name))


def advice_on(audit: Audit, check: Check) -> Advice:
    if check.status == "missing":
        return on_what_is_owed(audit, [check.name])
    if check.name == "trials":
        return on_the_count(audit, check)
    names = filter(None, (check.name, SPECS[check.name].stand_in))
    held = [each for name in names for each in audit.judgements(name) if each.entry.id == check.evidence_id]
    return on_evidence(audit, min(held, key=lambda each: WORST_FIRST.index(each.status)))


def leading_advice(audit: Audit) -> tuple[CheckName | None, Advice]:
    if not (checks := unsettled(audit)):
        return None, _after_a_pass(audit)
    if checks[0].status == "missing":
        advice = on_what_is_owed(audit, [each.name for each in audit.checks if each.status == "missing"])
    else:
        advice = advice_on(audit, checks[0])
    return checks[0].name, replace(advice, cause=_leading_sentences(advice.cause))


def headline(audit: Audit, check: CheckName | None, advice: Advice) -> Headline:
    return Headline(
        check=check,
        title=advice.title,
        place=advice.place,
        cause=advice.cause,
        repair=advice.repair,
        fix=advice.fix,
        command=advice.call.command(),
        blanks=advice.call.blanks,
        runs_code=advice.runs_code,
        figures_are_void=any(is_void(audit, name) for name in SPECS),
    )


def next_steps(audit: Audit, advice: Advice) -> list[str]:
    """The advice, and then whatever its call leaves to do."""
    left = [each for each in audit.checks if each.name not in advice.covers and not is_void(audit, each.name)]
    unknown = [fact for fact in unknown_facts(audit.log) if fact not in advice.call.arguments]
    return [_as_a_step(audit, advice), *steps.next_steps(audit.state, unknown, left)]


def _then(call: ToolCall) -> str:
    """In the terms of the door that was used. A program may hand its result to either kind of reader."""
    if (door := current_work().door) == "mcp":
        return say("Then call `{call}`.", call=call.for_an_agent())
    if door == "cli":
        return say("Then run `{command}`.", command=call.command())
    return say("Then call `{call}`, or run `{command}`.", call=call.for_an_agent(), command=call.command())


def _as_a_step(audit: Audit, advice: Advice) -> str:
    """Whole in itself, for an agent."""
    opening = say("{place}: {title}.", place=advice.place, title=advice.title) if advice.place else None
    edit = None
    if advice.fix and len(new := advice.fix.change[1]) <= LONGEST_EDIT and "\n" not in new + advice.fix.change[0]:
        edit = say("Change {place} to `{code}`.", place=place_of(advice.fix), code=one_line(new))
    elif advice.fix:
        edit = say("Edit {place} as headline.fix shows.", place=place_of(advice.fix))
    blanks = [each for each in advice.call.blanks if not each.word.startswith("--")]
    asks = [say("{word}: {meaning}", word=each.word, meaning=each.meaning) for each in blanks]
    return sentences(
        opening or say("{title}.", title=advice.title),
        edit,
        advice.repair,
        _then(advice.call),
        say("Ask the user for what you do not know ({blanks}).", blanks=joined("; ", asks)) if asks else None,
        say("It runs the code, so the user should agree first.")
        if advice.runs_code and not audit.history("probe")
        else None,
    )


def _after_a_pass(audit: Audit) -> Advice:
    tries = counted(audit.trials.count or 0, "trial")
    live = Blank(word="LIVE.csv", meaning=say("the dated returns of paper or live trading"))
    return Advice(
        title=say("These checks found nothing wrong"),
        cause=say(
            "That holds on a count of {trials}. It does not mean that the strategy will make money.", trials=tries
        ),
        repair=say("Freeze the strategy, trade it on paper, and hold the results against this backtest."),
        call=in_this_audit(audit, "audit_live", returns=live),
    )


def _leading_sentences(text: str) -> str:
    """As many as fit on a phone's first screen. The check's reason has them all."""
    kept: list[str] = []
    for each in _parts(text):
        if kept and sum(map(len, [*kept, each])) > LONGEST_CAUSE:
            break
        kept.append(each)
    return one_line(sentences(*kept), 2 * LONGEST_CAUSE)


def _parts(text: str) -> Iterator[str]:
    if isinstance(text, Message) and text.kind == "sentences":
        for each in text.values.values():
            yield from _parts(each)
    else:
        yield text
