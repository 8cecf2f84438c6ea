"""What a score can be about. Scores are compared only within one construct."""

import re
import warnings
from typing import Any

from pydantic import Field

from holdwater.shared.i18n import named

CONSTRUCTS = {
    "authority_control": "What the contract's controllers can do to holders: mint, freeze, tax, upgrade.",
    "tradability": "Whether the token can be bought and then sold.",
    "liquidity_depth": "How deep its pool is, in US dollars.",
    "holder_concentration": "How much of the supply the largest holder has.",
    "holder_base": "How many holders it has.",
    "authenticity": "Whether it is a counterfeit or a known scam.",
    "carry_cost": "What holding its perpetual future costs or pays in a year.",
}


def construct_field(default: Any = ..., **settings: Any) -> Any:
    """A field called `construct`, without pydantic's warning: it hides only a deprecated alias of model_construct."""
    warnings.filterwarnings("ignore", message='Field name "construct" in', category=UserWarning)
    return Field(default, **settings)


def construct_name(tag: str | None) -> str | None:
    """A caller's tag in one spelling, so that "Holder base" meets holder_base."""
    return re.sub(r"[\s\-]+", "_", (tag or "").strip().lower()) or None


def construct_label(construct: str | None) -> str:
    return named(construct or "untagged")
