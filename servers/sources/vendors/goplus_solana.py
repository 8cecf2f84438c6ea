"""GoPlus's reply for a Solana token, whose powers are objects with a status."""

from typing import Any

from holdwater.servers.sources.scale import TAX_FLOOR
from holdwater.servers.sources.vendors.adapter import Reading, scored, unavailable
from holdwater.servers.sources.vendors.fields import Fields, as_flag, as_number
from holdwater.shared.i18n import say

POWERS = {
    "balance_mutable_authority": 50,
    "freezable": 45,
    "mintable": 35,
    "closable": 30,
    "transfer_hook_upgradable": 20,
    "transfer_fee_upgradable": 20,
    "default_account_state_upgradable": 15,
    "metadata_mutable": 5,
}
_FROZEN = 2


def is_solana(token: dict[str, Any]) -> bool:
    return any(isinstance(token.get(name), dict) for name in POWERS)


def tradability(token: dict[str, Any]) -> Reading:
    """GoPlus simulates no sale on Solana, so only a block is an answer."""
    fields = Fields(token)
    # The reference and the replies spell the first differently.
    blocks = {
        "non_transferable": 100 * any(as_flag(token.get(name)) for name in ("non_transferable", "none_transferable")),
        "default_account_state": 95 * (as_number(token.get("default_account_state")) == _FROZEN),
        "transfer_fee": TAX_FLOOR(100 * (as_number(fields.peek("transfer_fee.current_fee_rate.fee_rate")) or 0)),
        "transfer_hook": 60 * bool(token.get("transfer_hook")),
    }
    worst = max(blocks, key=blocks.__getitem__)
    if blocks[worst]:
        return scored("tradability", blocks[worst], say("{worst} is set.", worst=worst))
    return unavailable("tradability", say("Nothing blocks a transfer, but GoPlus simulates no sale on Solana."))
