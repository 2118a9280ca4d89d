"""Many tests that fail in one trunk job and pass in the next are one event, which no commit and no test explains."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from hud.core.analysis.formatting import short_sha
from hud.core.analysis.grouping import group_by
from hud.triage.analysis.incidents import IncidentDraft, IncidentKind, IncidentMember, Resolution, incident_title
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause


def burst_incidents(members: Iterable[IncidentMember], newest: datetime) -> Iterator[IncidentDraft]:
    """Draft an incident for each job with many of these failures, which are part of no regression.

    `newest` is the time of the repository's newest job.
    """
    lone = (member for member in members if member.cause == Cause.LONE and member.test and member.job.on_trunk)
    for job, burst in group_by(lone, lambda member: member.job).items():
        size = sum(member.size for member in burst)
        if size < THRESHOLDS.burst_tests:
            continue
        passes = [member.fixed_job for member in burst if member.fixed_job]
        resolution = Resolution(None, "Waiting for the next run.")
        if len(passes) == len(burst):
            last = max(passes, key=lambda passing: (passing.at, passing.id))
            resolution = Resolution(last.at, f"Passing again since {short_sha(last.sha)}.")
        yield IncidentDraft(
            burst,
            incident_title(f"{size:,} tests failed at once on {job.branch}", burst),
            f"All failed in one job, at {short_sha(job.sha)}. No commit is suspected.",
            resolution.or_resolved_by_silence(job.at, newest),
            kind=IncidentKind.INFRA,
        )
