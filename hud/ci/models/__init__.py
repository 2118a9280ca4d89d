"""The stored facts of CI: commits, runs, jobs, logs, failures and test results."""

from hud.ci.models.commits import Commit, PullHead, PullRequest, TrunkCommit
from hud.ci.models.jobs import Artifact, Job, Lane, Run, RunSource
from hud.ci.models.logs import Failure, JobLog, LaneBaseline, UsageLog
from hud.ci.models.querysets import JobQuerySet, RunQuerySet
from hud.ci.models.results import Pack, Report, ReportedError, SkipReason, Test, TestFile, TestList

__all__ = [
    "Artifact",
    "Commit",
    "Failure",
    "Job",
    "JobLog",
    "JobQuerySet",
    "Lane",
    "LaneBaseline",
    "Pack",
    "PullHead",
    "PullRequest",
    "Report",
    "ReportedError",
    "Run",
    "RunQuerySet",
    "RunSource",
    "SkipReason",
    "Test",
    "TestFile",
    "TestList",
    "TrunkCommit",
    "UsageLog",
]
