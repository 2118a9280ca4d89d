"""The chart of where each day's GPU-hours went."""

from collections.abc import Mapping
from datetime import date

from hud.ui.charts import Figure, make_figure
from hud.usage.analysis.gpu_time import PURPOSES, GpuTime

STYLES = {
    "useful": ("--good", ""),
    "setup": ("--faint", ""),
    "flaky_reruns": ("--warn", "/"),
    "infra": ("--info", "x"),
    "cancelled": ("--trunk", "."),
}
"""Each purpose's colour and pattern. The pattern or the position in the bar means that colour never stands alone."""


def gpu_time_figure(days: Mapping[date, GpuTime]) -> Figure:
    """Draw a bar of GPU-hours for each day, stacked by purpose."""
    ordered = sorted(days)
    traces = [
        {
            "type": "bar",
            "name": PURPOSES[purpose].capitalize(),
            "x": [day.isoformat() for day in ordered],
            "y": [round(getattr(days[day], purpose) / 3600, 2) for day in ordered],
            "marker": {"color": colour, "pattern": {"shape": pattern, "fillmode": "overlay", "size": 5}},
        }
        for purpose, (colour, pattern) in STYLES.items()
    ]
    legend = {"orientation": "h", "traceorder": "normal", "y": -0.2}
    return make_figure(traces, "GPU-hours", height=250, barmode="stack", hovermode="x unified", legend=legend)
