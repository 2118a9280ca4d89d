"""How often a waived job fails on trunk and on pull requests. A green trunk points at the pull requests."""

from collections.abc import Iterable

from django.db.models import Count, Q

from hud.ci.queries.selections import Selection
from hud.triage.analysis.waivers import matches_lane
from hud.triage.models import Waiver
from hud.triage.queries.track_record import RateCount
from hud.triage.queries.waivers import lane_names
from ingest.records.ci import Origin


def waived_failure_rates(selection: Selection, waivers: Iterable[Waiver]) -> dict[int, list[RateCount]]:
    """Return, by the id of each waiver of a job, how often that job failed on trunk and on pull requests."""
    jobs = selection.unfiltered.jobs().passed_or_failed()
    lanes = lane_names(selection.repository)
    waivers = [waiver for waiver in waivers if waiver.job_name]
    covered = [key for key, lane in lanes.items() if any(matches_lane(waiver.job_name, lane) for waiver in waivers)]
    counts = list(
        jobs.filter(lane__in=covered)
        .values_list("lane_id", "origin")
        .annotate(failed_jobs=Count("id", filter=Q(failed=True)), jobs=Count("id"))
    )

    def tally(waiver: Waiver, origin: Origin, name: str) -> RateCount:
        failed = 0
        total = 0
        for lane_id, job_origin, failed_jobs, job_count in counts:
            if job_origin == origin and matches_lane(waiver.job_name, lanes[lane_id]):
                failed += failed_jobs
                total += job_count
        return RateCount(name, failed, total)

    return {
        waiver.pk: [tally(waiver, Origin.TRUNK, "on trunk"), tally(waiver, Origin.PULL, "on pull requests")]
        for waiver in waivers
    }
