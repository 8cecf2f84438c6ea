"""Whether a signal picks out better periods than chance."""

from holdwater.shared.session.spec import CheckSpec

SPEC = CheckSpec()
