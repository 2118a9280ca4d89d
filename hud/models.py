"""Django finds every feature's models through this module. Features import them from `hud.<feature>.models`."""

from importlib import import_module

from hud.accounts.models import ApiToken
from hud.bisection.models import Bisection, BisectionSettings, Dispatch, WorkflowTrigger
from hud.bot.models import BotAction, BotCommand, BotSettings, FlakyIssue, IncidentIssue, PullThread
from hud.ci.models.commits import Commit, PullHead, PullRequest, TrunkCommit
from hud.ci.models.jobs import Artifact, Job, Lane, Run, RunSource
from hud.ci.models.logs import Failure, JobLog, LaneBaseline, UsageLog
from hud.ci.models.results import Pack, Report, ReportedError, Test, TestFile, TestList
from hud.ci.models.shared_texts import SharedText
from hud.core.models.operations import Attempts, Heartbeat
from hud.core.models.postgres import tune_postgres
from hud.core.models.repositories import Repository
from hud.core.models.work import Notice, Work
from hud.core.queries import percentiles  # noqa: F401 (it must see the first connection being made)
from hud.features import modules_of
from hud.fleet.models import PoolDay
from hud.github.models import Access, Budget, CachedReply, GitHubApp, InstallationToken
from hud.integrations.jenkins.models import JenkinsBuild, JenkinsServer
from hud.lanes.models import LaneChange, LaneRun, LaneSample, StaleRun
from hud.mail.models import Alert, AlertChannel, Message, Subscription, WeeklyReport
from hud.maintenance.models import DrainSettings
from hud.nightlies.models import Image
from hud.owners.models import OwnedFile, OwnerSource
from hud.releases.models import Backport, BotComment, BranchSummary, BranchTest, UntrustedComment
from hud.sync.models import Delivery
from hud.triage.models.backtest import BacktestJob, DrCiVerdict
from hud.triage.models.bookkeeping import Bookmark, Change, Footprint
from hud.triage.models.decisions import Activity, Overrule, Waiver
from hud.triage.models.drains import Drain
from hud.triage.models.incidents import Incident, IncidentJob, MachineFinding
from hud.triage.models.rollups import FileDay, KeptList
from hud.triage.models.verdicts import Excuse, FailureVerdict, JobVerdict
from hud.usage.models import DayGpuTime, JobGpuTime, UsageEvidence

for _name in modules_of("models"):
    import_module(_name)

__all__ = [
    "Access",
    "Activity",
    "Alert",
    "AlertChannel",
    "ApiToken",
    "Artifact",
    "Attempts",
    "Backport",
    "BacktestJob",
    "Bisection",
    "BisectionSettings",
    "Bookmark",
    "BotAction",
    "BotCommand",
    "BotComment",
    "BotSettings",
    "BranchSummary",
    "BranchTest",
    "Budget",
    "CachedReply",
    "Change",
    "Commit",
    "DayGpuTime",
    "Delivery",
    "Dispatch",
    "DrCiVerdict",
    "Drain",
    "DrainSettings",
    "Excuse",
    "Failure",
    "FailureVerdict",
    "FileDay",
    "FlakyIssue",
    "Footprint",
    "GitHubApp",
    "Heartbeat",
    "Image",
    "Incident",
    "IncidentIssue",
    "IncidentJob",
    "InstallationToken",
    "JenkinsBuild",
    "JenkinsServer",
    "Job",
    "JobGpuTime",
    "JobLog",
    "JobVerdict",
    "KeptList",
    "Lane",
    "LaneBaseline",
    "LaneChange",
    "LaneRun",
    "LaneSample",
    "MachineFinding",
    "Message",
    "Notice",
    "Overrule",
    "OwnedFile",
    "OwnerSource",
    "Pack",
    "PoolDay",
    "PullHead",
    "PullRequest",
    "PullThread",
    "Report",
    "ReportedError",
    "Repository",
    "Run",
    "RunSource",
    "SharedText",
    "StaleRun",
    "Subscription",
    "Test",
    "TestFile",
    "TestList",
    "TrunkCommit",
    "UntrustedComment",
    "UsageEvidence",
    "UsageLog",
    "Waiver",
    "WeeklyReport",
    "Work",
    "WorkflowTrigger",
    "tune_postgres",
]
