"""Numbers as a page shows them. An old audit may lack any of them, and a lack is a dash, never a zero."""

from typing import TypeGuard

ABSENT = "—"
SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def number(value: object, digits: int | None = None) -> str:
    if not is_number(value):
        return ABSENT
    if abs(value) >= 1e9 and not isinstance(value, int):
        return _with_minus(f"{value:.2e}")
    if digits is not None:
        return _with_minus(f"{value:,.{digits}f}")
    return _with_minus(f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}")


def count(value: int) -> str:
    """A power of ten on an axis."""
    return number(value) if value < 10**6 else "10" + str(len(str(value)) - 1).translate(SUPERSCRIPTS)


def percent(value: object, digits: int = 1) -> str:
    return number(100 * value, digits) + "%" if is_number(value) else ABSENT


def probability(value: object) -> str:
    """Three significant digits, so that a small p is never shown as zero."""
    return f"{value:.3g}" if is_number(value) else ABSENT


def share(part: object, whole: object) -> str:
    """A length along a bar, for an SVG attribute."""
    is_known = is_number(part) and is_number(whole) and whole > 0
    return f"{min(max(100 * part / whole, 0), 100):.2f}%" if is_known else "0%"  # type: ignore[operator]


def _with_minus(text: str) -> str:
    return "−" + text[1:] if text.startswith("-") else text
