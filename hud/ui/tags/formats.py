"""Times, numbers and words."""

import math
from datetime import datetime

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from hud.core.analysis.formatting import count_text, duration_text, percent_text

register = template.Library()
register.filter("counted", count_text)

DAY = 86400
SPANS = (
    (730 * DAY, 365 * DAY, "y"),
    (100 * DAY, 30 * DAY, "mo"),
    (2 * DAY, DAY, "d"),
    (2 * 3600, 3600, "h"),
    (60, 60, "min"),
)
"""From how many seconds on each unit is used, its length and its name."""
NOTHING = SafeString('<span class="faint">\N{EN DASH}</span>')


@register.filter
def when(moment: datetime | None) -> str:
    if not moment:
        return NOTHING
    seconds = (timezone.now() - moment).total_seconds()
    span = next((f"{abs(seconds) // size:.0f} {unit}" for least, size, unit in SPANS if abs(seconds) >= least), "")
    text = "just now" if not span and seconds >= 0 else f"{span} ago" if seconds > 0 else f"in {span or 'a moment'}"
    exact = f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, text)


@register.filter
def duration(seconds: float | None) -> str:
    if not isinstance(seconds, int | float) or math.isnan(seconds):
        return NOTHING
    return f"{seconds:.2g} s" if 0 < seconds < 10 else duration_text(seconds)


@register.filter
def percent(share: float | None) -> str:
    return percent_text(share) if isinstance(share, int | float) else NOTHING


@register.filter
def number(value: float | None, places: int = 0) -> str:
    return f"{value:,.{places}f}" if isinstance(value, int | float) else NOTHING


@register.simple_tag
def nothing() -> str:
    """For what was not measured, which must not look like zero."""
    return NOTHING


@register.filter
def words(name: str) -> str:
    return name.replace("_", " ").replace("gpu", "GPU")
