"""Puts untrusted text into GitHub's Markdown, where it must not mention, link, refer to an issue or close a block.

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
    """Return the text as inline code, on one line and cut to `longest` characters."""
    text = truncate(" ".join(_cleaned(text).split()), longest) or "(empty)"
    ticks = _backtick_fence(text, 1)
    space = " " if "`" in text else ""
    return f"{ticks}{space}{text}{space}{ticks}"


def escape_text(text: str, longest: int = 400) -> str:
    """Make a sentence of ours that quotes names safe: each word that GitHub might act on becomes code."""

    words = truncate(_cleaned(text), longest).split()
    return " ".join(_escape_word(word, longest) for word in words)


def _escape_word(word: str, max_length: int) -> str:
    """Return a plain word as it is, and any other as code, with its punctuation outside."""
    match = PUNCTUATED.fullmatch(word)
    before, core, after = match.groups() if match else ("", word, "")
    if PLAIN_WORD.fullmatch(core) and core.isascii():
        return word
    return f"{before}{inline_code(core, max_length)}{after}"


def code_block(text: str, language: str = "text", longest: int = 600) -> str:
    """Return the first lines of the text as a fenced code block."""
    lines = truncate(_cleaned(text).strip(), longest).splitlines()
    if len(lines) > MAX_LINES:
        lines = [*lines[:MAX_LINES], "…"]
    # Other bots read a comment's source, and would obey a line of a log as the command of our account.
    text = "\n".join(re.sub(r"^\s*(?=@|/[\w-]+(?:\s|$))", rf"\g<0>{ZERO_WIDTH_SPACE}", line) for line in lines)
    fence = _backtick_fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def shell_block(command: str) -> str:
    """Return a command from a log as a code block, or nothing if it cannot be given whole.

    It is quoted so that pasting it runs one program.
    """
    try:
        quoted = shlex.join(shlex.split(command))
    except ValueError:
        return ""
    return code_block(quoted, "sh", MAX_COMMAND_LENGTH) if 0 < len(quoted) <= MAX_COMMAND_LENGTH else ""


def link(label: str, address: str) -> str:
    """Return a Markdown link. Nothing is escaped: `label` is Markdown already, and `address` is a URL of ours."""
    return f"[{label}]({address})"


def details_block(summary: str, parts: list[str]) -> str:
    """Return a collapsed section, with the parts as its paragraphs."""
    return "\n\n".join([f"<details><summary>{summary}</summary>", *parts, "</details>"])


def _cleaned(text: str) -> str:
    """Remove invisible characters and break up HTML comments.

    With no HTML comment left, no marker can be forged, whether ours or another bot's.
    """
    return INVISIBLE.sub("", text).replace("<!--", f"<{ZERO_WIDTH_SPACE}!--")


def _backtick_fence(text: str, min_length: int) -> str:
    """Return a run of backticks that is longer than any in the text."""
    return "`" * max([min_length, *(len(run) + 1 for run in re.findall("`+", text))])
