"""What readers raise. Each message is one line that a user can act on."""


class UnreadableError(Exception):
    """The input cannot be read, and trying again will not help."""


class LimitError(UnreadableError):
    """The input is above one of `Limits`. The message names the input and the limit."""


def first_line(error: Exception) -> str:
    """Return the first line of an error's message, since a database's or a broker's can go on for a page."""
    return str(error).strip().partition("\n")[0]
