"""Downsamples a usage log to a few hundred equal buckets. Each keeps its mean and its peak, and a gap stays a gap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from hud.ci.analysis.gpu_use import covered_seconds, sampling_interval
from ingest.records.usage import Series

MAX_BUCKETS = 600


@dataclass(frozen=True)
class TimeBuckets:
    """Consecutive periods of `seconds` each, from `start`, with the records that fall in each."""

    start: float
    seconds: float
    records: Sequence[range]
    """For each bucket, the indexes of the records that cover it."""

    def means(self, series: Series) -> list[int | None]:
        """Return the series' mean in each bucket, or None where it has no value."""
        return [round(sum(values) / len(values)) if values else None for values in self._values(series)]

    def peaks(self, series: Series) -> list[int | None]:
        """Return the series' maximum in each bucket, or None where it has no value."""
        return [round(max(values)) if values else None for values in self._values(series)]

    def _values(self, series: Series) -> list[list[float]]:
        return [[value for value in series[bucket.start : bucket.stop] if value is not None] for bucket in self.records]


def time_buckets(times: Sequence[float], most: int) -> TimeBuckets:
    """Divide the records at these times, of which there must be some, into at most `most` buckets."""
    covered = covered_seconds(times)
    middles = [time - seconds / 2 for time, seconds in zip(times, covered, strict=True)]
    usual = sampling_interval(times) or 1
    start = times[0] - usual
    span = times[-1] - times[0] + usual
    count = max(min(round(span / usual), most), 1)
    seconds = span / count
    bucket_numbers = [min(max(math.floor((middle - start) / seconds), 0), count - 1) for middle in middles]
    records = [range(0)] * count
    for index, bucket in enumerate(bucket_numbers):
        records[bucket] = range(records[bucket].start if records[bucket] else index, index + 1)
    # A record that came a little late can pass over a bucket, which is no gap.
    for index, (before, after) in enumerate(pairwise(bucket_numbers), 1):
        if after - before > 1 and covered[index] == times[index] - times[index - 1]:
            records[before + 1 : after] = [range(index, index + 1)] * (after - before - 1)
    return TimeBuckets(start, seconds, records)
