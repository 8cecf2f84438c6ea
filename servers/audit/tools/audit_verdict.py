from holdwater.servers.audit.verdict import AuditVerdict, issue
from holdwater.shared.i18n import Lang
from holdwater.shared.schemas.base import Args, Page
from holdwater.shared.session.audit import Audit
from holdwater.shared.toolkit.tool import Outcome, Tool


class VerdictArgs(Args):
    audit_id: str
    lang: Lang = "en"
    page: Page = 1


TOOL = Tool(
    name="audit_verdict",
    title="Combined verdict of an audit",
    description=(
        "The audit's combined verdict, which audit_backtest also gives: red_flags, incomplete, inconclusive or "
        "no_red_flags. A missing check is not a passed one: tell the user what is still owed. "
        "no_red_flags predicts no profit."
    ),
    args=VerdictArgs,
    result=AuditVerdict,
    run=lambda args, call: Outcome(issue(Audit.open(args.audit_id))),
    positional=("audit_id",),
)
