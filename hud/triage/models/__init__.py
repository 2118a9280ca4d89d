"""The models of triage."""

from hud.triage.models.backtest import BacktestJob, DrCiVerdict
from hud.triage.models.bookkeeping import Bookmark, Change, Footprint
from hud.triage.models.decisions import Activity, Overrule, Waiver
from hud.triage.models.drains import Drain
from hud.triage.models.incidents import Incident, IncidentJob, MachineFinding
from hud.triage.models.rollups import FileDay, KeptList
from hud.triage.models.verdicts import Excuse, FailureVerdict, JobVerdict

__all__ = [
    "Activity",
    "BacktestJob",
    "Bookmark",
    "Change",
    "DrCiVerdict",
    "Drain",
    "Excuse",
    "FailureVerdict",
    "FileDay",
    "Footprint",
    "Incident",
    "IncidentJob",
    "JobVerdict",
    "KeptList",
    "MachineFinding",
    "Overrule",
    "Waiver",
]
