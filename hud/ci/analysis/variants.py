"""Decides whether a workflow's runs test different things, by their parameters or by their results."""

from collections.abc import Collection, Sequence
from itertools import groupby
from typing import NamedTuple

from hud.core.analysis.grouping import group_by

MIN_RETURNS = 2
"""One return to earlier parameters may be an upgrade that was taken back."""
MIN_SCHEDULED_FAILURES = 3


class ParameterizedRun(NamedTuple):
    """What a run tested, and with which parameters."""

    sha: str
    branch: str
    parameters: str


def are_variants(runs: Sequence[ParameterizedRun], *, by_turns_only: bool = False) -> bool:
    """Return whether runs, in time order, have different parameters on one commit or by turns on one branch.

    Parameters that only change for good, as in an upgrade, continue one history.
    """
    by_commit = group_by((run for run in runs if run.sha), lambda run: run.sha)
    if not by_turns_only and any(len({run.parameters for run in group}) > 1 for group in by_commit.values()):
        return True
    for group in group_by(runs, lambda run: run.branch).values():
        turns = [parameters for parameters, _ in groupby(run.parameters for run in group)]
        if len(turns) - len(set(turns)) >= MIN_RETURNS:
            return True
    return False


class TrunkJob(NamedTuple):
    """One result of a job on trunk, with the tests and signatures of its failures."""

    sha: str
    scheduled: bool
    passed: bool
    errors: Collection[object]


def schedule_differs(jobs: Sequence[TrunkJob]) -> bool:
    """Return whether a job's scheduled runs test something that its other runs do not. `jobs` are in time order.

    They do if one error, which the others never had, failed them in a row on several commits that the others passed.
    """
    others = [job for job in jobs if not job.scheduled]
    passing = {job.sha for job in others if job.passed}
    common_errors = {error for job in others for error in job.errors}
    commits_of: dict[object, set[str]] = {}
    for job in jobs:
        if job.scheduled:
            errors = set(job.errors) - common_errors
            commits_of = {error: commits_of.get(error, set()) | ({job.sha} & passing) for error in errors}
            if any(len(commits) >= MIN_SCHEDULED_FAILURES for commits in commits_of.values()):
                return True
    return False
