"""Numbers in untrusted text, or that an operator's pattern captured."""

MAX_DIGITS = 9


def parse_small_int(text: str | None) -> int | None:
    """Return the number in `text`, or None unless it is digits alone and fits a 32-bit column."""
    return int(text) if text and len(text) <= MAX_DIGITS and text.isdecimal() else None
