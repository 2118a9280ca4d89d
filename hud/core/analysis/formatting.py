"""Formats numbers and names for pages, comments and email."""

from collections.abc import Collection
from datetime import datetime

MIN_HOURS_AS_DAYS = 48


def duration_text(seconds: float) -> str:
    """Format seconds as `42 s`, `17 min`, `2 h 05 min` or `3 d 04 h`."""
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= MIN_HOURS_AS_DAYS:
        days, hours = divmod(round(seconds / 3600), 24)
        return f"{days} d {hours:02} h"
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"


def percent_text(share: float) -> str:
    """Format a share of 1 as a percentage, with one decimal near 0% and 100%.

    Only a whole is called 100%, and only nothing 0%.
    """
    if 0 < share < 0.0005:
        return "under 0.1%"
    if 0 < share < 0.1 or 0.99 < share < 1:
        return f"{min(share, 0.999):.1%}"
    return f"{share:.0%}"


def truncate(text: str, longest: int) -> str:
    """Cut the text to `longest` characters, ending it with an ellipsis if it was longer."""
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def short_sha(sha: str) -> str:
    """Abbreviate a commit's SHA as GitHub does."""
    return sha[:7]


def count_text(count: int, noun: str) -> str:
    """Format a count with its noun: `1 job`, `1,200 jobs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def on_gpu_text(gpu: str | None) -> str:
    """Return words such as ` on MI200` to end a sentence with, or nothing if there is no GPU family."""
    return f" on {gpu.upper()}" if gpu else ""


def dates_text(times: Collection[datetime]) -> str:
    """Format the days from the first of some times to the last as a range, naming a shared month once."""
    first, last = min(times), max(times)
    end = f"{last.day} {last:%b}"
    if first.date() == last.date():
        return end
    if (first.year, first.month) == (last.year, last.month):
        return f"{first.day}\N{EN DASH}{end}"
    return f"{first.day} {first:%b} \N{EN DASH} {end}"
