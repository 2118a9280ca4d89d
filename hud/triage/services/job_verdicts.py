"""Gives each failed job the verdict of its most serious failure."""

from collections.abc import Collection, Sequence
from typing import Any

from django.db import transaction
from django.db.models import F

from hud.ci.models import Failure, Job, JobLog, Report
from hud.core import signals
from hud.core.analysis.grouping import group_by
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.core.services.bulk_save import save_changed
from hud.triage.analysis.facts import JobFacts
from hud.triage.analysis.thresholds import RULES_VERSION, THRESHOLDS
from hud.triage.analysis.verdict_types import ExplainedVerdict
from hud.triage.analysis.verdicts import apply_waiver, deciding_failure, job_reason, unexplained_job_verdict
from hud.triage.models import JobVerdict, Overrule
from hud.triage.queries.job_facts import JobFactsCache
from hud.triage.queries.jobs import NOT_JUDGED
from hud.triage.queries.waivers import WaiverMatcher
from ingest.records.ci import Origin

JOBS_PER_WRITE = 100
FROM_A_REPORT = (Verdict.BROKEN_TRUNK, Verdict.FLAKY)
WITHOUT_LOG = ExplainedVerdict(
    Verdict.UNKNOWN,
    "Its reported failures are unrelated, but only the log would show a crash, and it has not been read.",
)
ALL_RESULTS = F("passed") + F("failed") + F("flaky") + F("skipped")


def update_job_verdicts(repository: Repository, job_ids: Collection[int], jobs: JobFactsCache | None = None) -> None:
    """From the stored verdicts of their failures."""
    jobs = JobFactsCache(repository) if jobs is None else jobs
    cover = WaiverMatcher(repository)
    for batch in batches(sorted(job_ids), JOBS_PER_WRITE):
        failed = [job for job in jobs.of(batch) if job.failed]
        reruns = passing_reruns(jobs, failed)
        # One transaction, so that a verdict cannot be written after its job has gained a failure.
        with transaction.atomic():
            locked = Job.objects.select_for_update().filter(id__in=[job.id for job in failed]).order_by("id")
            unstable = dict(locked.values_list("id", "unstable"))
            rows = Failure.objects.filter(job_id__in=unstable, recovered=False).order_by("job_id", "position")
            columns = ("job_id", *(f"judgement__{name}" for name in ("verdict", "reason", "evidence")))
            failures = group_by(rows.values_list(*columns), lambda row: row[0])
            overrules = {item.job_id: item for item in Overrule.objects.filter(job_id__in=unstable, digest="")}
            with_log = JobLog.objects.filter(job_id__in=unstable, found=True).values_list("job_id", flat=True)
            settled = {*with_log, *reruns, *rows.filter(judgement__overruled=True).values_list("job_id", flat=True)}
            verdicts = []
            for job in failed:
                if job.id in overrules:
                    fields = overruled_fields(overrules[job.id])
                elif job.id in failures:
                    fields = _from_failures(job, failures[job.id])
                    if fields["verdict"] in FROM_A_REPORT and job.id not in settled:
                        fields = verdict_fields(apply_waiver(WITHOUT_LOG, cover.of(job), bool(unstable[job.id])))
                else:
                    fields = verdict_fields(
                        apply_waiver(unexplained_job_verdict(reruns.get(job.id)), cover.of(job), bool(unstable[job.id]))
                    )
                verdicts.append(JobVerdict(job_id=job.id, rules_version=RULES_VERSION, **fields))
            save_changed(JobVerdict, verdicts)
            signals.verdicts_changed.send(repository=repository, job_ids=[job.id for job in failed])


def verdict_fields(judgement: ExplainedVerdict) -> dict[str, Any]:
    return {"verdict": judgement.verdict, "reason": judgement.reason, "evidence": judgement.evidence}


def overruled_fields(overrule: Overrule) -> dict[str, Any]:
    return {"verdict": overrule.verdict, "reason": f"{overrule.actor} decided: {overrule.reason}", "overruled": True}


def _from_failures(job: JobFacts, rows: Sequence[tuple[Any, ...]]) -> dict[str, Any]:
    verdicts = [Verdict(verdict or Verdict.UNKNOWN) for _, verdict, *_ in rows]
    index = deciding_failure(verdicts)
    _, _, reason, evidence = rows[index]
    cut_short = job.stopped_early and not verdicts[index].blocks
    missed = _tests_not_run(job) if cut_short else None
    return {
        "verdict": verdicts[index],
        "reason": job_reason(reason or NOT_JUDGED, len(verdicts), cut_short, missed),
        "evidence": evidence or {},
        "tests_not_run": missed,
    }


def passing_reruns(jobs: JobFactsCache, failed: Collection[JobFacts]) -> dict[int, JobFacts]:
    """By the id of each failed job that has one, a passing run of the same job on the same code."""
    found = {}
    for batch in batches(failed, JOBS_PER_WRITE):
        same_commit = Job.objects.filter(repository=jobs.repository, sha__in={job.sha for job in batch})
        rows = same_commit.values_list("id", "sha", "lane_id", "shard", "name", "conclusion").order_by("id")
        executions = group_by(rows, lambda row: (row[1], row[2], row[3] or row[4]))
        pairs = [
            (row[0], other[0])
            for same in executions.values()
            for other in same
            if other[5] == "success"
            for row in same
            if row[5] != "success"
        ]
        wanted = {job.id for job in batch}
        jobs.load(passed for job_id, passed in pairs if job_id in wanted)
        for job_id, passed in reversed(pairs):
            if job_id in wanted and jobs[passed].repeats(jobs[job_id]):
                found[job_id] = jobs[passed]
    return found


def _tests_not_run(job: JobFacts) -> int | None:
    """Against the shard's latest passing run on trunk."""
    earlier = Report.objects.filter(
        job__lane_id=job.lane,
        job__created_at__range=(job.at - THRESHOLDS.look_back, job.at),
        job__shard=job.shard,
        job__num_shards=job.num_shards,
        job__origin=Origin.TRUNK,
        job__conclusion="success",
    )
    own = Report.objects.filter(job_id=job.id).values_list(ALL_RESULTS, flat=True).first()
    usual = own and earlier.order_by("-job__created_at", "-job_id").values_list(ALL_RESULTS, flat=True).first()
    return usual - own if usual and own and usual > own else None
