"""score_token: one token's risk on five dimensions."""

from holdwater.servers.sources.models import reason_of
from holdwater.servers.sources.subject import Subject
from holdwater.servers.sources.token_score import TokenArgs, TokenResult, score_token
from holdwater.shared.schemas.evidence import Evidence, fingerprint
from holdwater.shared.toolkit.tool import Call, Outcome, Tool

DESCRIPTION = (
    "Score a token's risk (0 safe, 100 worst) from figures you looked up: holder shares in percent, contract, "
    "liquidity, holders, funding. Omit what you don't know: it is unknown, never safe. With no inputs the answer "
    "is a dated baseline, or extreme. For vendors' replies use decision_confidence."
)


def run(args: TokenArgs, call: Call) -> Outcome[TokenResult]:
    result = score_token(args, call.audit.check("window").verdict if call.audit else None)
    subject = f"subject {Subject.parse(args.subject).key}"
    scores = {each.dimension: each.score for each in result.dimensions if each.score is not None}
    evidence = Evidence(
        check="sources",
        verdict=result.verdict,
        status=result.status,
        reason=reason_of(args.subject, result.confidence, result.confidence_cause, result.over_limit),
        basis=fingerprint(subject, scores),
        about=[subject, *(f"{subject}, dimension {name}" for name in scores)],
        data={"confidence": result.confidence},
    )
    return Outcome(result, evidence)


TOOL = Tool(
    name="score_token",
    title="Score a token on five dimensions",
    description=DESCRIPTION,
    args=TokenArgs,
    result=TokenResult,
    run=run,
    check="sources",
    positional=("subject",),
)
