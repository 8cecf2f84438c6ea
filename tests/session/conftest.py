"""Audits fed with made-up evidence, so that the session's rules are tested apart from any axis."""

import hashlib
import itertools

import numpy as np
import pytest

import holdwater
from holdwater.shared.schemas.evidence import CodeFacts, Evidence, FileRef, ProbeFacts, Span
from holdwater.shared.schemas.findings import Finding
from holdwater.shared.series import Series
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.recorder import record

PLAIN = {"kind": "backtest", "model_role": "none", "uses_risk_sources": False}


class Bench:
    def __init__(self, folder, subject="demo", **scope):
        self.folder, self.subject = folder, subject
        self.id = self.start(**scope).audit_id
        self._bases = itertools.count()

    def start(self, **scope):
        return holdwater.start_audit(self.subject, str(self.folder), **scope)

    def file(self, name, text=None):
        path = self.folder / name
        if text is not None or not path.exists():
            path.write_text(text or f"# {name}: long enough to count as the strategy's own file {'.' * 30}\n")
        content = path.read_bytes()
        return FileRef(path=str(path), sha256=hashlib.sha256(content).hexdigest(), size=len(content))

    def supply(self, check, status, *, files=(), series=None, counts=(), **fields):
        fields = {"verdict": status, "reason": f"It {status}.", "basis": f"b{next(self._bases)}"} | fields
        evidence = Evidence(check=check, status=status, **fields)
        series = {"returns": series} if series else None
        return record(self.audit, f"{check}_tool", evidence=evidence, files=files, series=series, counts=counts)[1]

    def code(self, *names, findings=(), ignored=(), complete=True, calls_llm=None):
        files = [self.file(name) for name in names]
        facts = CodeFacts(
            findings=list(findings),
            ignored=list(ignored),
            complete=complete,
            checked=[ref.sha256 for ref in files],
            calls_llm=calls_llm,
        )
        severities = {each.severity for each in findings}
        status = "failed" if "high" in severities else "inconclusive" if severities or not complete else "passed"
        basis = "".join(facts.checked)
        return self.supply("code", status, files=files, about=[ref.path for ref in files], code=facts, basis=basis)

    def probe(self, *names, findings=(), refuted=(), series=None):
        files = [self.file(name) for name in names]
        ran = [ref.path for ref in files]
        facts = ProbeFacts(findings=list(findings), ran=ran, refuted=list(refuted))
        status = "failed" if findings else "passed"
        return self.supply("probe", status, files=files, about=ran[:1], probe=facts, series=series or self.series())

    def returns(self, status="passed", seed=0, days=300, **fields):
        series = self.series(seed, days)
        span = Span(start=str(series.dates[0]), end=str(series.dates[-1]))
        return self.supply("returns", status, series=series, **{"basis": f"{seed} {days}", "span": span} | fields)

    def everything(self):
        self.code("main.py")
        self.probe("main.py")
        return self.returns()

    def finding(self, name, line=3, severity="high", rule="LA01"):
        return Finding(
            rule=rule, severity=severity, file=str(self.folder / name), line=line, end_line=line, message="m"
        )

    def retire(self, evidence_id=None, reason="a mistake", **boundary):
        return holdwater.retire_evidence(self.id, evidence_id, reason=reason, **boundary)

    @staticmethod
    def series(seed=0, days=300):
        return Series(
            np.random.default_rng(seed).normal(0.001, 0.01, days), np.datetime64("2020-01-01") + np.arange(days)
        )

    @property
    def audit(self):
        return Audit.open(self.id)

    def status(self, check):
        return self.audit.check(check).status

    def verdict(self):
        return holdwater.audit_verdict(self.id)


@pytest.fixture
def make_bench(tmp_path):
    return lambda subject="demo", **scope: Bench(tmp_path.resolve(), subject, **scope)


@pytest.fixture
def bench(make_bench):
    return make_bench(trials=5, **PLAIN)
