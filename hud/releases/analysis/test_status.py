"""Decides a test's status on a branch, and which commits may have fixed it there."""

import re
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from hud.ci.analysis.branch_history import TrunkCommitFacts
from hud.core.analysis.grouping import group_by
from hud.triage.analysis.suspects import ranked_suspects
from ingest.records.results import split_parameters

WORD = re.compile(r"\w+")
MIN_DISTINCTIVE_NAME_LENGTH = 8
NAMES_THE_TEST = "The commit message names the test."


class Standing(StrEnum):
    """A test's status on a branch. Of two on one commit or branch, the one listed first wins."""

    FAILING = "failing"
    UNSTEADY = "unsteady"
    """It failed, but as a flake or through the machine's fault."""
    PASSING = "passing"
    SKIPPED = "skipped"
    UNSEEN = "unseen"
    """Every job of a lane in which it had failed passed, and no report names the test."""


ORDER = {status: rank for rank, status in enumerate(Standing)}
RAN_CLEAN = (Standing.PASSING, Standing.UNSTEADY)


class BranchTestResult(NamedTuple):
    """A test's result in one job. `position` is that of the job's commit in the branch's history."""

    position: int
    job_id: int
    lane: int
    standing: Standing
    signature: str = ""


class FixRange(NamedTuple):
    """The commits that contain a fix: those after position `after`, up to and including `up_to`."""

    last_failure: BranchTestResult
    after: int
    up_to: int


def results_by_lane(results: Iterable[BranchTestResult]) -> list[list[BranchTestResult]]:
    """Return each lane's results in commit order, one for each commit."""
    lanes = []
    for lane_results in group_by(results, lambda result: result.lane).values():
        commits = group_by(lane_results, lambda result: result.position)
        lanes.append([_commit_result(commits[position]) for position in sorted(commits)])
    return lanes


def _commit_result(results: Sequence[BranchTestResult]) -> BranchTestResult:
    """Return the most notable of the results on one commit. A test that both failed and passed is unsteady."""
    notable = min(results, key=lambda result: (ORDER[result.standing], -result.job_id))
    passed_too = notable.standing == Standing.FAILING and any(item.standing == Standing.PASSING for item in results)
    return notable._replace(standing=Standing.UNSTEADY) if passed_too else notable


def newest_result(results: Iterable[BranchTestResult]) -> BranchTestResult:
    """Return the most notable of each lane's newest result.

    So a lane that always skips the test does not hide one that runs it.
    """
    newest_by_lane = (lane[-1] for lane in results_by_lane(results))
    return min(newest_by_lane, key=lambda result: (ORDER[result.standing], -result.position))


def find_fix_range(results: Iterable[BranchTestResult]) -> tuple[BranchTestResult, FixRange] | None:
    """Return the current result in the lanes where the test failed, and the commits in which it stopped failing.

    Returns None if it still fails, or never did. A test that was skipped and later passed was fixed when it began to
    pass.
    """
    lanes = [lane for lane in results_by_lane(results) if any(result.standing == Standing.FAILING for result in lane)]
    failures = [result for lane in lanes for result in lane if result.standing == Standing.FAILING]
    if not failures:
        return None
    last_failure = max(failures)
    later = [result for lane in lanes for result in lane if result.position > last_failure.position]
    if not later:
        return None
    current = newest_result(later)
    if current.standing not in RAN_CLEAN:
        return current, FixRange(last_failure, last_failure.position, min(later).position)
    passes = [result for result in later if result.standing == Standing.PASSING]
    if not passes:
        return None
    first_pass = min(passes)
    skips = [
        result for result in later if result.standing == Standing.SKIPPED and result.position < first_pass.position
    ]
    return current, FixRange(last_failure, max([last_failure, *skips]).position, first_pass.position)


def ranked_fixes(
    commits: Sequence[TrunkCommitFacts], files: Mapping[str, Sequence[str] | None], test: str, signature: str
) -> list[tuple[str, str]]:
    """Return each commit's SHA with why it may be the fix, likeliest first.

    Commits that name the test come first, then reverts; the changed files decide the rest. `commits` must have their
    whole messages.
    """
    if len(commits) == 1:
        return [(commits[0].sha, "The only commit between the two runs.")]
    by_files = ranked_suspects(commits, files, [test], signature, (), revert=None, environment_changed=False)
    reverts = {commit.sha: "A revert." for commit in commits if commit.is_revert}
    named = {commit.sha: NAMES_THE_TEST for commit in commits if message_names_test(commit.message, test)}

    def rank(suspect: tuple[str, str]) -> tuple[bool, bool]:
        sha, _ = suspect
        return sha not in named, sha not in reverts

    fixes = []
    for sha, file_reason in sorted(by_files, key=rank):
        message_reason = named.get(sha) or reverts.get(sha)
        fixes.append((sha, " ".join(filter(None, (message_reason, file_reason)))))
    return fixes


def short_test_name(test: str) -> str:
    """Return the test's function name, without its file, class or parameters."""
    return split_parameters(test)[0].rpartition("::")[2]


def message_names_test(message: str, test: str) -> bool:
    """Return whether a commit message names the test.

    A message may leave off the device and type with which a generated test's name ends.
    """
    name = short_test_name(test)
    words = {word for word in WORD.findall(message) if word.count("_") > 1 or word == name}
    return len(name) >= MIN_DISTINCTIVE_NAME_LENGTH and any(f"{name}_".startswith(f"{word}_") for word in words)
