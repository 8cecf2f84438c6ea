"""The few places where names break a tie. They are asked only when the code's structure cannot say what it is for."""

from __future__ import annotations

import ast
import re
from functools import lru_cache

from holdwater.servers.code.analyser.domain.kinds import Use
from holdwater.servers.code.analyser.domain.words import word_set

ORDER_METHODS = word_set(
    """buy sell order order_target order_target_size order_target_value order_target_percent order_percent
    order_value buy_bracket sell_bracket submit_order place_order create_order market_order set_holdings
    SetHoldings MarketOrder enter_long enter_short open_position go_long go_short"""
)
ESTIMATOR_FITS = ("fit", "partial_fit", "fit_transform", "partial_fit_transform")
_SPLIT = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\x00-\x7f]+")
_CHART = re.compile(r"(?:plot|chart|draw|visual|render|scatter|figure|axes|annotat|display|show|hist$|heatmap|trace)")
_TABLE = re.compile(r"(\w+_)?(df|dataframe|frame|prices|bars|candles|klines|ohlcv?|panel)|df_?\w+")
_OUTCOME = re.compile(
    r"label|target|^y$|^ys$|futur|^fut$|^fwd|forward|^next|^nxt|tomorrow|outcome|^lead|ahead|horizon|truth|actual"
    r"|barrier|^mfe|^mae$|excursion|realized|realised|payoff|oracle|hindsight|supervised|^after|^post|markout|^pnl"
    r"|^exit$|^fill$|^exec|标签|未来|目标"
)
_LABEL = re.compile(r"label|^targets?$|^ys?$|futur|^fwd|forward|outcome|oracle|hindsight|标签|未来")
_AIMS = re.compile(
    r"(?i)target_?(?=weight|pos|expos|vol|alloc|holding|port|lev)|walk_?forward|forward_?fill|look_?ahead_?(?=free|safe)"
)

_DECISION = re.compile(
    r"signal|^sig$|^buy|^sell|^long|^short|^enter|^entry|^entries|^pos$|position|^weights?$|^side$|^trade|^signal|^holding"
    r"|^exposure|^alloc|信号|仓位"
)
_INDICATOR = re.compile(
    r"indicator|^feat|factor|^alpha|regime|^score|^trend|pivot|swing|fractal|support|resist|divergen"
)
_LINE = re.compile(
    r"chikou|lagging|ichimoku|senkou|^dpo|zigzag|^mom|^rsi|^macd|^[esw]ma$|^osc|^feat$|^feature$|^trend|^slope"
)
_PROFIT = re.compile(
    r"^pnl|profit|^strat|equity|backtest|portfolio|^port$|^gross|^net$|^nav$|capital|^cash|balance|收益"
)
_FILL = re.compile(r"^order|^entry|^exit|^fill|^exec|^buy|^sell|^cost|^cash|^shares|^trade|^qty")
MARKET = re.compile(
    r"(?<![a-z])(?:close(?!\()|ohlcv?|tickers?|yfinance|stocks?|backtest(?:er|ing)?|sharpe|candles?|klines?|portfolio"
    r"|trading|returns_\w+|prices|trades|volatility|crypto|btc|forex|pnl|slippage|drawdown|turnover)(?![a-z])"
    r"|收盘|回测|股票|因子"
)


@lru_cache(maxsize=8192)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _SPLIT.findall(name))


@lru_cache(maxsize=16384)
def _says(pattern: re.Pattern[str], name: str) -> bool:
    return any(pattern.search(word) for word in _words(name))


def is_table(name: str) -> bool:
    return bool(_TABLE.fullmatch(name.rpartition(".")[2]))


def is_chart(name: str) -> bool:
    return any(_CHART.match(word) for word in _words(name))


def is_outcome(name: str) -> bool:
    """FreqAI marks its targets with `&`."""
    return name.startswith("&") or _says(_OUTCOME, _AIMS.sub("", name))


def is_label(name: str) -> bool:
    """The narrower sense: what a model is trained to predict, or a value that is named as being from the future."""
    return name.startswith("&") or _says(_LABEL, _AIMS.sub("", name))


def has_labels(record: ast.AST) -> bool:
    """A trade has a target too, so that word does not count."""
    return any(is_label(word) and not word.startswith("target") for word in _words(names_in(record)))


def is_summary(name: str) -> bool:
    """`signal_mean` is a figure about signals, and not one of them."""
    return any(word in ("mean", "median", "avg", "std", "count", "frequency") for word in _words(name)[-1:])


def is_backtest(text: str) -> bool:
    return bool(re.search(r"(?i)back_?test|sharpe|cumprod|equity.curve", text))


def is_repetition(name: str) -> bool:
    return not name.strip("_") or _says(
        re.compile(r"^(cost|fee|bps|slip|commission|seed|epoch|year|fold|sim|boot|perm)"), name
    )


def is_test(name: str) -> bool:
    return bool({"test", "holdout", "oos"} & set(_words(name)))


def is_one_bar(name: str) -> bool:
    return not {"bar", "kline", "candle", "tick", "quote"}.isdisjoint(_words(name)[-1:])


def is_validation(name: str) -> bool:
    return bool({"val", "valid", "validation"} & set(_words(name)))


def is_a_result(name: str) -> bool:
    return _says(_PROFIT, name) or name.lower() in ("ret", "return", "returns")


def is_decision(name: str) -> bool:
    return _says(_DECISION, name)


def is_indicator(name: str) -> bool:
    return _says(_INDICATOR, re.sub(r"(?i)profit_?factor", "", name)) or is_line(name)


def is_line(name: str) -> bool:
    """The name of one indicator, as against a function that makes many columns and may make the label too."""
    return _says(_LINE, name)


def names_in(node: ast.AST) -> str:
    """The identifiers and strings in a piece of code."""
    parts = []
    for each in ast.walk(node):
        if isinstance(each, ast.Name):
            parts.append(each.id)
        elif isinstance(each, ast.Attribute):
            parts.append(each.attr)
        elif isinstance(each, ast.Constant) and isinstance(each.value, str):
            parts.append(each.value[:60])
    return " ".join(parts)


def speaks_of_trading(use: Use, statement: ast.AST) -> bool:
    """Whether a product or price, in a function that nothing calls, is meant as a profit or a fill."""
    if isinstance(statement, ast.If | ast.For | ast.While):
        return False
    names = names_in(statement)
    if use == Use.FILL:
        return _says(_FILL, names)
    return _says(_PROFIT, names) or (is_decision(names) and "ret" in names.lower())
