"""The workflow: start, verdict, one-call audit, ledger and report."""
