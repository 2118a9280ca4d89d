"""Times, numbers and words."""

import html
import math
import re
from datetime import datetime

from django import template
from django.utils import timezone
from django.utils.safestring import SafeString

from hud.ci.queries.selections import Selection
from hud.core.analysis.formatting import count_text, duration_text, percent_text
from hud.ui.views.glossary import explain_terms

register = template.Library()
register.filter("counted", count_text)
register.filter("terms", explain_terms)

DAY = 86400
MAX_RELATIVE_SECONDS = 100 * DAY
SPANS = (
    (2 * DAY, DAY, "d"),
    (2 * 3600, 3600, "h"),
    (60, 60, "min"),
)
"""From how many seconds on each unit is used, its length and its name."""
MAX_UNBROKEN = 36
"""The longest word that fits a phone."""
AFTER_SEPARATOR = re.compile(r"(?<=::)|(?<=/)")
UP_TO_PUNCTUATION = re.compile(r".{1,24}?(?:[_.,-]|$)|.{24}", re.DOTALL)
NOTHING = SafeString('<span class="faint">\N{EN DASH}</span>')


@register.filter
def when(moment: datetime | None) -> str:
    """Show a time relative to now, or a distant one as its date, with the exact time as the tooltip."""
    if not moment:
        return NOTHING
    seconds = (timezone.now() - moment).total_seconds()
    text = _relative_time(seconds) if abs(seconds) < MAX_RELATIVE_SECONDS else f"{moment.day} {moment:%b %Y}"
    exact = f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    return SafeString(f'<time datetime="{moment.isoformat()}" title="{exact}">{text}</time>')


def _relative_time(seconds_ago: float) -> str:
    """Word a time as `3 h ago`, `just now` or `in 5 min`."""
    seconds = abs(seconds_ago)
    for min_seconds, unit_seconds, unit in SPANS:
        if seconds >= min_seconds:
            span = f"{seconds // unit_seconds:.0f} {unit}"
            return f"{span} ago" if seconds_ago > 0 else f"in {span}"
    return "just now" if seconds_ago >= 0 else "in a moment"


@register.filter
def period(selection: Selection) -> str:
    """Word a selection's period: `14 days`, or `the 14 days to 3 Aug 2026` if the reader chose its end."""
    length = count_text(selection.days, "day")
    return f"the {length} to {selection.last.day} {selection.last:%b %Y}" if selection.pinned else length


@register.filter
def duration(seconds: float | None) -> str:
    """Format seconds, with two significant digits below ten, or show a dash for none."""
    if not isinstance(seconds, int | float) or math.isnan(seconds):
        return NOTHING
    return f"{seconds:.2g} s" if 0 < seconds < 10 else duration_text(seconds)


@register.filter
def percent(share: float | None) -> str:
    """Format a share of 1 as a percentage, or show a dash for none."""
    return percent_text(share) if isinstance(share, int | float) else NOTHING


@register.filter
def number(value: float | None, places: int = 0) -> str:
    """Format a number with thousands separators, or show a dash for none."""
    return f"{value:,.{places}f}" if isinstance(value, int | float) else NOTHING


@register.simple_tag
def nothing() -> str:
    """Show a dash for what was not measured, which must not look like zero."""
    return NOTHING


@register.filter
def words(name: str) -> str:
    """Turn an identifier such as `gpu_hang` into words."""
    return name.replace("_", " ").replace("gpu", "GPU")


@register.filter
def wrap_long_names(text: str, max_unbroken: int = MAX_UNBROKEN) -> SafeString:
    """Let a long word wrap after `/` and `::`. Only a part that is still too long also wraps after `_` and the like."""
    words = []
    for word in text.split(" "):
        pieces: list[str] = []
        for part in AFTER_SEPARATOR.split(word) if len(word) > max_unbroken else [word]:
            pieces += UP_TO_PUNCTUATION.findall(part) if len(part) > max_unbroken else [part]
        words.append("<wbr>".join(map(html.escape, pieces)))
    return SafeString(" ".join(words))
