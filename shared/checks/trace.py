"""What a research log shows of the tries and of looks at a holdout."""

from holdwater.shared.session.spec import CheckSpec

SPEC = CheckSpec()
