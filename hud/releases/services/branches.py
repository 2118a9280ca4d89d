"""Sums up the trunk branches of a repository, its upstream and its forks, so that their page reads no pack."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from hud.ci.models import Run
from hud.ci.queries.filters import Filters
from hud.ci.queries.windows import DEFAULT_LENGTH
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository, Work
from hud.releases.analysis.test_status import Standing, newest_result
from hud.releases.models import BranchSummary, BranchTest
from hud.releases.queries.branches import followed_branches, related_repositories
from hud.releases.services.branch_results import BranchJob, branch_failures, branch_jobs, branch_results
from hud.releases.services.fixes import MAX_CANDIDATES, commits_naming_tests, fixed_tests
from hud.releases.services.scheduling import COOLDOWN_CURSOR, has_branches_to_compare
from hud.triage.models import Bookmark
from hud.triage.queries.trunk_health import trunk_health
from ingest.records.ci import Origin

COSTLY_SECONDS = 2
PAUSE_PER_SECOND = 30
"""After a costly comparison, which holds them to a small share of a worker's time on a busy repository."""
NEWEST_COMMITS = 5
"""Of each lane. The newest alone may have failed before it reached the test."""


@dataclass(frozen=True)
class BranchFacts:
    repository: Repository
    name: str
    tested_at: datetime | None
    jobs: list[BranchJob]
    failing: set[str]

    @property
    def is_default(self) -> bool:
        return self.name == self.repository.default_branch


def compare_branches(work: Work) -> None:
    """A test that starts to fail in one repository needs a result in its relatives, so they are summed up with it."""
    if not has_branches_to_compare(work.repository):
        BranchSummary.objects.filter(repository=work.repository).delete()
        return
    began = time.process_time()
    family = related_repositories(work.repository)
    relatives = {item.pk: item for member in family for item in related_repositories(member)}
    branches = {key: _branches(repository) for key, repository in relatives.items()}
    for repository in family:
        compared = [branch for member in related_repositories(repository) for branch in branches[member.pk]]
        failing = {test for branch in compared for test in branch.failing}
        others = (branch for branch in compared if branch.repository != repository or not branch.is_default)
        elsewhere = {test for branch in others for test in branch.failing}
        summed = [(_summary(branch), _tests(branch, failing, elsewhere)) for branch in branches[repository.pk]]
        _save(repository, summed)
    spent = time.process_time() - began
    if spent > COSTLY_SECONDS:
        until = (timezone.now() + timedelta(seconds=PAUSE_PER_SECOND * spent)).isoformat()
        Bookmark.objects.update_or_create(repository=work.repository, name=COOLDOWN_CURSOR, defaults={"place": until})


def _branches(repository: Repository) -> list[BranchFacts]:
    found = []
    for name in {repository.default_branch, *followed_branches(repository)}:
        runs = Run.objects.filter(repository=repository, branch=name, origin=Origin.TRUNK).order_by("-created_at")
        at = runs.values_list("created_at", flat=True).first()
        jobs = _newest(branch_jobs(repository, name, at - DEFAULT_LENGTH, Q())) if at else []
        results = branch_results(repository, jobs, {test for test, _ in branch_failures(jobs)})
        failing = {test for (test, _), own in results.items() if newest_result(own).standing == Standing.FAILING}
        found.append(BranchFacts(repository, name, at, jobs, failing))
    return found


def _newest(jobs: Iterable[BranchJob]) -> list[BranchJob]:
    kept = []
    for own in group_by(jobs, lambda job: job.lane).values():
        oldest = sorted({job.position for job in own})[-NEWEST_COMMITS:][0]
        kept += [job for job in own if job.position >= oldest]
    return kept


def _summary(branch: BranchFacts) -> BranchSummary:
    summary = BranchSummary(repository=branch.repository, branch=branch.name, lanes=0, red_lanes=0)
    if branch.tested_at:
        health = trunk_health(branch.repository, Filters(branch.tested_at, branch=branch.name))
        summary.lanes = len(health.lanes)
        summary.red_lanes = len(health.red)
        summary.tested_at = branch.tested_at
    return summary


def _tests(branch: BranchFacts, failing: Collection[str], elsewhere: Collection[str]) -> list[BranchTest]:
    rows = {}
    for (test, gpu), results in branch_results(branch.repository, branch.jobs, failing).items():
        now = newest_result(results)
        rows[test, gpu] = BranchTest(
            test=test, gpu=gpu, standing=now.standing, job_id=now.job_id, signature=now.signature
        )
    if branch.is_default:
        mended = list(fixed_tests(branch.repository, elsewhere))
        for row in mended:
            if (row.test, row.gpu) not in rows or rows[row.test, row.gpu].standing != Standing.FAILING:
                rows[row.test, row.gpu] = row
        named = commits_naming_tests(branch.repository, set(elsewhere) - {row.test for row in mended})
        for row in rows.values():
            if row.standing != Standing.FAILING and (found := named.get(row.test)):
                row.candidates = found[:MAX_CANDIDATES]
                row.candidate_count = len(found)
    return list(rows.values())


@transaction.atomic
def _save(repository: Repository, summed: list[tuple[BranchSummary, list[BranchTest]]]) -> None:
    # This also locks out a relative's worker, and refreshes open pages.
    Repository.objects.filter(pk=repository.pk).update(revision=F("revision") + 1)
    BranchSummary.objects.filter(repository=repository).delete()
    for summary, tests in summed:
        summary.save()
        for row in tests:
            row.summary = summary
        BranchTest.objects.bulk_create(tests, batch_size=500)
