"""Repositories, the work queue, and the state of the service itself."""

from hud.core.models.lookups import AnyOf
from hud.core.models.operations import Attempts, Heartbeat
from hud.core.models.repositories import Repository
from hud.core.models.rollups import StaleInput
from hud.core.models.work import Notice, Work

__all__ = ["AnyOf", "Attempts", "Heartbeat", "Notice", "Repository", "StaleInput", "Work"]
