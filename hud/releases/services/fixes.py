"""Finds the commits on a default branch that fixed the tests which fail elsewhere."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta

from django.db.models import Q

from hud.ci.analysis.branch_history import TrunkCommitFacts
from hud.ci.models import Failure, TrunkCommit, conditions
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

MAX_TESTS = 200
MAX_CANDIDATES = 10
MAX_FETCHED_COMMITS = 30
"""The longest range of commits whose files are worth a request each."""
MAX_RANKED_COMMITS = 500
LEAD = timedelta(days=1)
"""A job on a later commit may have been created before the last failure."""


def fixed_tests(repository: Repository, tests: Collection[str]) -> Iterator[BranchTest]:
    """Yield unsaved rows for the tests that failed on the default branch, and have since stopped failing."""
    failures = Failure.objects.filter(
        conditions.on_trunk("job__"),
        repository=repository,
        test__in=sorted(tests)[:MAX_TESTS],
        recovered=False,
        job__branch=repository.default_branch,
    ).exclude(judgement__cause__in=NON_CODE_CAUSES)
    rows = failures.order_by("happened_at").values_list("test", "job__lane_id", "happened_at")
    last_failed_at: dict[tuple[str, int], datetime] = {(test or "", lane): at for test, lane, at in rows}
    if not last_failed_at:
        return
    lanes = Q(lane__in={lane for _, lane in last_failed_at})
    jobs = branch_jobs(repository, repository.default_branch, min(last_failed_at.values()) - LEAD, lanes)
    # One file at a time, so that no pack is read from before its tests' last failure.
    for file_keys in group_by(last_failed_at, _test_file).values():
        since = min(last_failed_at[key] for key in file_keys) - LEAD
        file_lanes = {lane for _, lane in file_keys}
        file_jobs = [job for job in jobs if job.at >= since and job.lane in file_lanes]
        for key, results in branch_results(repository, file_jobs, {test for test, _ in file_keys}).items():
            fix = find_fix_range(results)
            if fix:
                current, fix_range = fix
                yield _fixed_row(repository, key, current, fix_range)


def _test_file(test_and_lane: tuple[str, int]) -> str:
    test, _ = test_and_lane
    return test.partition("::")[0]


def _fixed_row(repository: Repository, key: ResultKey, current: BranchTestResult, fix_range: FixRange) -> BranchTest:
    """Build a fixed test's row, with the range's commits ranked as candidates.

    Queues reading the files of those commits, which improves the ranking next time.
    """
    test, gpu = key
    history = TrunkCommit.objects.filter(repository=repository, branch=repository.default_branch)
    in_range = history.filter(position__gt=fix_range.after, position__lte=fix_range.up_to).order_by("position")
    rows = list(in_range.select_related("commit")[:MAX_RANKED_COMMITS])
    if 1 < len(rows) <= MAX_FETCHED_COMMITS:
        unread = (row.commit for row in rows if row.commit.files is None)
        queue.enqueue(
            queue.new_work(repository, WorkKind.COMMIT_FILES, commit.sha, Priority.PULL, commit.committed_at)
            for commit in unread
        )
    commits = [
        TrunkCommitFacts(row.position, row.commit.sha, row.commit.committed_at, message=row.commit.message)
        for row in rows
    ]
    files = {row.commit.sha: row.commit.files for row in rows}
    ranked = ranked_fixes(commits, files, test, fix_range.last_failure.signature)
    return BranchTest(
        test=test,
        gpu=gpu,
        standing=current.standing,
        job_id=current.job_id,
        signature=fix_range.last_failure.signature,
        last_failed_job_id=fix_range.last_failure.job_id,
        candidates=ranked[:MAX_CANDIDATES],
        candidate_count=fix_range.up_to - fix_range.after,
    )


def commits_naming_tests(repository: Repository, tests: Collection[str]) -> Mapping[str, list[tuple[str, str]]]:
    """Return for each test the default branch's commits whose message names it, as `(sha, why)`, newest first.

    This covers tests that were fixed before the stored jobs begin, or that never failed here.
    """
    chosen = sorted(tests)[:MAX_TESTS]
    if not chosen:
        return {}
    stems = {"_".join(short_test_name(test).split("_")[:3]) for test in chosen}
    history = TrunkCommit.objects.filter(repository=repository, branch=repository.default_branch)
    messages = history.order_by("-position").values_list("commit__sha", "commit__message")
    likely = [(sha, text) for sha, text in messages.iterator() if any(stem in text for stem in stems)]
    return {test: [(sha, NAMES_THE_TEST) for sha, text in likely if message_names_test(text, test)] for test in chosen}
