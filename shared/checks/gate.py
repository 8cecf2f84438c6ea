"""Whether a veto blocks worse trades than chance."""

from holdwater.shared.session.spec import CheckSpec

SPEC = CheckSpec()
