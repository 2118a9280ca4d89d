"""What a bisection needs to know of a regression: its lane, tests, errors and range of commits."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from django.db.models import Q, QuerySet, Sum

from hud.bisection.analysis.probabilities import Priors, Result, suspect_weights
from hud.bisection.analysis.results import Error, is_regression
from hud.ci.models import Commit, Failure, Job, Pack, TrunkCommit, conditions
from hud.ci.queries.gpu_hours import gpu_hours_by_job, gpus_held
from hud.core.models import Repository
from hud.triage.analysis.edits import DOCUMENTATION
from hud.triage.models import Incident
from hud.triage.queries.jobs import newest_executions
from hud.triage.queries.rollups import daily_counts
from ingest.parsers.refs import BISECTION_BRANCH_PREFIX
from ingest.records.results import split_test_id

MAX_TESTS = 20
MAX_TRUNK_FAILURES = 3
"""The range runs on to trunk's third failure, since the first two may be flakes."""
MAX_LATER_COMMITS = 200
FLAKE_WINDOW = timedelta(days=14)


class UpdatingError(ValueError):
    """The incident's failures or commits are being judged again."""


@dataclass(frozen=True)
class Regression:
    """An incident as bisection sees it, in the lane of one failed trunk `job`."""

    incident: Incident
    job: Job
    failures: Sequence[Failure]
    """The incident's failures in that job."""
    commits: Sequence[Commit]
    """The last good commit and then the suspects, so that an index is a position of the search."""
    trunk_results: Sequence[Result]

    @property
    def repository(self) -> Repository:
        """The incident's repository."""
        return self.incident.repository

    @property
    def branch(self) -> str:
        """The branch under which results are uploaded. Those of dispatched runs start with it."""
        return f"{BISECTION_BRANCH_PREFIX}{self.incident.pk}"

    @property
    def tests(self) -> list[str]:
        """The failing tests. There is none if a build or another step broke."""
        return sorted({failure.test for failure in self.failures if failure.test})

    @property
    def files(self) -> list[str]:
        """The failing tests' files."""
        return sorted({split_test_id(test)[0] for test in self.tests} - {""})

    @property
    def errors(self) -> set[Error]:
        """The errors that count as this regression."""
        return {Error(failure.test, failure.digest, failure.generic) for failure in self.failures}

    @cached_property
    def priors(self) -> Priors:
        """The suspects' weights from the incident's ranking, and the tests' record before they broke."""
        suspects = self.commits[1:]
        documentation = {
            commit.sha for commit in suspects if commit.files and all(map(DOCUMENTATION.search, commit.files))
        }
        pointed_to = [
            item["sha"] for item in self.incident.suspects if item["why"] and item["sha"] not in documentation
        ]
        ranks = {sha: rank for rank, sha in enumerate(pointed_to, 1)}
        weights = suspect_weights(
            [ranks.get(commit.sha) for commit in suspects], [commit.sha in documentation for commit in suspects]
        )
        return Priors(weights, bool(self.incident.environment_changes), *self._past_record())

    def _past_record(self) -> tuple[int, int]:
        """Return how many jobs had these errors in the two weeks before the regression, and how many ran the tests."""
        until = self.commits[0].committed_at
        since = until - FLAKE_WINDOW
        failures = Failure.objects.filter(
            conditions.evidence("job__"),
            repository=self.repository,
            test__in=self.tests,
            happened_at__range=(since, until),
            recovered=False,
            job__gpu=self.job.gpu,
        )
        rows = failures.values_list("job_id", "test", "digest", "generic")
        failed = {row[0] for row in rows if is_regression(Error(*row[1:]), self.errors)}
        counts = daily_counts(self.repository, self.tests, since.date(), until.date())
        runs = (sum(runs for runs, _ in by_gpu.get(self.job.gpu, {}).values()) for by_gpu in counts.values())
        return len(failed), max([len(failed), *runs])

    def gpu_hours_per_run(self, *, filtered: bool) -> float:
        """Estimate one run's cost from the failed job's run, whose other jobs a dispatch may start too.

        If it is `filtered` to the failing files, each job still pays for its setup.
        """
        jobs = newest_executions(list(self.job.run.jobs.defer("step_rows")))
        seconds = {job.id: job.duration_seconds or 0 for job in jobs}
        if filtered:
            packs = Pack.objects.filter(report__job__in=list(seconds)).values_list("report__job_id")
            totals = packs.annotate(every=Sum("seconds"), kept=Sum("seconds", filter=Q(file__path__in=self.files)))
            reported = {job_id: (every, kept or 0) for job_id, every, kept in totals}
            for job in jobs:
                every, kept = reported.get(job.id, (0, 0))
                testing = job.test_seconds or min(every, seconds[job.id])
                # With no report, the failing files' share of the job that ran them is unknown.
                share = kept / every if every else job == self.job
                seconds[job.id] -= round(testing * (1 - share))
        gpus = self.job.run.jobs.filter(id__in=list(seconds)).values_list("id", gpus_held())
        return sum(seconds[job_id] * (count or 0) for job_id, count in gpus) / 3600


def is_settled(incident: Incident) -> bool:
    """Return whether the culprit is known: by bisection, or since trunk ran it and its parent in one environment."""
    return incident.confirmed and bool(incident.bisected_sha or not incident.environment_changes)


def read_regression(incident: Incident, job_id: int | None = None) -> Regression:
    """Return an incident as bisection sees it, or raise ValueError with why it cannot be bisected.

    The lane is that of the job `job_id`, or else the cheapest that failed on the first bad commit.
    """
    if incident.kind != "regression":
        raise ValueError(f"Incident {incident.pk} is not a regression.")
    if incident.state != "open":
        raise ValueError(f"Incident {incident.pk} is {'withdrawn' if incident.withdrawn else 'resolved'}.")
    if incident.merged_into_id:
        raise ValueError(f"Incident {incident.pk} is merged into incident {incident.merged_into_id}.")
    if not incident.last_good_sha:
        raise ValueError("No earlier pass is stored. Sync further back to find the first bad commit.")
    failures = Failure.objects.filter(
        conditions.on_trunk("job__"), judgement__incident=incident, job__branch=incident.branch, recovered=False
    )
    failed_jobs = Job.objects.filter(id__in=failures.values("job_id")).select_related("run", "lane").defer("step_rows")
    job = failed_jobs.filter(id=job_id or 0).first() or _cheapest(failed_jobs.filter(sha=incident.first_bad_sha))
    history = TrunkCommit.objects.filter(repository_id=incident.repository_id, branch=incident.branch)
    ends = _positions(history, [incident.last_good_sha, incident.first_bad_sha])
    if not job or ends.keys() != {incident.last_good_sha, incident.first_bad_sha}:
        raise UpdatingError("The incident is being updated. Try again in a minute.")
    good, bad = ends[incident.last_good_sha], ends[incident.first_bad_sha]
    in_lane = history.filter(
        position__range=(bad, bad + MAX_LATER_COMMITS), commit__sha__in=failed_jobs.filter(lane=job.lane).values("sha")
    )
    last = max(in_lane.order_by("position").values_list("position", flat=True)[:MAX_TRUNK_FAILURES], default=bad)
    rows = history.filter(position__range=(good, last)).select_related("commit").order_by("position")
    commits = [row.commit for row in rows]
    positions = {commit.sha: position for position, commit in enumerate(commits)}
    # The shards of one run fail together, and count once.
    runs = {other.run_id: other for other in failed_jobs.filter(sha__in=rows.values("commit__sha"), gpu=job.gpu)}
    trunk_results = [Result(positions[other.sha], True, host_of(other), on_trunk=True) for other in runs.values()]
    chosen = list(failures.filter(job=job).defer("excerpt_text").order_by("position")[:MAX_TESTS])
    return Regression(incident, job, chosen, commits, trunk_results)


def _positions(history: QuerySet[TrunkCommit], shas: Sequence[str]) -> dict[str, int]:
    return dict(history.filter(commit__sha__in=shas).values_list("commit__sha", "position"))


def _cheapest(jobs: QuerySet[Job]) -> Job | None:
    """Return the job with the fewest GPU-hours, preferring one of GitHub Actions."""
    hours = gpu_hours_by_job(jobs)
    return min(jobs, key=lambda job: (job.id < 0, hours.get(job.id, 0), job.id), default=None)


def host_of(job: Job) -> str:
    """Return the name of a job's machine: its host or, behind a pod, its lowest GPU UUID. It is empty if unknown."""
    return job.host or min(job.gpu_uuids, default="")
