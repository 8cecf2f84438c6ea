"""holdwater audits trading backtests. Every MCP tool is a function here, with the same arguments and result."""

from holdwater.shared.errors import HoldwaterError, InputError, StoreError, ToolCrashError

TYPE_CHECKING = False  # Not typing's: the hook starts through here at every event, and cannot wait for that import.

__version__ = "0.1.0"
__all__ = [
    "HoldwaterError",
    "InputError",
    "StoreError",
    "ToolCrashError",
    "audit_backtest",
    "audit_forecasts",
    "audit_gate",
    "audit_live",
    "audit_report",
    "audit_returns",
    "audit_signal",
    "audit_sources",
    "audit_sweep",
    "audit_tool_log",
    "audit_trade_log",
    "audit_verdict",
    "check_code",
    "check_path",
    "count_trials",
    "counterfactual_audit",
    "decision_confidence",
    "explain",
    "export_audit",
    "import_audit",
    "knowledge_window",
    "list_supported_vendors",
    "open_holdout",
    "plan_perturbations",
    "probe_backtest",
    "record_claim",
    "retire_evidence",
    "run_backtest",
    "run_perturbations",
    "run_plan",
    "score_token",
    "seal_holdout",
    "start_audit",
    "trace_audit",
    "track_record",
]
# The functions that are no MCP tool, and their modules.
_NO_TOOLS = {
    "export_audit": "audit.travel.exporting",
    "import_audit": "audit.travel.importing",
    "run_plan": "inputs.run_plan",
}

if TYPE_CHECKING:
    from holdwater.servers.audit.tools.audit_backtest import TOOL as audit_backtest
    from holdwater.servers.audit.tools.audit_report import TOOL as audit_report
    from holdwater.servers.audit.tools.audit_verdict import TOOL as audit_verdict
    from holdwater.servers.audit.tools.record_claim import TOOL as record_claim
    from holdwater.servers.audit.tools.retire_evidence import TOOL as retire_evidence
    from holdwater.servers.audit.tools.start_audit import TOOL as start_audit
    from holdwater.servers.audit.travel.exporting import export_audit
    from holdwater.servers.audit.travel.importing import import_audit
    from holdwater.servers.code.tools.check_code import TOOL as check_code
    from holdwater.servers.code.tools.check_path import TOOL as check_path
    from holdwater.servers.code.tools.explain import TOOL as explain
    from holdwater.servers.code.tools.probe_backtest import TOOL as probe_backtest
    from holdwater.servers.inputs.run_plan import run_plan
    from holdwater.servers.inputs.tools.audit_forecasts import TOOL as audit_forecasts
    from holdwater.servers.inputs.tools.audit_gate import TOOL as audit_gate
    from holdwater.servers.inputs.tools.audit_signal import TOOL as audit_signal
    from holdwater.servers.inputs.tools.audit_tool_log import TOOL as audit_tool_log
    from holdwater.servers.inputs.tools.counterfactual_audit import TOOL as counterfactual_audit
    from holdwater.servers.inputs.tools.plan_perturbations import TOOL as plan_perturbations
    from holdwater.servers.inputs.tools.run_perturbations import TOOL as run_perturbations
    from holdwater.servers.sources.tools.audit_sources import TOOL as audit_sources
    from holdwater.servers.sources.tools.decision_confidence import TOOL as decision_confidence
    from holdwater.servers.sources.tools.list_supported_vendors import TOOL as list_supported_vendors
    from holdwater.servers.sources.tools.score_token import TOOL as score_token
    from holdwater.servers.time.tools.audit_live import TOOL as audit_live
    from holdwater.servers.time.tools.audit_returns import TOOL as audit_returns
    from holdwater.servers.time.tools.audit_sweep import TOOL as audit_sweep
    from holdwater.servers.time.tools.audit_trade_log import TOOL as audit_trade_log
    from holdwater.servers.time.tools.count_trials import TOOL as count_trials
    from holdwater.servers.time.tools.knowledge_window import TOOL as knowledge_window
    from holdwater.servers.time.tools.open_holdout import TOOL as open_holdout
    from holdwater.servers.time.tools.run_backtest import TOOL as run_backtest
    from holdwater.servers.time.tools.seal_holdout import TOOL as seal_holdout
    from holdwater.servers.time.tools.trace_audit import TOOL as trace_audit
    from holdwater.servers.time.tools.track_record import TOOL as track_record
else:

    def __getattr__(name: str) -> object:
        """A tool is imported when it is first used."""
        if name not in __all__:
            raise AttributeError(f"module 'holdwater' has no attribute {name!r}")
        if name in _NO_TOOLS:
            from importlib import import_module

            found = getattr(import_module(f"holdwater.servers.{_NO_TOOLS[name]}"), name)
        else:
            from holdwater import catalogue

            found = catalogue.find(name).load()
        globals()[name] = found
        return found

    def __dir__() -> list[str]:
        return sorted({*__all__, *globals()})
