"""How a test stands on a branch, and which commits may have mended it there."""

import re
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from hud.ci.analysis.branch_history import TrunkCommitFacts
from hud.core.analysis.grouping import group_by
from hud.triage.analysis.suspects import ranked_suspects

WORD = re.compile(r"\w+")
MIN_DISTINCTIVE_NAME_LENGTH = 8
NAMES_THE_TEST = "Its message names the test."


class Standing(StrEnum):
    """Of two on one commit or branch, the earlier one here holds."""

    FAILING = "failing"
    UNSTEADY = "unsteady"
    """It failed, but as a flake or through the machine's fault."""
    PASSING = "passing"
    SKIPPED = "skipped"
    UNSEEN = "unseen"
    """Every job of a lane in which it had failed passed, and no report names the test."""


ORDER = {standing: rank for rank, standing in enumerate(Standing)}
RAN_CLEAN = (Standing.PASSING, Standing.UNSTEADY)


class BranchTestResult(NamedTuple):
    position: int
    job_id: int
    lane: int
    standing: Standing
    signature: str = ""


class FixRange(NamedTuple):
    """It happened after one position, and no later than another."""

    last_failure: BranchTestResult
    after: int
    up_to: int


def results_by_lane(results: Iterable[BranchTestResult]) -> list[list[BranchTestResult]]:
    """Each lane's results in commit order, one for each commit. A test that failed and passed on one is unsteady."""
    lanes = []
    for own in group_by(results, lambda result: result.lane).values():
        commits = group_by(own, lambda result: result.position)
        lanes.append([_of_commit(commits[position]) for position in sorted(commits)])
    return lanes


def _of_commit(results: Sequence[BranchTestResult]) -> BranchTestResult:
    notable = min(results, key=lambda result: (ORDER[result.standing], -result.job_id))
    passed_too = notable.standing == Standing.FAILING and any(item.standing == Standing.PASSING for item in results)
    return notable._replace(standing=Standing.UNSTEADY) if passed_too else notable


def newest_result(results: Iterable[BranchTestResult]) -> BranchTestResult:
    """The most notable of each lane's newest. A lane that always skips the test does not hide one that runs it."""
    return min((lane[-1] for lane in results_by_lane(results)), key=lambda item: (ORDER[item.standing], -item.position))


def find_fix_range(results: Iterable[BranchTestResult]) -> tuple[BranchTestResult, FixRange] | None:
    """How the lanes in which it failed stand now, and where that began. None if it fails still, or never did.

    A test that was skipped and later passed was mended when it began to pass.
    """
    lanes = [lane for lane in results_by_lane(results) if any(item.standing == Standing.FAILING for item in lane)]
    failures = [item for lane in lanes for item in lane if item.standing == Standing.FAILING]
    if not failures:
        return None
    last = max(failures)
    since = [item for lane in lanes for item in lane if item.position > last.position]
    if not since:
        return None
    now = newest_result(since)
    if now.standing not in RAN_CLEAN:
        return now, FixRange(last, last.position, min(since).position)
    passes = [item for item in since if item.standing == Standing.PASSING]
    if not passes:
        return None
    first_pass = min(passes)
    skips = [item for item in since if item.standing == Standing.SKIPPED and item.position < first_pass.position]
    return now, FixRange(last, max([last, *skips]).position, first_pass.position)


def ranked_fixes(
    commits: Sequence[TrunkCommitFacts], files: Mapping[str, Sequence[str] | None], test: str, signature: str
) -> list[tuple[str, str]]:
    """Each SHA with why it may be the fix, likeliest first. `commits` have their whole messages."""
    if len(commits) == 1:
        return [(commits[0].sha, "It is the only commit between the two runs.")]
    by_files = ranked_suspects(commits, files, [test], signature, (), revert=None, environment_changed=False)
    reverts = {commit.sha: "It is a revert." for commit in commits if commit.is_revert}
    named = {commit.sha: NAMES_THE_TEST for commit in commits if message_names_test(commit.message, test)}
    ranked = sorted(by_files, key=lambda row: (row[0] not in named, row[0] not in reverts))
    return [(sha, " ".join(filter(None, (named.get(sha) or reverts.get(sha), why)))) for sha, why in ranked]


def short_test_name(test: str) -> str:
    """The function, as a commit message would call it."""
    return test.partition("[")[0].rpartition("::")[2]


def message_names_test(message: str, test: str) -> bool:
    """A message may leave off the device and type with which a generated test's name ends."""
    name = short_test_name(test)
    words = {word for word in WORD.findall(message) if word.count("_") > 1 or word == name}
    return len(name) >= MIN_DISTINCTIVE_NAME_LENGTH and any(f"{name}_".startswith(f"{word}_") for word in words)
