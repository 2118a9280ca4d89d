"""Numbers in text that a stranger wrote, or that an operator's pattern captured."""

MAX_DIGITS = 9


def small_number(text: str | None) -> int | None:
    """None unless it is digits alone, and few enough for a column of 32 bits."""
    return int(text) if text and len(text) <= MAX_DIGITS and text.isdecimal() else None
