"""Makes untrusted text safe to print."""

import sys


def escape_controls(line: str) -> str:
    """Escape whatever a terminal would act on or cannot show, since test names are untrusted."""
    printable = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
    encoding = sys.stdout.encoding or "utf-8"
    return printable.encode(encoding, "backslashreplace").decode(encoding)
