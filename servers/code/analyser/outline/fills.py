"""When, within a bar, a decision is made and filled."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.routines import Routine, arguments, key_of, literal, name_of, subject_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign

AT_THE_CLOSE = Concern(
    Hazard.SAME_BAR,
    "The trade is priced at the current bar's close",
    "Was it decided from that same close? If so, could the order still have been filled there?",
    "what the signal reads, and whether it is lagged before it arrives",
)
BEFORE_THE_CLOSE = Concern(
    Hazard.SAME_BAR,
    "A trade is filled at this bar's open, and this value is read from the same bar",
    "Does the value depend on that bar's high, low, close or volume, and does it gate or size the trade?",
    "where the column is computed, and whether it is lagged",
)
UNLAGGED = Concern(
    Hazard.SAME_BAR,
    "A position is multiplied by a return of the same row, with no lag in sight",
    "Was the position lagged before it arrived, or is the return that of the next bar?",
    "where both are computed",
)
WITHIN_THE_BAR = Concern(
    Hazard.SAME_BAR,
    "A stop is moved by this bar's extreme, and then tested against the same bar",
    "Is it known which of the high and the low came first?",
    "the order of the update and the test",
)
NOT_LAGGED = Concern(
    Hazard.SAME_BAR,
    "The columns around this one are lagged by a bar, and this one is not",
    "Is it known as early as they are?",
    "when the decision that reads these columns is made",
)
OWN_BAR = Concern(
    Hazard.SAME_BAR,
    "This trailing figure includes its own bar, and the file prices or sizes trades",
    "Is it used for a trade that is made before that bar has closed?",
    "the code that reads the column",
)

_FILL = re.compile(r"(entry|fill|exec|execution|buy|trade|open)_?(price|px)|entry|fill")
_ORDER = re.compile(
    r"_?(buy|sell|(open|enter|execute|place|process|simulate|submit)_?(position|trade|order|long|short|buy|signal)s?)"
)
_DECIDES = ("signal", "strategy", "predict", "score", "should_", "entry_cond")
_CLOSE = re.compile(r"(?<![a-z])closes?(?![a-z(])|price_col")
_OPEN = re.compile(r"(?<![a-z])opens?(?![a-z(_])|open_(price|px|arr)")
_OTHER_BAR = re.compile(r"\w ?[-+] ?(1|lag|delay)\b[\],]|next|prev|shift\(|pending|yesterday")
_BY_THE_CLOSE = re.compile(
    r"regime|atr|vol(?!ume_)|adv|signal|score|rsi|trend|adx|(?<![a-z])[se]?ma(?![a-z])|vix|zscore"
)
_POSITION = re.compile(r"(?<![a-z])(pos|positions?|signals?|sig|weights?|w|exposure|leverage|lev|holdings?)(?![a-z])")
_RETURN = re.compile(r"(?<![a-z])(returns?|rets?)(?![a-z])|pct_change")
_LAG = re.compile(
    r"shift\(|lag|prev|fwd|forward|next|future|roll\(|\[:-|\[1:|- ?1\]|\+ ?1\]|delay|held|expected|mean\(|cov"
)


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.says("entry", "fill", "exec", "buy", "trade"):
        fills = list(_fills(routine))
        yield from _at_the_close(routine, fills)
        yield from _at_the_open(routine, fills)
    if routine.says("for ") and routine.says("close") and routine.says("cash", "position", "shares", "capital"):
        yield from _engine_loops(routine)
    if routine.code.count("shift(1)") >= 2:
        yield from _odd_one_out(routine)
    if routine.says("*", ".mul") and routine.says("ret", "pct_change"):
        yield from _products(routine)
    if routine.says("trail", "highest", "peak") and routine.says("stop") and routine.says("low"):
        yield from _trailing_stops(routine)
    if routine.says("rolling") and routine.source.mentions("slippage", "participation", "position_size"):
        for call in routine.calls_to("rolling", "rolling_mean", "rolling_std"):
            statement = routine.text(routine.statement(call))
            if re.search("vol|atr|adv", statement) and "shift(" not in statement + routine.after(call, 3):
                yield OWN_BAR.at(routine, call, Weight.FAIR)


def _fills(routine: Routine) -> Iterator[tuple[ast.AST, ast.expr]]:
    """Each place that prices a trade, with the price."""
    for node in routine.parent:
        if isinstance(node, ast.Assign):
            target = node.targets[0]
            last = target.slice.elts[-1] if isinstance(getattr(target, "slice", None), ast.Tuple) else None  # type: ignore[attr-defined]
            if _FILL.fullmatch(str(literal(last) or key_of(target).rpartition(".")[2]).lower()):
                yield node, node.value
        elif isinstance(node, ast.keyword) and _FILL.fullmatch(node.arg or ""):
            yield node.value, node.value
        elif isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            yield from ((value, value) for key, value in pairs if _FILL.fullmatch(str(literal(key)).lower()))
        elif isinstance(node, ast.Call) and _ORDER.fullmatch(name_of(node)):
            yield from ((node, each) for each in arguments(node) if re.search("price|close|px", routine.text(each)))


def _looked_up(routine: Routine, price: ast.expr, column: re.Pattern[str]) -> ast.AST | None:
    """Where a price is read from this column, if that is on the current bar."""
    lineage = routine.lineage(price)[:4]
    found = next((each for each in lineage if column.search(routine.text(each))), None)
    upto = lineage[: lineage.index(found) + 2] if found is not None else []
    return None if any(_OTHER_BAR.search(routine.text(each)) for each in upto) else found


def _at_the_close(routine: Routine, fills: list[tuple[ast.AST, ast.expr]]) -> Iterator[Sign]:
    if not routine.source.mentions("backtest", "simulat", "equity"):
        return
    for place, price in fills:
        read = _looked_up(routine, price, _CLOSE)
        if read is not None and not _OPEN.search(routine.history(price)):
            is_decided = routine.says(*_DECIDES) and not re.search(r"signal.*shift\(|pending", routine.code)
            weight = Weight.STRONG if is_decided and routine.loop_around(place) else Weight.FAIR
            yield AT_THE_CLOSE.at(routine, place, weight if is_decided else Weight.SLIGHT)
            if is_decided:
                yield AT_THE_CLOSE.at(routine, read, Weight.FAIR)
            return


def _at_the_open(routine: Routine, fills: list[tuple[ast.AST, ast.expr]]) -> Iterator[Sign]:
    read = next((found for _, price in fills if (found := _looked_up(routine, price, _OPEN))), None)
    loop = routine.loop_around(read) if read is not None else None
    asked: set[str] = set()
    for node in ast.walk(loop) if loop is not None else ():
        key = node.slice if isinstance(node, ast.Subscript) else None
        key = node.args[0] if isinstance(node, ast.Call) and name_of(node) == "get" and node.args else key
        key = key.elts[-1] if isinstance(key, ast.Tuple) and key.elts else key
        column = literal(key)
        if not isinstance(column, str) or column in asked or node not in routine.parent:
            continue
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load) and _BY_THE_CLOSE.search(column.lower())
        is_lagged = re.search(rf"{re.escape(column.lower())}.*shift\(", routine.code)
        written = " ".join(map(routine.text, (routine.parent[node], *routine.lineage(node)[:2])))
        if (
            is_read
            and not is_lagged
            and not _OTHER_BAR.search(written)
            and not re.match("pos|trade", routine.text(node))
        ):
            asked.add(column)
            yield BEFORE_THE_CLOSE.at(routine, node, Weight.STRONG)


def _products(routine: Routine) -> Iterator[Sign]:
    products: list[tuple[ast.expr, ast.expr | None, ast.expr]] = [
        *(
            (node, node.left, node.right)
            for node in routine.nodes(ast.BinOp)
            if isinstance(node.op, ast.Mult | ast.MatMult)
        ),
        *((call, subject_of(call), call.args[-1]) for call in routine.calls_to("mul", "multiply", "dot") if call.args),
    ]
    for node, left, right in products:
        for position, earned in ((left, right), (right, left)) if left is not None else ():
            if _POSITION.search(routine.text(position)) and _RETURN.search(routine.text(earned)):
                if not _LAG.search(
                    routine.history(position) + " ".join(map(routine.text, routine.lineage(earned)[:2]))
                ):
                    is_signal = "sig" in routine.text(position) or "pct_change" in routine.history(earned)
                    if is_signal or routine.source.mentions("backtest"):
                        yield UNLAGGED.at(routine, node, _product_weight(routine, position, earned))
                break


def _trailing_stops(routine: Routine) -> Iterator[Sign]:
    for node in routine.nodes(ast.Assign):
        target, value = routine.text(node.targets[0]), routine.text(node.value)
        if re.search("trail|highest|peak", target) and re.search(r"(?<![a-z])high(?![a-z])", value):
            is_tested = re.search(r"(?<![a-z])low(?![a-z]).{0,20}<=? .*(stop|trail)", routine.after(node, 25))
            if is_tested and not _OTHER_BAR.search(value):
                yield WITHIN_THE_BAR.at(routine, node, Weight.STRONG)
                return


def _product_weight(routine: Routine, position: ast.expr, earned: ast.expr) -> Weight:
    """A signal is for the next bar by its nature. A position or a weight may be the one that is held."""
    is_signal = "signal" in routine.history(position)
    is_own_bar = "pct_change()" in routine.history(earned)
    if is_signal and is_own_bar and not routine.source.mentions("shift(", "roll(", "lag"):
        return Weight.SURE
    return Weight.STRONG if is_signal or is_own_bar else Weight.SLIGHT


def _engine_loops(routine: Routine) -> Iterator[Sign]:
    """A loop that reads a signal and a close from one bar, and keeps accounts at that close."""
    if re.search(r"(signal|position|weight).*shift\(|pending|next_(open|bar|day)", routine.code):
        return
    for loop in routine.nodes(ast.For):
        reads = [each for each in ast.walk(loop) if isinstance(each, ast.Assign) and each in routine.parent]
        reads = [each for each in reads if not _OTHER_BAR.search(routine.text(each.value))]
        reads = [each for each in reads if routine.loop_around(each) is loop and isinstance(each.targets[0], ast.Name)]
        price = next((each for each in reads if _is_price(routine, each)), None)
        signal = next((each for each in reads if re.search("sig|action|decision", routine.text(each.targets[0]))), None)
        if price is not None and signal is not None:
            yield AT_THE_CLOSE.at(routine, price, Weight.STRONG)
            yield AT_THE_CLOSE.at(routine, signal, Weight.STRONG)


def _is_price(routine: Routine, read: ast.Assign) -> bool:
    return bool(re.search("price|px|close", routine.text(read.targets[0])) and _CLOSE.search(routine.text(read.value)))


def _odd_one_out(routine: Routine) -> Iterator[Sign]:
    columns = [each for each in routine.nodes(ast.Assign) if isinstance(each.targets[0], ast.Subscript)]
    rolled = [each for each in columns if re.search(r"rolling\(|ewm\(|pct_change\(|rank\(", routine.text(each.value))]
    unlagged = [each for each in rolled if "shift(" not in routine.history(each.value)]
    if len(rolled) - len(unlagged) >= max(2, len(unlagged)):
        for node in unlagged:
            if not re.search(re.escape(routine.text(node.targets[0])) + r"\)?\.shift\(", routine.code):
                yield NOT_LAGGED.at(routine, node, Weight.FAIR)
