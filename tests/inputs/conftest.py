import pytest

import holdwater


@pytest.fixture
def audit_id(tmp_path):
    scope = {"kind": "backtest", "model_role": "decides", "uses_risk_sources": False, "trials": 1}
    return holdwater.start_audit(subject="agent", project_dir=str(tmp_path), **scope).audit_id


@pytest.fixture
def check(audit_id):
    """The status of one of the audit's checks, as its verdict gives it."""
    return lambda name: next(c.status for c in holdwater.audit_verdict(audit_id=audit_id).checks if c.name == name)


@pytest.fixture
def labelled():
    def build(material_flips, material, cosmetic_flips, cosmetic, tag=""):
        kinds = [("material", material, material_flips), ("cosmetic", cosmetic, cosmetic_flips)]
        return [
            {"kind": kind, "detail": f"{tag}{kind} {number}", "flipped": number < flips}
            for kind, runs, flips in kinds
            for number in range(runs)
        ]

    return build
