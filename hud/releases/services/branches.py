"""Stores summaries of the trunk branches of a repository, its upstream and its forks, so their page reads no pack."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from hud.ci.models import Run
from hud.ci.queries.selections import DEFAULT_LENGTH, Selection
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository, Work
from hud.releases.analysis.test_status import Standing, newest_result
from hud.releases.models import BranchSummary, BranchTest
from hud.releases.queries.branches import followed_branches, related_repositories
from hud.releases.services.branch_results import BranchJob, ResultKey, branch_failures, branch_jobs, branch_results
from hud.releases.services.fixes import MAX_CANDIDATES, commits_naming_tests, fixed_tests
from hud.releases.services.scheduling import COOLDOWN_CURSOR, has_branches_to_compare
from hud.triage.models import Bookmark
from hud.triage.queries.trunk_health import trunk_health

COSTLY_SECONDS = 2
PAUSE_PER_SECOND = 30
"""Seconds of cooldown for each second of a costly comparison, so that comparisons take a small share of a worker."""
NEWEST_COMMITS = 5
"""How many commits of each lane are read. The newest alone may have failed before it reached the test."""


@dataclass(frozen=True)
class BranchFacts:
    """A trunk branch with its newest jobs, and the tests that fail in them."""

    repository: Repository
    name: str
    tested_at: datetime | None
    jobs: list[BranchJob]
    failing: set[str]

    @property
    def is_default(self) -> bool:
        """Whether this is its repository's default branch."""
        return self.name == self.repository.default_branch


def compare_branches(work: Work) -> None:
    """Rebuild the branch summaries of the repository, its upstream and its forks.

    They are rebuilt together, since a test that starts to fail in one needs a result in the others.
    """
    if not has_branches_to_compare(work.repository):
        BranchSummary.objects.filter(repository=work.repository).delete()
        return
    began = time.process_time()
    family = related_repositories(work.repository)
    relatives = {relative.pk: relative for member in family for relative in related_repositories(member)}
    branches = {repository_id: _branches(repository) for repository_id, repository in relatives.items()}
    for repository in family:
        compared = [branch for member in related_repositories(repository) for branch in branches[member.pk]]
        failing = {test for branch in compared for test in branch.failing}
        others = (branch for branch in compared if branch.repository != repository or not branch.is_default)
        elsewhere = {test for branch in others for test in branch.failing}
        summaries = [(_summary(branch), _tests(branch, failing, elsewhere)) for branch in branches[repository.pk]]
        _save(repository, summaries)
    spent = time.process_time() - began
    if spent > COSTLY_SECONDS:
        until = (timezone.now() + timedelta(seconds=PAUSE_PER_SECOND * spent)).isoformat()
        Bookmark.write(work.repository, COOLDOWN_CURSOR, until)


def _branches(repository: Repository) -> list[BranchFacts]:
    """Read the newest jobs and the failing tests of each trunk branch."""
    branches = []
    for name in {repository.default_branch, *followed_branches(repository)}:
        runs = Run.objects.on_trunk().filter(repository=repository, branch=name).order_by("-created_at")
        tested_at = runs.values_list("created_at", flat=True).first()
        jobs = _newest(branch_jobs(repository, name, tested_at - DEFAULT_LENGTH, Q())) if tested_at else []
        results = branch_results(repository, jobs, {test for test, _ in branch_failures(jobs)})
        failing = set()
        for (test, _), test_results in results.items():
            if newest_result(test_results).standing == Standing.FAILING:
                failing.add(test)
        branches.append(BranchFacts(repository, name, tested_at, jobs, failing))
    return branches


def _newest(jobs: Iterable[BranchJob]) -> list[BranchJob]:
    """Return the jobs on each lane's `NEWEST_COMMITS` newest commits."""
    newest = []
    for lane_jobs in group_by(jobs, lambda job: job.lane).values():
        oldest = min(sorted({job.position for job in lane_jobs})[-NEWEST_COMMITS:])
        newest += [job for job in lane_jobs if job.position >= oldest]
    return newest


def _summary(branch: BranchFacts) -> BranchSummary:
    """Build the branch's unsaved summary, with its lanes counted as of its last run."""
    summary = BranchSummary(repository=branch.repository, branch=branch.name, lanes=0, red_lanes=0)
    if branch.tested_at:
        since = branch.tested_at - DEFAULT_LENGTH
        health = trunk_health(Selection.through(branch.repository, since, branch.tested_at, branch=branch.name))
        summary.lanes = len(health.lanes)
        summary.red_lanes = len(health.red)
        summary.excused_lanes = len(health.noisy)
        summary.tested_at = branch.tested_at
    return summary


def _tests(branch: BranchFacts, failing: Collection[str], elsewhere: Collection[str]) -> list[BranchTest]:
    """Build the branch's unsaved rows for the `failing` tests, with fixes for those that fail `elsewhere`."""
    rows = {}
    for (test, gpu), results in branch_results(branch.repository, branch.jobs, failing).items():
        newest = newest_result(results)
        rows[test, gpu] = BranchTest(
            test=test, gpu=gpu, standing=newest.standing, job_id=newest.job_id, signature=newest.signature
        )
    if branch.is_default:
        _add_fixes(branch.repository, rows, elsewhere)
    return list(rows.values())


def _add_fixes(repository: Repository, rows: dict[ResultKey, BranchTest], tests: Collection[str]) -> None:
    """Add candidate commits to the default branch's `rows`, for those of the tests that do not fail there."""
    fixed = list(fixed_tests(repository, tests))
    for row in fixed:
        current = rows.get((row.test, row.gpu))
        if current is None or current.standing != Standing.FAILING:
            rows[row.test, row.gpu] = row
    naming_commits = commits_naming_tests(repository, set(tests) - {row.test for row in fixed})
    for row in rows.values():
        candidates = naming_commits.get(row.test)
        if candidates and row.standing != Standing.FAILING:
            row.candidates = candidates[:MAX_CANDIDATES]
            row.candidate_count = len(candidates)


@transaction.atomic
def _save(repository: Repository, summaries: list[tuple[BranchSummary, list[BranchTest]]]) -> None:
    """Replace the repository's branch summaries and their tests."""
    # This also locks out a relative's worker, and refreshes open pages.
    Repository.objects.filter(pk=repository.pk).update(revision=F("revision") + 1)
    BranchSummary.objects.filter(repository=repository).delete()
    for summary, tests in summaries:
        summary.save()
        for row in tests:
            row.summary = summary
        BranchTest.objects.bulk_create(tests, batch_size=500)
