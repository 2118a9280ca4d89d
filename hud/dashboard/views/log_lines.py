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
    number: int
    time: str
    marker: str
    """GitHub's own, like `error` or `group`."""
    html: SafeString


@dataclass
class LogSection:
    """A group, or the lines between two."""

    title: LogLine | None
    lines: list[LogLine] = field(default_factory=list)

    def contains_any(self, numbers: Iterable[int]) -> bool:
        return bool(self.lines) and any(self.lines[0].number <= number <= self.lines[-1].number for number in numbers)


def parse_line(number: int, text: str) -> LogLine:
    prefix = PREFIX.match(text)
    assert prefix, "every part of the pattern is optional"
    return LogLine(number, prefix[1] or "", prefix[2] or "", _coloured(text[prefix.end() :]))


def log_sections(lines: Iterable[LogLine]) -> list[LogSection]:
    found = [LogSection(None)]
    for line in lines:
        if line.marker == "group":
            found.append(LogSection(line))
        else:
            found[-1].lines.append(line)
        if line.marker == "endgroup":
            found.append(LogSection(None))
    return [section for section in found if section.title or section.lines]


def _coloured(text: str) -> SafeString:
    if "\x1b" not in text and "\r" not in text:
        return escape(CONTROLS.sub("", text))
    try:
        decoded = AnsiDecoder().decode_line(text.rstrip("\r"))
    except ValueError:
        return escape(CONTROLS.sub("", text))
    plain = decoded.plain
    done = 0
    parts = []
    for start, end, style in decoded.spans:
        classes = _classes(style)
        if classes:
            parts += [escape(plain[done:start]), f'<span class="{classes}">{escape(plain[start:end])}</span>']
            done = end
    return SafeString(CONTROLS.sub("", "".join([*parts, escape(plain[done:])])))


def _classes(style: Style | str) -> str:
    """Any colour becomes the nearest of the eight that the stylesheet keeps readable in both themes."""
    if isinstance(style, str):
        return ""
    number = style.color.downgrade(ColorSystem.STANDARD).number if style.color else None
    return " ".join(filter(None, ("" if number is None else f"ansi-{number % 8}", "strong" if style.bold else "")))
