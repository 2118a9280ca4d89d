"""Finds clues to a failure in a usage log: a flat line before a timeout, or full VRAM before a crash."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from hud.ci.analysis.clues import UsageClue
from hud.ci.analysis.gpu_use import IDLE_BELOW_PERCENT, covered_seconds, peak_value, sampling_interval
from hud.core.analysis.formatting import duration_text
from ingest.records.failures import FailureKind
from ingest.records.usage import GpuUsage, Series, Usage

FLAT_SECONDS = 600
FLAT_RANGE_PERCENT = 5.0
"""Points between the lowest and the highest reading of a flat line."""
FULL_VRAM_PERCENT = 95.0
NEAR_SECONDS = 120
"""How long before the failure a clue may end."""
TIMEOUT_KINDS = (FailureKind.TIMEOUT, FailureKind.SLOW_STEP)
CRASH_KINDS = (FailureKind.CRASH, FailureKind.GPU_FAULT, FailureKind.OUT_OF_MEMORY)
# A test that hangs or crashes is still of the kind `test`.
TIMEOUT_WORDS = re.compile(r"timed? ?out|KeyboardInterrupt", re.IGNORECASE)
HANG_WORDS = re.compile(r"\bhang\b|\bhung\b", re.IGNORECASE)
CRASH_WORDS = re.compile(
    r"out.?of.?(memory|resources)|\bSIG[A-Z]{3,4}\b|segmentation fault|core dumped|memory access fault|fatal python"
    r"|alloc_failed",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Symptom:
    """How a failure showed itself, which decides what clue to look for."""

    stall: str | None
    """`timeout` or `hang`."""
    is_crash: bool

    @classmethod
    def of(cls, kind: str, words: str) -> Self:
        """Read the symptom from a failure's kind and its error text."""
        stall = None
        if kind in TIMEOUT_KINDS or TIMEOUT_WORDS.search(words):
            stall = "timeout"
        elif HANG_WORDS.search(words):
            stall = "hang"
        return cls(stall, is_crash=kind in CRASH_KINDS or bool(CRASH_WORDS.search(words)))


def failure_interval(usage: Usage, test: str | None, job_stopped: float) -> tuple[float, float]:
    """Return when a failure happened: the last run of its test file, or else the time when the job stopped."""
    file = (test or "").partition("::")[0]
    runs = [segment for segment in usage.segments if segment.file == file]
    return (runs[-1].start, runs[-1].end) if runs else (job_stopped, job_stopped)


def find_usage_clue(
    usage: Usage, gpus: Mapping[int, GpuUsage], symptom: Symptom, stretch: tuple[float, float]
) -> UsageClue | None:
    """Look for full VRAM before a crash, or a flat line before a stall. `stretch` is the failure's interval."""
    if not usage.times:
        return None
    start, end = stretch
    if start == end:
        start -= NEAR_SECONDS
    if symptom.is_crash:
        clue = _full_vram(usage, gpus, start, end)
        if clue:
            return clue
    return _flat_line(usage, gpus, start, end, symptom.stall) if symptom.stall else None


def _full_vram(usage: Usage, gpus: Mapping[int, GpuUsage], start: float, end: float) -> UsageClue | None:
    """Describe the last period of full VRAM on any GPU between `start` and `end`, if there is one."""
    seconds = covered_seconds(usage.times)
    end = end + sampling_interval(usage.times)
    near = [index for index, time in enumerate(usage.times) if start <= time <= end]
    readings = [(index, gpu.vram[index] or 0, number) for number, gpu in gpus.items() for index in near]
    full = [(index, percent, number) for index, percent, number in readings if percent >= FULL_VRAM_PERCENT]
    if not full:
        return None
    last, _, number = max(full)
    first = last
    vram = gpus[number].vram
    while first and (vram[first - 1] or 0) >= FULL_VRAM_PERCENT:
        first -= 1
    peak = peak_value(vram[first : last + 1])
    length = duration_text(sum(seconds[first : last + 1]))
    text = (
        f"GPU {number}'s memory was full before the crash: "
        f"{FULL_VRAM_PERCENT:.0f}% or more for {length}, up to {peak:.0f}%."
    )
    return UsageClue("full_vram", text, usage.times[first] - seconds[first], usage.times[last])


def _flat_line(usage: Usage, gpus: Mapping[int, GpuUsage], start: float, end: float, stall: str) -> UsageClue | None:
    """Describe the last long period of unchanging activity that reaches into `start` to `end`, if there is one."""
    measured = [gpu for gpu in gpus.values() if peak_value(gpu.util) is not None]
    # The CPU is the whole machine's, which other jobs may share, so it only stands in for missing GPUs.
    lines = [(gpu.util, gpu.util_peak) for gpu in measured] or [(usage.cpu, usage.cpu)]
    times = usage.times
    seconds = covered_seconds(usage.times)
    count = sum(time <= end for time in times)
    for first, last in _level_runs(lines, count):
        if times[last] < start:
            break
        length = sum(seconds[first : last + 1])
        if length >= FLAT_SECONDS:
            levels = [peak_value(means[first : last + 1]) or 0 for means, _ in lines]
            subject = {0: "The CPU", 1: "The GPU"}.get(len(measured), "Every GPU")
            level = "was idle" if max(levels) < IDLE_BELOW_PERCENT else _flat_at(levels)
            text = f"{subject} {level} for {duration_text(length)} before the {stall}."
            return UsageClue("flat_line", text, times[first] - seconds[first], times[last])
    return None


def _level_runs(lines: Sequence[tuple[Series, Series]], count: int) -> Iterator[tuple[int, int]]:
    """Yield the first and last index of each period in which every line stays level, the latest first.

    A line is a series of means with its series of peaks. Only their first `count` readings are used.
    """
    last = count - 1
    while last >= 0:
        first = 0
        for means, peaks in lines:
            low = float("inf")
            high = 0.0
            for index in range(last, first - 1, -1):
                mean = means[index]
                if mean is not None:
                    low = min(low, mean)
                    high = max(high, peaks[index] or mean)
                if mean is None or high - low > FLAT_RANGE_PERCENT:
                    first = index + 1
                    break
        if first <= last:
            yield first, last
        last = min(first, last) - 1


def _flat_at(levels: Sequence[float]) -> str:
    """Put the levels of flat lines into words: "stayed flat at 100%"."""
    *others, last = dict.fromkeys(f"{level:.0f}%" for level in levels)
    return f"stayed flat, at {', '.join(others)} or {last}," if others else f"stayed flat at {last}"
