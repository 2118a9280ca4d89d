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
    """Unpack a stored usage log."""
    stored = orjson.loads(zstandard.decompress(row.packed_usage))
    values = {field.name: stored[field.name] for field in fields(Usage) if field.name in stored}
    values["state"] = UsageState(stored["state"])
    values["gpus"] = [GpuUsage(**gpu) for gpu in stored["gpus"]]
    values["segments"] = [Segment(**segment) for segment in stored["segments"]]
    return Usage(**values)


def job_stop_time(job: Job) -> float:
    """Return when the first step that did not pass ended, or else the job, in epoch seconds."""
    ended = (step.completed_at for step in job.steps if step.conclusion not in ("success", "skipped"))
    return (next(ended, None) or job.completed_at or job.created_at).timestamp()


def usage_clue_key(failure: Failure) -> str:
    """Return the key under which a failure's clue is stored."""
    return failure.test or failure.digest


def usage_clue_of(failure: Failure) -> UsageClue | None:
    """Return what the usage log suggests about the failure, if anything.

    It costs no query if the failure's job was read with `usage__evidence`.
    """
    usage_log = getattr(failure.job, "usage", None)
    evidence = getattr(usage_log, "evidence", None)
    stored = evidence and evidence.clues.get(usage_clue_key(failure))
    return UsageClue(**stored) if stored else None


def downsample_usage(usage: Usage) -> tuple[list[datetime], dict[str, list[int | None]]]:
    """Return the start of each time bucket, and the downsampled series by name."""
    if not usage.times:
        return [], {}
    buckets = time_buckets(usage.times, MAX_BUCKETS)
    series = {"cpu": buckets.peaks(usage.cpu), "memory": buckets.peaks(usage.memory)}
    for number, gpu in enumerate(usage.gpus):
        series[f"gpu{number}_mean"] = buckets.means(gpu.util)
        series[f"gpu{number}_peak"] = buckets.peaks(gpu.util_peak)
        series[f"gpu{number}_vram"] = buckets.peaks(gpu.vram)
    starts = (buckets.start + index * buckets.seconds for index in range(len(buckets.records)))
    return [datetime.fromtimestamp(max(start, 0), UTC) for start in starts], series
