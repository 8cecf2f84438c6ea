"""What one cell looks like: missing, a number or date, or text. Enough to find a table's edges, not to read it."""

import re
import unicodedata
from functools import lru_cache

MISSING = frozenset(
    {"", "nan", "-nan", "na", "n/a", "n.a.", "#n/a", "<na>", "nat", "null", "none", "nil", "-", "--", ".", "–", "—"}
)
CURRENCIES = (
    "USDT|USDC|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|CNH|RMB|HKD|SGD|INR|KRW|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|TRY|RUB|"
    "TWD|BTC|ETH|kr|zł|Kč|Rs|元|円|원"
)

_MONTH_NAMES = (
    "jan january januar jän janv janvier ene enero gen gennaio janeiro",
    "feb february februar févr fév février febrero febbraio fev fevereiro",
    "mar march märz mär mrz mars marzo março mrt",
    "apr april avr avril abr abril aprile",
    "may mai mayo mag maggio maio mei",
    "jun june juni juin junio giu giugno junho",
    "jul july juli juil juillet julio lug luglio julho",
    "aug august août ago agosto",
    "sep sept september septembre septiembre set settembre setembro",
    "oct october okt oktober octobre octubre ott ottobre out outubro",
    "nov november novembre noviembre novembro",
    "dec december dez dezember déc décembre dic diciembre dicembre dezembro",
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
# Words inside a written date that add nothing to it.
DATE_FILLERS = frozenset(
    {
        *("mon", "tue", "tues", "wed", "thu", "thur", "thurs", "fri", "sat", "sun"),
        *("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"),
        *("st", "nd", "rd", "th", "of", "de", "年", "月", "日", "년", "월", "일"),
    }
)

_VALUE_WORDS = {
    *MONTHS,
    *DATE_FILLERS,
    *CURRENCIES.casefold().split("|"),
    *("t", "z", "e", "k", "m", "b", "am", "pm", "at", "utc", "gmt", "bp", "bps", "shares"),
    *("est", "edt", "cst", "cdt", "mst", "mdt", "pst", "pdt", "cet", "cest", "bst", "jst", "ist", "et"),
}
_DATE = re.compile(
    r"(?<![\d.])\d{1,4}([-/.])\d\d?\1\d|^\d{4}-\d\d$|^\d\d?/\d{4}$|\d年|[^\W\d_]{3}.*\d{4}|\d-[^\W\d_]{3}-\d"
)
_PLAIN = re.compile(r"-?\d[-\d.: ]{0,60}")
_LONGEST_VALUE = 80
_QUARTER = re.compile(r"(?i)\d{4}[- ]?q[1-4]|q[1-4][- ]?\d{4}")


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    """Whether a cell is written like a number or a date."""
    if _PLAIN.fullmatch(cell):
        return True
    if len(cell) > _LONGEST_VALUE:
        return False
    text = unicodedata.normalize("NFKC", cell).casefold()
    if not re.search(r"\d", text):
        return text.lstrip("+-") in ("inf", "infinity", "∞")
    if re.match(r"[a-z]{1,2}_?\d+$", text):
        return False
    letters = re.findall(
        r"[^\W\d_]+", re.sub(r"[a-z]{1,2}\$|(?<=\d\d) ?(\[[a-z_/]+\]|[a-z]+/[a-z_/]+|\([a-z ]+ time\))$", "", text)
    )
    return all(word in _VALUE_WORDS for word in letters) or _QUARTER.fullmatch(text) is not None


@lru_cache(maxsize=4096)
def is_written_date(cell: str) -> bool:
    """Whether a cell is a date by its form alone. Epoch and serial numbers are not."""
    if not is_value(cell):
        return False
    if any(word in MONTHS for word in re.findall(r"[^\W\d_]+", cell.casefold())):
        return True
    return bool(_QUARTER.fullmatch(cell) or (_DATE.search(cell) and not re.search(CURRENCIES, cell)))
