"""Reads a stored usage log."""

from dataclasses import fields
from datetime import UTC, datetime

import orjson
import zstandard

from hud.ci.analysis.clues import UsageClue
from hud.ci.analysis.downsampling import MAX_BUCKETS, time_buckets
from hud.ci.models import Failure, Job, UsageLog
from ingest.records.usage import GpuUsage, Segment, Usage, UsageState


def read_usage(row: UsageLog) -> Usage:
    stored = orjson.loads(zstandard.decompress(row.packed_usage))
    return Usage(
        **{
            **{field.name: stored[field.name] for field in fields(Usage) if field.name in stored},
            "state": UsageState(stored["state"]),
            "gpus": [GpuUsage(**gpu) for gpu in stored["gpus"]],
            "segments": [Segment(**segment) for segment in stored["segments"]],
        }
    )


def job_stop_time(job: Job) -> float:
    """When the first step that did not pass ended, or else the job, in epoch seconds."""
    ended = (step.completed_at for step in job.steps if step.conclusion not in ("success", "skipped"))
    return (next(ended, None) or job.completed_at or job.created_at).timestamp()


def usage_clue_key(failure: Failure) -> str:
    return failure.test or failure.digest


def usage_clue_of(failure: Failure) -> UsageClue | None:
    """Costs no query if the failure's job was read with `usage__evidence`."""
    evidence = getattr(getattr(failure.job, "usage", None), "evidence", None)
    stored = evidence and evidence.clues.get(usage_clue_key(failure))
    return UsageClue(**stored) if stored else None


def downsample_usage(usage: Usage) -> tuple[list[datetime], dict[str, list[int | None]]]:
    """When each step starts, and the series by name."""
    if not usage.times:
        return [], {}
    steps = time_buckets(usage.times, MAX_BUCKETS)
    series = {"cpu": steps.peaks(usage.cpu), "memory": steps.peaks(usage.memory)}
    for number, gpu in enumerate(usage.gpus):
        series[f"gpu{number}_mean"] = steps.means(gpu.util)
        series[f"gpu{number}_peak"] = steps.peaks(gpu.util_peak)
        series[f"gpu{number}_vram"] = steps.peaks(gpu.vram)
    starts = (steps.start + index * steps.seconds for index in range(len(steps.records)))
    return [datetime.fromtimestamp(max(start, 0), UTC) for start in starts], series
