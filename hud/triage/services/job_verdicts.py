"""Gives each failed job the verdict of its most serious failure."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from django.db import transaction
from django.db.models import F

from hud.ci.models import Failure, Job, JobLog, Report, conditions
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

JOBS_PER_WRITE = 100
FROM_A_REPORT = (Verdict.BROKEN_TRUNK, Verdict.FLAKY)
WITHOUT_LOG = ExplainedVerdict(
    Verdict.UNKNOWN,
    "The reported failures are unrelated, but the log has not been read, so a crash cannot be ruled out.",
)
ALL_RESULTS = F("passed") + F("failed") + F("flaky") + F("skipped")


def update_job_verdicts(repository: Repository, job_ids: Collection[int], jobs: JobFactsCache | None = None) -> None:
    """Recompute and store the verdicts of the failed jobs, from the stored verdicts of their failures."""
    jobs = JobFactsCache(repository) if jobs is None else jobs
    waivers = WaiverMatcher(repository)
    for batch in batches(sorted(job_ids), JOBS_PER_WRITE):
        failed = [job for job in jobs.of(batch) if job.failed]
        reruns = passing_reruns(jobs, failed)
        # One transaction, so that a verdict cannot be written after its job has gained a failure.
        with transaction.atomic():
            save_changed(JobVerdict, _judge_jobs(failed, reruns, waivers))
            signals.verdicts_changed.send(repository=repository, job_ids=[job.id for job in failed])


def _judge_jobs(failed: Sequence[JobFacts], reruns: dict[int, JobFacts], waivers: WaiverMatcher) -> list[JobVerdict]:
    """Lock the failed jobs, and return their unsaved verdicts."""
    locked = Job.objects.select_for_update().filter(id__in=[job.id for job in failed]).order_by("id")
    unstable = dict(locked.values_list("id", "unstable"))
    failures = Failure.objects.filter(job_id__in=unstable, recovered=False).order_by("job_id", "position")
    rows = failures.values_list("job_id", "judgement__verdict", "judgement__reason", "judgement__evidence", named=True)
    failures_by_job = group_by(rows, lambda row: row.job_id)
    overrules = {overrule.job_id: overrule for overrule in Overrule.objects.filter(job_id__in=unstable, digest="")}
    with_log = JobLog.objects.filter(job_id__in=unstable, found=True).values_list("job_id", flat=True)
    with_overruled_failure = failures.filter(judgement__overruled=True).values_list("job_id", flat=True)
    # A report alone cannot excuse a job, since only the log would show a crash.
    may_be_excused = {*with_log, *reruns, *with_overruled_failure}

    def waived_fields(job: JobFacts, explained: ExplainedVerdict) -> dict[str, Any]:
        return verdict_fields(apply_waiver(explained, waivers.of(job), bool(unstable[job.id])))

    verdicts = []
    for job in failed:
        if job.id in overrules:
            fields = overruled_fields(overrules[job.id])
        elif job.id in failures_by_job:
            fields = _from_failures(job, failures_by_job[job.id])
            if fields["verdict"] in FROM_A_REPORT and job.id not in may_be_excused:
                fields = waived_fields(job, WITHOUT_LOG)
        else:
            fields = waived_fields(job, unexplained_job_verdict(reruns.get(job.id)))
        verdicts.append(JobVerdict(job_id=job.id, rules_version=RULES_VERSION, **fields))
    return verdicts


def verdict_fields(judgement: ExplainedVerdict) -> dict[str, Any]:
    """Return the model fields that store a verdict of the rules."""
    return {"verdict": judgement.verdict, "reason": judgement.reason, "evidence": judgement.evidence}


def overruled_fields(overrule: Overrule) -> dict[str, Any]:
    """Return the model fields that store a person's verdict."""
    return {"verdict": overrule.verdict, "reason": f"{overrule.actor} decided: {overrule.reason}", "overruled": True}


def _from_failures(job: JobFacts, rows: Sequence[tuple[Any, ...]]) -> dict[str, Any]:
    """Return a job's verdict fields, from its failures' rows of job id, verdict, reason and evidence."""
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
    """Return, by the id of each failed job that has one, the first passing run of the same job on the same code."""
    reruns: dict[int, JobFacts] = {}
    for batch in batches(failed, JOBS_PER_WRITE):
        wanted = {job.id for job in batch}
        same_commit = Job.objects.filter(repository=jobs.repository, sha__in={job.sha for job in batch})
        rows = same_commit.values_list("id", "sha", "lane_id", "shard", "name", "conclusion").order_by("id")
        passes = defaultdict(list)
        execution_keys = {}
        for job_id, sha, lane_id, shard, name, conclusion in rows:
            key = (sha, lane_id, shard or name)
            if conclusion == "success":
                passes[key].append(job_id)
            elif job_id in wanted:
                execution_keys[job_id] = key
        jobs.load(passed for key in execution_keys.values() for passed in passes[key])
        for job_id, key in execution_keys.items():
            for passed in passes[key]:
                if passed in jobs and jobs[passed].repeats(jobs[job_id]):
                    reruns[job_id] = jobs[passed]
                    break
    return reruns


def _tests_not_run(job: JobFacts) -> int | None:
    """Return how many fewer tests the job ran than its shard's latest passing run on trunk, if that is known."""
    ran = Report.objects.filter(job_id=job.id).values_list(ALL_RESULTS, flat=True).first()
    if not ran:
        return None
    earlier = Report.objects.filter(
        conditions.on_trunk("job__"),
        conditions.passed("job__"),
        job__lane_id=job.lane,
        job__created_at__range=(job.at - THRESHOLDS.look_back, job.at),
        job__shard=job.shard,
        job__num_shards=job.num_shards,
    )
    usual = earlier.order_by("-job__created_at", "-job_id").values_list(ALL_RESULTS, flat=True).first()
    return usual - ran if usual and usual > ran else None
