"""Thins a usage log to a few hundred even steps. A step keeps its mean and its peak, and a hole stays a hole."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from hud.ci.analysis.gpu_use import covered_seconds, sampling_interval
from ingest.records.usage import Series

MAX_BUCKETS = 600


@dataclass(frozen=True)
class TimeBuckets:
    start: float
    seconds: float
    records: Sequence[range]
    """For each step, the indexes of the records that speak for it."""

    def means(self, series: Series) -> list[int | None]:
        return [round(sum(values) / len(values)) if values else None for values in self._values(series)]

    def peaks(self, series: Series) -> list[int | None]:
        return [round(max(values)) if values else None for values in self._values(series)]

    def _values(self, series: Series) -> list[list[float]]:
        return [[value for value in series[step.start : step.stop] if value is not None] for step in self.records]


def time_buckets(times: Sequence[float], most: int) -> TimeBuckets:
    """`times` is not empty."""
    covered = covered_seconds(times)
    middles = [time - seconds / 2 for time, seconds in zip(times, covered, strict=True)]
    usual = sampling_interval(times) or 1
    start = times[0] - usual
    span = times[-1] - times[0] + usual
    count = max(min(round(span / usual), most), 1)
    seconds = span / count
    places = [min(max(math.floor((middle - start) / seconds), 0), count - 1) for middle in middles]
    records = [range(0)] * count
    for index, place in enumerate(places):
        records[place] = range(records[place].start if records[place] else index, index + 1)
    # A record that came a little late can pass over a step, which is no hole.
    for index, (before, after) in enumerate(pairwise(places), 1):
        if after - before > 1 and covered[index] == times[index] - times[index - 1]:
            records[before + 1 : after] = [range(index, index + 1)] * (after - before - 1)
    return TimeBuckets(start, seconds, records)
