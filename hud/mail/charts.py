"""Daily bars as a PNG, since mail clients run no scripts and draw no SVG."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from PIL import Image, ImageDraw, ImageFont

# Twice the size that it is shown at, with letters that can still be read when a phone shrinks it further.
WIDTH = 1120
PLOT_HEIGHT = 200
LINE_HEIGHT = 44
FONT_SIZE = 30
TEXT = "#596270"
RULE = "#dde1e7"
EARLIER = "#f0f2f5"


@dataclass(frozen=True)
class BarSeries:
    """One colour of a stacked bar chart, with a value for each day."""

    label: str
    colour: str
    values: Sequence[float | None]
    """None leaves its day blank, where zero draws a line."""


def daily_bars_png(
    days: Sequence[date], stack: Sequence[BarSeries], label: Callable[[float], str], top: float | None = None
) -> bytes:
    """Draw a stacked bar for each day, and shade the first half of the days as the week before.

    `label` formats a value on the axis, and `top` is its highest value, by default a round number above the bars.
    """
    font = ImageFont.load_default(FONT_SIZE)
    top = top or _round_up(max(sum(series.values[index] or 0 for series in stack) for index in range(len(days))))
    ticks = [(share, label(top * share)) for share in (0, 0.5, 1)]
    left = max(font.getlength(text) for _, text in ticks) + 16
    bottom = LINE_HEIGHT + PLOT_HEIGHT
    legend = _legend([series for series in stack if any(series.values)] if len(stack) > 1 else [], font)
    legend_rows = max((row + 1 for _, _, row in legend), default=0)
    image = Image.new("RGB", (WIDTH, bottom + LINE_HEIGHT * (1 + legend_rows) + 4), "white")
    draw = ImageDraw.Draw(image)
    step = (WIDTH - left) / len(days)

    middle = left + step * len(days) / 2
    draw.rectangle((left, 0, middle, bottom), EARLIER)
    for x, text in ((left, "Previous week"), (middle, "This week")):
        draw.text((x + 10, LINE_HEIGHT / 2 - 2), text, TEXT, font, "lm")
    for share, text in ticks:
        y = bottom - share * PLOT_HEIGHT
        draw.line((left, y, WIDTH, y), RULE, 2)
        draw.text((left - 12, y), text, TEXT, font, "rm")
    for index, day in enumerate(days):
        x = left + index * step
        base = float(bottom)
        draw.text((x + step / 2, bottom + LINE_HEIGHT / 2), str(day.day), TEXT, font, "mm")
        if any(series.values[index] is not None for series in stack):
            draw.rectangle((x + step * 0.16, bottom - 2, x + step * 0.84, bottom + 1), TEXT)
        for series in stack:
            height = (series.values[index] or 0) / top * PLOT_HEIGHT
            if height:
                draw.rectangle((x + step * 0.16, base - height, x + step * 0.84, base), series.colour)
                base -= height
    for series, x, row in legend:
        y = bottom + LINE_HEIGHT * (row + 1.5)
        draw.rectangle((x, y - 11, x + 22, y + 11), series.colour)
        draw.text((x + 32, y), series.label, TEXT, font, "lm")

    file = io.BytesIO()
    image.quantize(64, Image.Quantize.MAXCOVERAGE).save(file, "PNG")
    return file.getvalue()


def _legend(
    stack: Sequence[BarSeries], font: ImageFont.FreeTypeFont | ImageFont.ImageFont
) -> list[tuple[BarSeries, float, int]]:
    """Lay the legend out in rows, and return each series with its x position and its row."""
    placed = []
    x = 0.0
    row = 0
    for series in stack:
        width = font.getlength(series.label) + 32
        if x + width > WIDTH:
            x = 0
            row += 1
        placed.append((series, x, row))
        x += width + 28
    return placed


def _round_up(value: float) -> float:
    """Round up to an even number that reads well, so that half of it is whole."""
    unit = 10 ** max(0, math.floor(math.log10(max(value, 1))))
    return float(next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= max(value, 2)))
