"""Whether probability forecasts have skill."""

from holdwater.shared.session.spec import CheckSpec

SPEC = CheckSpec()
