"""Plotly figures as plain dicts. `static/charts.js` adds the theme's colours."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from html import escape
from typing import Any

from django.utils.dateparse import parse_datetime

Figure = dict[str, Any]
LEGEND = {"orientation": "h", "y": 1, "yanchor": "bottom"}
MAX_MOBILE_LABEL_LENGTH = 20
LONE_POINT_MARGIN = timedelta(hours=12)
GREY = "#8a93a0"
"""Readable in both themes."""


def escape_label(text: str) -> str:
    """Escape untrusted text for a label, in which Plotly would read tags and %{templates}."""
    return escape(text, quote=False).replace("%{", "%\u200b{")


def truncate_middle(name: str, longest: int) -> str:
    """Shorten a name to `longest` characters by cutting its middle, since names differ most at the ends."""
    head = longest // 3
    return name if len(name) <= longest else f"{name[:head]}…{name[head + 1 - longest :]}"


def tick_texts(names: Sequence[str], longest: int) -> dict[str, list[str]]:
    """Return an axis's labels in two lengths. `static/charts.js` takes the shorter ones on a narrow screen."""

    def labels(max_length: int) -> list[str]:
        return [f"{escape_label(truncate_middle(name, max_length))} " for name in names]

    return {"ticktext": labels(longest), "narrow_ticktext": labels(MAX_MOBILE_LABEL_LENGTH)}


def category_axis(names: Sequence[str], longest: int) -> dict[str, Any]:
    """Return an axis with a row for each name. Two that look alike when shortened still have a row each."""
    values = [escape_label(name) for name in names]
    order = {"type": "category", "autorange": "reversed", "categoryarray": values}
    return order | {"tickvals": values} | tick_texts(names, longest)


def time_text(moment: datetime) -> str:
    """Format a time for Plotly, to the minute."""
    # Twice as fast as strftime, and a chart has thousands.
    return moment.isoformat(" ", "minutes")[:16]


def vertical_line(x: object, colour: str = GREY, dash: str = "dot") -> dict[str, Any]:
    """Return a shape that marks `x` over the figure's whole height."""
    line = {"color": colour, "dash": dash, "width": 1}
    return {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line}


def make_figure(traces: Sequence[Mapping[str, Any]], y_title: str, *, height: int = 220, **layout: Any) -> Figure:
    """Build a figure with dates along x and a y axis from zero. `layout` adds to or overrides that."""
    y_axis = {"title": {"text": y_title}, "rangemode": "tozero", **layout.pop("yaxis", {})}
    x_axis = layout.pop("xaxis", None) or _date_axis(traces)
    return {"data": list(traces), "layout": {"height": height, "xaxis": x_axis, "yaxis": y_axis, **layout}}


def _date_axis(traces: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return an axis of dates. If all points share one time, it spans a day, where Plotly would show milliseconds."""
    times = (time for trace in traces for time in trace.get("x", ()))
    first = next(times, None)
    moment = parse_datetime(first) if isinstance(first, str) else None
    if not moment or any(time != first for time in times):
        return {"type": "date"}
    return {"type": "date", "range": [time_text(moment - LONE_POINT_MARGIN), time_text(moment + LONE_POINT_MARGIN)]}


def daily_bars(counts: Mapping[date, int], name: str) -> Figure:
    """Build a small figure with a bar for each day's count."""
    trace = {"type": "bar", "name": name, "x": [day.isoformat() for day in counts], "y": list(counts.values())}
    whole_numbers = {"dtick": 1} if max(counts.values(), default=0) < 5 else {}
    return make_figure([trace], name, height=170, showlegend=False, yaxis=whole_numbers)
