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
TARGET_FIRST = WITHIN_THE_BAR._replace(
    claim="On a bar that reaches both the target and the stop, the target is taken", look_at="the order of the tests"
)
ROUND_TRIP = TARGET_FIRST._replace(claim="A trade can be opened at this bar's low and closed at its high")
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

_FILL = re.compile(r"_?(raw_|base_)?(entry|fill|exec|execution|buy|trade|deal)(_?(price|px)s?|_p)?|(price|px)_in|ep")
_ORDER = re.compile(
    r"_?(buy|sell|fill|match|rebalance|\w*slippage"
    r"|(open|enter|execute|place|process|simulate|submit|fill)_?(position|trade|order|long|short|buy|signal)s?)"
)
_DECIDES = ("signal", "strategy", "predict", "score", "should_", "entry_cond", "action", "decision")
_CLOSE = re.compile(r"(?<![a-z])closes?(?![a-z(])|price_col")
_OPEN = re.compile(r"(?<![a-z])opens?(?![a-z(_])|open_(price|px|arr)")
_OTHER_BAR = re.compile(r"\w ?[-+] ?(1|lag|delay)\b[\],]|next|prev|shift\(|pending|yesterday")
_BY_THE_CLOSE = re.compile(
    r"regime|atr|vol(?!ume_)|adv|sig|score|rsi|trend|adx|vix|pred|prob|(?<![a-z])[se]?ma(?![a-z])"
)
_STOP = re.compile(r"stop|(?<![a-z])sl(?![a-z])")
_POSITION = re.compile(r"(?<![a-z])(pos|positions?|signals?|sig|weights?|w|exposure|leverage|lev|holdings?)(?![a-z])")
_RETURN = re.compile(r"(?<![a-z])(returns?|rets?)(?![a-z])|pct_change|/.*- ?1\] ?- ?1")
_LAGGED = re.compile(r"shift\(|lag|prev|roll\(|\[:-|- ?1\]|delay|held")
_FORWARD = re.compile(r"shift\(-|fwd|forward|next|future|\[1:|\+ ?1\]|expected|mean\(|cov")


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.says("entry", "fill", "exec", "buy", "trade", "slippage", "rebalance") and routine.says(
        "close", "open", "price_col"
    ):
        fills = list(_fills(routine))
        yield from _at_the_close(routine, fills)
        yield from _at_the_open(routine, fills)
    if routine.says("for ") and routine.says("close") and routine.says("cash", "position", "shares", "capital"):
        yield from _engine_loops(routine)
    if routine.says("high") and routine.says("low") and routine.says("profit", "tp", "target"):
        yield from _target_first(routine)
    if routine.code.count("shift(1)") >= 2:
        yield from _odd_one_out(routine)
    if routine.says("*", ".mul", "@", "dot(") and routine.says("ret", "pct_change"):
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
    if not routine.source.mentions("backtest", "simulat", "equity", "pnl", "slippage"):
        return
    is_decided = routine.says(*_DECIDES) and not re.search(r"signal.*shift\(|pending", routine.code)
    for place, price in fills:
        read = _looked_up(routine, price, _CLOSE)
        if read is not None and not _OPEN.search(routine.history(price)):
            weight = Weight.STRONG if is_decided and routine.loop_around(place) else Weight.FAIR
            yield AT_THE_CLOSE.at(routine, place, weight if is_decided else Weight.SLIGHT)
            if is_decided:
                yield AT_THE_CLOSE.at(routine, read, weight)


def _at_the_open(routine: Routine, fills: list[tuple[ast.AST, ast.expr]]) -> Iterator[Sign]:
    opens = ((place, _looked_up(routine, price, _OPEN)) for place, price in fills)
    place, read = next((pair for pair in opens if pair[1] is not None), (None, None))
    if place is None or read is None:
        return
    tests = [each.test for each in routine.ancestors(place) if isinstance(each, ast.If)]
    picks = [part.slice for part in ast.walk(read) if isinstance(part, ast.Subscript)]
    if any(_looked_up(routine, each, _CLOSE) for each in (*tests, *picks)):
        yield BEFORE_THE_CLOSE.at(routine, place, Weight.STRONG)
    bar = {routine.text(each) for each in picks if isinstance(each, ast.Name)}
    asked: set[str] = set()
    for node in ast.walk(routine.loop_around(read) or ast.Pass()):
        column = _column_read(routine, node, bar) if node in routine.parent else ""
        if column in asked or not _BY_THE_CLOSE.search(column) or re.match("pos|trade", routine.text(node)):
            continue
        written = " ".join(map(routine.text, (routine.parent[node], *routine.lineage(node)[:2])))
        if not _OTHER_BAR.search(written) and not re.search(rf"{re.escape(column)}.*shift\(", routine.code):
            asked.add(column)
            yield BEFORE_THE_CLOSE.at(routine, node, Weight.STRONG)


def _column_read(routine: Routine, node: ast.AST, bar: set[str]) -> str:
    """The name of what is read for one bar: `row["atr"]`, `row.get("atr")` or `atr[i]`."""
    if isinstance(node, ast.Call):
        key = node.args[0] if name_of(node) == "get" and node.args else None
    elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
        key = node.slice.elts[-1] if isinstance(node.slice, ast.Tuple) and node.slice.elts else node.slice
        if routine.text(key) in bar and isinstance(node.value, ast.Name | ast.Attribute):
            return routine.text(node.value).removesuffix(".iloc").removesuffix(".loc")
    else:
        return ""
    return column.lower() if isinstance(column := literal(key), str) else ""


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
                made_from = " ".join(map(routine.text, routine.lineage(earned)[:2]))
                if not _LAGGED.search(routine.history(position)) and not _FORWARD.search(made_from):
                    is_signal = "sig" in routine.text(position) or "pct_change" in routine.history(earned)
                    is_elementwise = name_of(node) != "dot" and not isinstance(getattr(node, "op", None), ast.MatMult)
                    if is_signal or (is_elementwise and routine.source.mentions("backtest")):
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


def _target_first(routine: Routine) -> Iterator[Sign]:
    for node in routine.nodes(ast.If):
        other = node.orelse[0] if node.orelse else None
        first, second = routine.text(node.test), routine.text(other.test) if isinstance(other, ast.If) else ""
        is_target = re.search(r"(high|low).*(profit|target|(?<![a-z])tp)", first) and not _STOP.search(first)
        if is_target and re.search("high|low", second) and _STOP.search(second):
            yield TARGET_FIRST.at(routine, node, Weight.FAIR)
        elif is_target and not _STOP.search(routine.code) and re.search(r"low.{0,6}<.*(limit|entry|buy)", routine.code):
            yield ROUND_TRIP.at(routine, node, Weight.FAIR)
