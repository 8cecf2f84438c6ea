"""What the session knows of each check: one `CheckSpec`, in a module of the check's name.

To add a check, name it in `CheckName` and write its module.
"""

from importlib import import_module
from typing import get_args

from holdwater.shared.schemas.base import CheckName
from holdwater.shared.session.spec import CheckSpec

SPECS: dict[CheckName, CheckSpec] = {name: import_module(f"{__name__}.{name}").SPEC for name in get_args(CheckName)}
OPTIONAL = tuple(name for name, spec in SPECS.items() if spec.is_optional)
SERIES_CHECKS = tuple(name for name, spec in SPECS.items() if spec.audits_a_series)
