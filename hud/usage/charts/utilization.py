"""The chart of a job's use of each GPU, the CPU and memory over time, under its test files and failures."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from hud.ci.analysis.clues import UsageClue
from hud.ci.analysis.downsampling import MAX_BUCKETS, TimeBuckets, time_buckets
from hud.ci.analysis.gpu_use import peak_value, sampling_interval
from hud.ui.charts import Figure, escape_label
from ingest.records.usage import Segment, Series, Usage

MAX_POINTS = 18_000
MAX_SEGMENTS = 600
MAX_TRACKS = 4
MAX_LABEL_LENGTH = 90
TRACK_PIXELS = 28
ROW_PIXELS = 84
GAP_PIXELS = 12
FRAME_PIXELS = 70
Trace = dict[str, Any]


@dataclass(frozen=True)
class FailureMark:
    """A failure to mark on the chart. `at` is a Unix time."""

    name: str
    at: float
    file: str
    clue: UsageClue | None


def utilization_figure(usage: Usage, failures: Sequence[FailureMark] = ()) -> Figure:
    """Draw a row for each GPU and one for the machine, with the test files and failures on top."""
    buckets = time_buckets(usage.times, min(MAX_BUCKETS, MAX_POINTS // (3 * len(usage.gpus) + 2)))
    rows: list[tuple[str, list[Trace]]] = [
        (
            f"GPU {number}",
            [
                *_area("GPU activity", buckets.means(gpu.util), "--link"),
                *_line("GPU peak", buckets.peaks(gpu.util_peak), "--link", width=0.6),
                *_line("VRAM", buckets.peaks(gpu.vram), "--warn", dash="dash"),
            ],
        )
        for number, gpu in enumerate(usage.gpus)
    ]
    machine = [
        *_line("CPU", buckets.peaks(usage.cpu), "--good"),
        *_line("Memory", buckets.peaks(usage.memory), "--trunk", dash="dot"),
    ]
    if machine:
        rows.append(("Machine", machine))
    traces, axes = _stack_rows(rows, buckets)
    pixels = [ROW_PIXELS] * len(rows)
    if usage.segments or failures:
        bars, tracks = _file_bars(usage, {failure.file for failure in failures})
        on_top = {"yaxis": f"y{len(rows) + 1}"}
        traces += [trace | on_top for trace in (*bars, *_failure_crosses(failures))]
        axes.append({"visible": False, "range": [-1.7 if failures else -0.5, tracks - 0.5], "fixedrange": True})
        pixels.append(TRACK_PIXELS * (tracks + bool(failures)))
    return {"data": traces, "layout": _layout(axes, pixels, len(rows)) | {"shapes": _failure_shapes(failures)}}


def _timestamp_text(epoch: float) -> str:
    return f"{datetime.fromtimestamp(max(epoch, 0), UTC):%Y-%m-%d %H:%M:%S}"


def _area(name: str, values: Series, colour: str) -> list[Trace]:
    """Return a filled trace, or none for a series that was not measured.

    It is made of bars, since Plotly fills the area under a line across its gaps.
    """
    marker = {"color": colour, "line": {"width": 0}}
    trace = {"name": name, "y": values, "type": "bar", "opacity": 0.45, "marker": marker}
    return [] if peak_value(values) is None else [trace]


def _line(name: str, values: Series, colour: str, width: float = 1.4, dash: str = "solid") -> list[Trace]:
    """Return a line trace, or none for a series that was not measured."""
    style = {"color": colour, "width": width, "dash": dash, "shape": "hvh"}
    mode = "lines" if len(values) > 1 else "markers"
    return [] if peak_value(values) is None else [{"name": name, "y": values, "mode": mode, "line": style}]


def _stack_rows(
    rows: Sequence[tuple[str, list[Trace]]], buckets: TimeBuckets
) -> tuple[list[Trace], list[dict[str, Any]]]:
    """Give each row of traces its own y axis, and return all the traces and the axes.

    Even buckets need no list of times, which would be most of the figure's size.
    """
    times = {"x0": _timestamp_text(buckets.start + buckets.seconds / 2), "dx": buckets.seconds * 1000}
    traces: list[Trace] = []
    axes = []
    in_legend = set()
    for number, (title, lines) in enumerate(rows, 1):
        for line in lines:
            legend = {"legendgroup": line["name"], "showlegend": line["name"] not in in_legend}
            traces.append(line | times | legend | {"yaxis": f"y{number}", "hovertemplate": "%{y}"})
            in_legend.add(line["name"])
        top = max([100, *(peak_value(line["y"]) or 0 for line in lines)])
        axes.append(
            {
                "title": {"text": title if lines else f"{title}<br>no data"},
                "range": [0, top * 1.04],
                "tickvals": [0, 50, 100] if lines else [],
                "ticksuffix": "%",
                "fixedrange": True,
                "gridcolor": "--rule",
                "zerolinecolor": "--rule",
                "automargin": True,
            }
        )
    return traces, axes


def _file_bars(usage: Usage, failed: Collection[str]) -> tuple[list[Trace], int]:
    """Return the traces of the test files' bars, and the number of tracks that they take.

    Files that ran side by side get a track each. Of too many, the failed and the longest are shown.
    """

    def importance(segment: Segment) -> tuple[bool, float]:
        return segment.file in failed, segment.end - segment.start

    shown = sorted(sorted(usage.segments, key=importance)[-MAX_SEGMENTS:], key=lambda segment: segment.start)
    free_at: list[float] = []
    on_tracks = []
    for segment in shown:
        track = next((index for index, end in enumerate(free_at) if end <= segment.start), len(free_at)) % MAX_TRACKS
        free_at[track : track + 1] = [segment.end]
        on_tracks.append((segment, track))
    lead = sampling_interval(usage.times) or 1
    bars = []
    for name, colour, is_failed in (("Test file", "--faint", False), ("File with a failure", "--bad", True)):
        files = [(segment, track) for segment, track in on_tracks if (segment.file in failed) == is_failed]
        if not files:
            continue
        bars.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": name,
                "base": [_timestamp_text(segment.start - lead) for segment, _ in files],
                "x": [round(1000 * (segment.end - segment.start + lead)) for segment, _ in files],
                "y": [track for _, track in files],
                "width": 0.85,
                "text": [escape_label(segment.name[-MAX_LABEL_LENGTH:]) for segment, _ in files],
                "textposition": "inside",
                "insidetextanchor": "start",
                "textangle": 0,
                "textfont": {"size": 11, "color": "--on-solid" if is_failed else "--text"},
                "hoverinfo": "text",
                "marker": {"color": colour, "line": {"color": "--page", "width": 1}},
            }
        )
    return bars, max(len(free_at), 1)


def _failure_crosses(failures: Sequence[FailureMark]) -> list[Trace]:
    trace = {
        "name": "Failure",
        "mode": "markers",
        "x": [_timestamp_text(failure.at) for failure in failures],
        "y": [-1.1] * len(failures),
        "hovertext": [escape_label(failure.name[:MAX_LABEL_LENGTH]) for failure in failures],
        "hoverinfo": "text",
        "cliponaxis": False,
        "marker": {"symbol": "x", "size": 10, "color": "--bad"},
    }
    return [trace] if failures else []


def _failure_shapes(failures: Sequence[FailureMark]) -> list[dict[str, Any]]:
    """Return a shaded band for each clue, and a dotted line at each failure."""

    def across(start: float, end: float, **style: Any) -> dict[str, Any]:
        return {
            "x0": _timestamp_text(start),
            "x1": _timestamp_text(end),
            "yref": "paper",
            "y0": 0,
            "y1": 1,
            "layer": "below",
            **style,
        }

    intervals = sorted({(failure.clue.start, failure.clue.end) for failure in failures if failure.clue})
    dotted = {"color": "--bad", "width": 1, "dash": "dot"}
    return [
        *(across(*interval, type="rect", fillcolor="--bad-fill", line={"width": 0}) for interval in intervals),
        *(across(at, at, type="line", line=dotted) for at in sorted({failure.at for failure in failures})),
    ]


def _layout(axes: Sequence[dict[str, Any]], pixels: Sequence[int], rows: int) -> dict[str, Any]:
    """Lay out the y axes one above another, each with its height in `pixels`.

    The axis after the `rows` of lines is that of the files, and goes on top.
    """
    height = sum(pixels) + GAP_PIXELS * (len(pixels) - 1)
    layout: dict[str, Any] = {}
    top = height
    for index in (*range(rows, len(axes)), *range(rows)):
        domain = [(top - pixels[index]) / height, top / height]
        layout[f"yaxis{index + 1 if index else ''}"] = axes[index] | {"domain": domain}
        top -= pixels[index] + GAP_PIXELS
    return layout | {
        "height": height + FRAME_PIXELS,
        "xaxis": {"type": "date", "anchor": f"y{rows}"},
        "hovermode": "x unified",
        "barmode": "overlay",
        "bargap": 0,
        # A file's name is left out where it does not fit.
        "uniformtext": {"mode": "hide", "minsize": 10},
        "showlegend": True,
        "legend": {"orientation": "h", "traceorder": "normal", "yanchor": "top", "y": -36 / height},
    }
