"""Looks on a default branch for what mended the tests that fail elsewhere."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta

from django.db.models import Q

from hud.ci.analysis.branch_history import TrunkCommitFacts
from hud.ci.models import Failure, TrunkCommit
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.releases.analysis.test_status import (
    NAMES_THE_TEST,
    BranchTestResult,
    FixRange,
    find_fix_range,
    message_names_test,
    ranked_fixes,
    short_test_name,
)
from hud.releases.models import BranchTest
from hud.releases.services.branch_results import NON_CODE_CAUSES, ResultKey, branch_jobs, branch_results
from ingest.records.ci import Origin

MAX_TESTS = 200
MAX_CANDIDATES = 10
MAX_FETCHED_COMMITS = 30
"""The longest range of commits whose files are worth a request each."""
MAX_RANKED_COMMITS = 500
LEAD = timedelta(days=1)
"""A job on a later commit may have been created before the last failure."""


def fixed_tests(repository: Repository, tests: Collection[str]) -> Iterator[BranchTest]:
    """Those that failed on the default branch, and have a later result in which they did not."""
    failures = Failure.objects.filter(
        repository=repository,
        test__in=sorted(tests)[:MAX_TESTS],
        recovered=False,
        job__origin=Origin.TRUNK,
        job__branch=repository.default_branch,
    ).exclude(judgement__cause__in=NON_CODE_CAUSES)
    last: dict[tuple[str, int], datetime] = {
        (test or "", lane): at
        for test, lane, at in failures.order_by("happened_at").values_list("test", "job__lane_id", "happened_at")
    }
    if not last:
        return
    lanes = Q(lane__in={lane for _, lane in last})
    jobs = branch_jobs(repository, repository.default_branch, min(last.values()) - LEAD, lanes)
    # One file at a time, so that no pack is read from before its tests' last failure.
    for own in group_by(last, lambda key: key[0].partition("::")[0]).values():
        since = min(last[key] for key in own) - LEAD
        own_lanes = {lane for _, lane in own}
        chosen = [job for job in jobs if job.at >= since and job.lane in own_lanes]
        for key, results in branch_results(repository, chosen, {test for test, _ in own}).items():
            found = find_fix_range(results)
            if found:
                yield _fixed(repository, key, *found)


def _fixed(repository: Repository, key: ResultKey, now: BranchTestResult, mending: FixRange) -> BranchTest:
    line = TrunkCommit.objects.filter(repository=repository, branch=repository.default_branch)
    stretch = line.filter(position__gt=mending.after, position__lte=mending.up_to).order_by("position")
    rows = list(stretch.select_related("commit")[:MAX_RANKED_COMMITS])
    if 1 < len(rows) <= MAX_FETCHED_COMMITS:
        unread = (row.commit for row in rows if row.commit.files is None)
        queue.enqueue(
            queue.new_work(repository, WorkKind.COMMIT_FILES, c.sha, Priority.PULL, c.committed_at) for c in unread
        )
    commits = [
        TrunkCommitFacts(row.position, row.commit.sha, row.commit.committed_at, message=row.commit.message)
        for row in rows
    ]
    files = {row.commit.sha: row.commit.files for row in rows}
    ranked = ranked_fixes(commits, files, key[0], mending.last_failure.signature)
    return BranchTest(
        test=key[0],
        gpu=key[1],
        standing=now.standing,
        job_id=now.job_id,
        signature=mending.last_failure.signature,
        last_failed_job_id=mending.last_failure.job_id,
        candidates=ranked[:MAX_CANDIDATES],
        candidate_count=mending.up_to - mending.after,
    )


def commits_naming_tests(repository: Repository, tests: Collection[str]) -> Mapping[str, list[tuple[str, str]]]:
    """For tests that were mended before the stored jobs begin, or that never failed here. Newest first."""
    chosen = sorted(tests)[:MAX_TESTS]
    if not chosen:
        return {}
    stems = {"_".join(short_test_name(test).split("_")[:3]) for test in chosen}
    line = TrunkCommit.objects.filter(repository=repository, branch=repository.default_branch)
    messages = line.order_by("-position").values_list("commit__sha", "commit__message")
    likely = [(sha, text) for sha, text in messages.iterator() if any(stem in text for stem in stems)]
    return {test: [(sha, NAMES_THE_TEST) for sha, text in likely if message_names_test(text, test)] for test in chosen}
