"""The trend of AGREE%."""

from collections.abc import Sequence

from hud.parity.models import ParityComparison
from hud.ui.charts import LEGEND, Figure, escape_label, make_figure


def trend_chart(comparisons: Sequence[ParityComparison]) -> Figure:
    """Draw a line for each config. Pooled figures would jump as configs come and go."""
    traces = []
    for config in sorted({config for comparison in comparisons for config in comparison.counts}):
        points = [comparison for comparison in comparisons if config in comparison.counts]
        traces.append(
            {
                "type": "scatter",
                "mode": "lines+markers",
                "name": escape_label(config),
                "x": [point.day.isoformat() for point in points],
                "y": [point.counts[config].agree_percent for point in points],
                "text": [point.sha[:7] for point in points],
                "hovertemplate": "%{y:.2f}% on %{text}",
            }
        )
    return make_figure(traces, "AGREE%", height=200, yaxis={"rangemode": "normal"}, showlegend=True, legend=LEGEND)
