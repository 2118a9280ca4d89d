"""Decides what state a host is in now, whatever it did earlier in the chosen time."""

from datetime import timedelta
from enum import StrEnum

from hud.triage.analysis.hosts import HostState

IDLE_AFTER = timedelta(days=3)


class PresentState(StrEnum):
    """A host's state now, in the order in which pages list hosts."""

    SUSPECT = "suspect"
    DRAINED = "drained"
    BURN_IN = "burn_in"
    SILENT = "silent"
    """It takes no jobs while its pool runs them."""
    SLOW = "slow"
    RECOVERED = "recovered"
    HEALTHY = "healthy"
    NOT_COMPARABLE = "not_comparable"
    IDLE = "idle"
    """It has had no job for days, and its pool too few to tell why."""


def present_state(
    state: HostState, incident_is_open: bool | None, *, silent: bool, slow: bool, quiet: timedelta
) -> PresentState:
    """Return a host's state now. `state` is over the chosen time, and `quiet` is how long it has had no job.

    `incident_is_open` is None for a host that has never had an incident.
    """
    was_suspect = state == HostState.SUSPECT
    applies = {
        PresentState.SUSPECT: was_suspect if incident_is_open is None else incident_is_open,
        PresentState.SILENT: silent,
        PresentState.SLOW: slow,
        PresentState.IDLE: quiet >= IDLE_AFTER,
        PresentState.RECOVERED: was_suspect,
    }
    return next((present for present, holds in applies.items() if holds), PresentState(state))
