"""Small invented payloads in each vendor's shape. Every call gives a fresh copy."""

import pytest

import holdwater

ADDRESS = "0x00000000000000000000000000000000000Ab1e5"
WETH = "0x" + "c0" * 20
HOUR_MS = 3_600_000
MIDNIGHT_MS = 1_800_057_600_000  # 2027-01-16 00:00 UTC
POWERS = """owner_change_balance can_take_back_ownership hidden_owner selfdestruct is_mintable transfer_pausable
slippage_modifiable personal_slippage_modifiable is_blacklisted trading_cooldown is_proxy anti_whale_modifiable
external_call"""


class Payloads:
    address = ADDRESS
    powers = tuple(POWERS.split())
    midnight, hour = MIDNIGHT_MS, HOUR_MS

    def goplus(self, without=(), address=ADDRESS, **changes):
        token = dict.fromkeys((*self.powers, "is_honeypot", "cannot_sell_all", "cannot_buy"), "0")
        token |= dict.fromkeys(("buy_tax", "sell_tax", "transfer_tax"), "0")
        token |= {"is_open_source": "1", "owner_address": "0x" + "11" * 20, "holder_count": "250000"}
        token |= {"token_symbol": "ABLE", "holders": [{"percent": "0.07"}, {"percent": "0.02"}]} | changes
        token = {name: value for name, value in token.items() if name not in without}
        return {"code": 1, "message": "OK", "result": {address.lower(): token}}

    def honeypot(self, address=ADDRESS, **changes):
        return {
            "token": {"symbol": "ABLE", "address": address, "totalHolders": 240_000},
            "summary": {"risk": "low", "riskLevel": 1, "flags": [{"flag": "low_fail_rate", "severity": "medium"}]},
            "simulationSuccess": True,
            "honeypotResult": {"isHoneypot": False},
            "simulationResult": {"sellTax": 0},
            "contractCode": {"openSource": True, "rootOpenSource": True, "isProxy": False, "hasProxyCalls": False},
            "chain": {"id": "1"},
            "pair": {"pair": {"name": "Uniswap V2: ABLE-WETH"}, "liquidity": 2_000_000},
        } | changes

    def pair(self, chain, usd, address=ADDRESS, symbol="ABLE"):
        return {
            "chainId": chain,
            "dexId": "uniswap",
            "baseToken": {"address": address, "symbol": symbol},
            "quoteToken": {"address": WETH, "symbol": "WETH"},
            "liquidity": {"usd": usd},
        }

    def dexscreener(self, *pairs):
        return {"schemaVersion": "1.0.0", "pairs": list(pairs) or [self.pair("ethereum", 2_000_000)]}

    def funding(self):
        return {"rates": [{"venue": "gate", "rate": 0.0001, "intervalHours": 4}]}

    def binance(self, **changes):
        row = {"symbol": "ABLEUSDT", "markPrice": "2", "lastFundingRate": "0.0001", "nextFundingTime": MIDNIGHT_MS}
        return [row | changes]

    def okx(self, hours=8):
        times = {"fundingTime": str(MIDNIGHT_MS), "nextFundingTime": str(MIDNIGHT_MS + hours * HOUR_MS)}
        return {"code": "0", "msg": "", "data": [{"instId": "ABLE-USDT-SWAP", "fundingRate": "0.0001"} | times]}

    def hyperliquid(self, hours=(0, 1, 2), start=MIDNIGHT_MS):
        return [
            {"coin": "ABLE", "fundingRate": "0.0001", "premium": "0", "time": start + hour * HOUR_MS + 37 * hour % 400}
            for hour in hours
        ]


@pytest.fixture(scope="session")
def make():
    return Payloads()


@pytest.fixture(scope="session")
def read():
    """One payload's observations, by construct."""

    def read(raw, subject="ABLE", chain=None, **source):
        result = holdwater.decision_confidence(subject, [{"source_id": "s", "raw": raw, **source}], chain=chain)
        return {each.construct: each for each in result.observations}

    return read
