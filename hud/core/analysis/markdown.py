"""Puts strangers' text into GitHub's Markdown, where it must not mention, link, refer to an issue or close a block.

Escaping is not enough, since GitHub finds mentions and references after it has rendered. It leaves only code alone.
"""

import re
import shlex

from hud.core.analysis.formatting import truncate

PLAIN_WORD = re.compile(r"(?!gh-\d)[a-z0-9]+(?:['-][a-z0-9]+|[.,]\d+)*%?", re.IGNORECASE)
PUNCTUATED = re.compile(r"(\(?)(.+?)([).,;:]*)")
INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069]")
ZERO_WIDTH_SPACE = "\u200b"
MAX_LINES = 8
MAX_COMMAND_LENGTH = 1000


def inline_code(text: str, longest: int = 200) -> str:
    text = truncate(" ".join(_cleaned(text).split()), longest) or "(empty)"
    ticks = _longer_than_any_in(text, 1)
    space = " " * ("`" in text)
    return f"{ticks}{space}{text}{space}{ticks}"


def escape_text(text: str, longest: int = 400) -> str:
    """Our sentences, which quote names. Any word that Markdown or GitHub might act on becomes code."""

    def word(text: str) -> str:
        found = PUNCTUATED.fullmatch(text)
        before, core, after = found.groups() if found else ("", text, "")
        return text if PLAIN_WORD.fullmatch(core) and core.isascii() else f"{before}{inline_code(core, longest)}{after}"

    return " ".join(map(word, truncate(_cleaned(text), longest).split()))


def code_block(text: str, language: str = "text", longest: int = 600) -> str:
    lines = truncate(_cleaned(text).strip(), longest).splitlines()
    lines[MAX_LINES:] = ["…"] * (len(lines) > MAX_LINES)
    # Other bots read a comment's source, and would obey a line of a log as the command of our account.
    text = "\n".join(re.sub(r"^\s*(?=@|/[\w-]+(?:\s|$))", rf"\g<0>{ZERO_WIDTH_SPACE}", line) for line in lines)
    fence = _longer_than_any_in(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def shell_block(command: str) -> str:
    """A command that a log suggests, quoted so that pasting it runs one program. Empty if it cannot be given whole."""
    try:
        quoted = shlex.join(shlex.split(command))
    except ValueError:
        return ""
    return code_block(quoted, "sh", MAX_COMMAND_LENGTH) if 0 < len(quoted) <= MAX_COMMAND_LENGTH else ""


def link(label: str, address: str) -> str:
    """`label` is Markdown already, and `address` is ours."""
    return f"[{label}]({address})"


def details_block(summary: str, parts: list[str]) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *parts, "</details>"])


def _cleaned(text: str) -> str:
    """With no HTML comment left, no marker can be forged, whether ours or another bot's."""
    return INVISIBLE.sub("", text).replace("<!--", f"<{ZERO_WIDTH_SPACE}!--")


def _longer_than_any_in(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
