from holdwater.servers.inputs.market.rows import market_of, origin_of
from holdwater.servers.inputs.panels.audit import audit_panel
from holdwater.servers.inputs.panels.panel import asset_column, read_panel
from holdwater.servers.inputs.signals.audit import audit_signal
from holdwater.servers.inputs.signals.models import SignalArgs, SignalResult
from holdwater.shared import tables
from holdwater.shared.i18n import say
from holdwater.shared.schemas.evidence import Evidence
from holdwater.shared.toolkit.tool import Call, Outcome, Tool

FEWEST_EPISODES_IN_AN_AUDIT = 5

DESCRIPTION = (
    "Tests whether prices move after a signal fires, beyond drift and chance: survives, no_edge, or inconclusive if "
    "nothing is testable. The verdict allows for overlapping windows and persistent signals; the naive and episode "
    "t-tests shown beside it do not, so never quote those as proof. Fix threshold and horizons before looking. "
    "A row per date and ticker gives IC and rank IC. A pass is not profit."
)


def run(args: SignalArgs, call: Call) -> Outcome[SignalResult]:
    table = tables.read_table(args.data, "data", date_order=args.date_order)
    raised = call.audit is not None and args.min_episodes < FEWEST_EPISODES_IN_AN_AUDIT
    if raised:
        args = args.model_copy(update={"min_episodes": FEWEST_EPISODES_IN_AN_AUDIT})
    if asset := asset_column(table, args):
        panel = read_panel(table, asset, args)
        result, basis = audit_panel(panel, args), panel.fingerprint
    else:
        market = market_of(table, args)
        result, basis = audit_signal(market, args), market.fingerprint
    if raised:
        result.caveats.insert(
            0,
            say(
                "Inside an audit min_episodes is at least {min_episodes}, so that was used.",
                min_episodes=args.min_episodes,
            ),
        )
    evidence = Evidence(
        check="signal",
        verdict=result.verdict,
        status=result.status,
        reason=result.summary,
        basis=basis,
        about=[f"signal {result.reading.columns['signal']} in {origin_of(table)}"],
        bar={"self_check": float(args.self_check)} if result.n_cells_tested else {},
    )
    return Outcome(result, evidence)


TOOL = Tool(
    name="audit_signal",
    title="Test a signal",
    description=DESCRIPTION,
    args=SignalArgs,
    result=SignalResult,
    run=run,
    check="signal",
    positional=("data",),
)
