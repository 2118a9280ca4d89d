"""Plotly figures as plain dicts. `static/charts.js` adds the theme's colours."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from html import escape
from typing import Any

Figure = dict[str, Any]
LEGEND = {"orientation": "h", "y": 1, "yanchor": "bottom"}
MAX_MOBILE_LABEL_LENGTH = 20
GREY = "#8a93a0"
"""Readable in both themes."""


def escape_label(text: str) -> str:
    """Plotly reads tags and %{templates} in its labels, and names come from strangers."""
    return escape(text, quote=False).replace("%{", "%\u200b{")


def truncate_middle(name: str, longest: int) -> str:
    """Cut in the middle, since names differ most at their two ends."""
    head = longest // 3
    return name if len(name) <= longest else f"{name[:head]}…{name[head + 1 - longest :]}"


def tick_texts(names: Sequence[str], longest: int) -> dict[str, list[str]]:
    """`static/charts.js` takes the narrow ones where the usual ones would leave no room for the marks."""
    lengths = {"ticktext": longest, "narrow_ticktext": MAX_MOBILE_LABEL_LENGTH}
    return {key: [f"{escape_label(truncate_middle(name, most))} " for name in names] for key, most in lengths.items()}


def category_axis(names: Sequence[str], longest: int) -> dict[str, Any]:
    """An axis whose values are the names' labels. Two that look alike when shortened still have a line each."""
    values = [escape_label(name) for name in names]
    order = {"type": "category", "autorange": "reversed", "categoryarray": values}
    return order | {"tickvals": values} | tick_texts(names, longest)


def time_text(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}"


def vertical_line(x: object, colour: str = GREY, dash: str = "dot") -> dict[str, Any]:
    line = {"color": colour, "dash": dash, "width": 1}
    return {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line}


def make_figure(traces: Sequence[Mapping[str, Any]], y_title: str, *, height: int = 220, **layout: Any) -> Figure:
    y_axis = {"title": {"text": y_title}, "rangemode": "tozero", **layout.pop("yaxis", {})}
    return {"data": list(traces), "layout": {"height": height, "xaxis": {"type": "date"}, "yaxis": y_axis, **layout}}


def daily_bars(counts: Mapping[date, int], name: str) -> Figure:
    trace = {"type": "bar", "name": name, "x": [day.isoformat() for day in counts], "y": list(counts.values())}
    whole_numbers = {"dtick": 1} if max(counts.values(), default=0) < 5 else {}
    return make_figure([trace], name, height=170, showlegend=False, yaxis=whole_numbers)
