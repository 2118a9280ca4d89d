"""Decides whether a workflow's runs test different things, which their parameters name."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from hud.core.analysis.grouping import group_by

MIN_RETURNS = 2
"""One return to earlier parameters may be an upgrade that was taken back."""


class ParameterizedRun(NamedTuple):
    """What a run tested, and with which parameters."""

    sha: str
    branch: str
    parameters: str


def are_variants(runs: Sequence[ParameterizedRun]) -> bool:
    """Return whether runs, in time order, have different parameters on one commit or by turns on one branch.

    Parameters that only change for good, as in an upgrade, continue one history.
    """
    by_commit = group_by((run for run in runs if run.sha), lambda run: run.sha)
    if any(len({run.parameters for run in group}) > 1 for group in by_commit.values()):
        return True
    for group in group_by(runs, lambda run: run.branch).values():
        turns = [parameters for parameters, _ in groupby(run.parameters for run in group)]
        if len(turns) - len(set(turns)) >= MIN_RETURNS:
            return True
    return False
