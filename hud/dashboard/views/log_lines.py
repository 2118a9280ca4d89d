"""Lines of a log as the viewer shows them: coloured, and folded into their groups."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.utils.html import escape
from django.utils.safestring import SafeString
from rich.ansi import AnsiDecoder
from rich.color import ColorSystem
from rich.style import Style

PREFIX = re.compile(r"\ufeff?(?:\d{4}-\d\d-\d\dT(\d\d:\d\d:\d\d)(?:\.\d{1,9})?Z ?)?(?:##\[([a-z-]{1,20})\])?")
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


@dataclass(frozen=True)
class LogLine:
    """One line of a log, ready to be shown."""

    number: int
    time: str
    marker: str
    """GitHub's own, like `error` or `group`."""
    html: SafeString


@dataclass
class LogSection:
    """A group of lines that can be folded, or the lines between two groups."""

    title: LogLine | None
    lines: list[LogLine] = field(default_factory=list)

    def contains_any(self, numbers: Iterable[int]) -> bool:
        """Return whether any of these line numbers is in the section."""
        return bool(self.lines) and any(self.lines[0].number <= number <= self.lines[-1].number for number in numbers)


def parse_line(number: int, text: str, phrase: str = "") -> LogLine:
    """Split the time and GitHub's marker off a raw line, and render the rest as HTML, with `phrase` highlighted."""
    prefix = PREFIX.match(text)
    assert prefix, "every part of the pattern is optional"
    time, marker = prefix.groups(default="")
    return LogLine(number, time, marker, _coloured(text[prefix.end() :], phrase))


def log_sections(lines: Iterable[LogLine]) -> list[LogSection]:
    """Split the lines into sections at GitHub's `group` and `endgroup` markers."""
    sections = [LogSection(None)]
    for line in lines:
        if line.marker == "group":
            sections.append(LogSection(line))
        else:
            sections[-1].lines.append(line)
        if line.marker == "endgroup":
            sections.append(LogSection(None))
    return [section for section in sections if section.title or section.lines]


def _coloured(text: str, phrase: str) -> SafeString:
    """Escape the text, turn its ANSI colours into spans, and drop other control characters."""
    if "\x1b" not in text and "\r" not in text:
        return _highlighted(text, phrase)
    try:
        decoded = AnsiDecoder().decode_line(text.rstrip("\r"))
    except ValueError:
        return _highlighted(text, phrase)
    plain = decoded.plain
    done = 0
    parts = []
    for start, end, style in decoded.spans:
        classes = _classes(style)
        if classes:
            coloured = _highlighted(plain[start:end], phrase)
            parts += [_highlighted(plain[done:start], phrase), f'<span class="{classes}">{coloured}</span>']
            done = end
    return SafeString("".join([*parts, _highlighted(plain[done:], phrase)]))


def _highlighted(text: str, phrase: str) -> SafeString:
    """Escape the text without its control characters, and mark the phrase in it, ignoring ASCII case as Find does."""
    text = CONTROLS.sub("", text)
    if not phrase:
        return escape(text)
    parts = map(escape, re.split(f"({re.escape(phrase)})", text, flags=re.IGNORECASE | re.ASCII))
    return SafeString("".join(f"<mark>{part}</mark>" if index % 2 else part for index, part in enumerate(parts)))


def _classes(style: Style | str) -> str:
    """Return the CSS classes of an ANSI style.

    Any colour becomes the nearest of the eight that the stylesheet keeps readable in both themes.
    """
    if isinstance(style, str):
        return ""
    number = style.color.downgrade(ColorSystem.STANDARD).number if style.color else None
    classes = [] if number is None else [f"ansi-{number % 8}"]
    if style.bold:
        classes.append("strong")
    return " ".join(classes)
