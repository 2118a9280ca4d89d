"""Quarantines a test: binds its waiver to its errors and GPU families, and ends it when the flake has stopped."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction

from hud.ci.models import Failure
from hud.ci.queries.filters import filter_choices
from hud.core import signals
from hud.core.models import Repository
from hud.triage.analysis.incidents import IncidentKind
from hud.triage.analysis.waiver_endings import stopped_reason
from hud.triage.analysis.waivers import ALL_GPUS, NO_GPU, matches_error
from hud.triage.models import Activity, Incident, Waiver
from hud.triage.queries.incidents import incident_summary
from hud.triage.queries.waived_tests import clean_runs_of, errors_shown
from hud.triage.queries.waivers import open_waivers, unwaived_tests
from hud.triage.services.incident_actions import assign_incident, clean_single_line, record_activity
from hud.triage.services.waivers import (
    MAX_TEXT_LENGTH,
    add_waiver,
    check_subject,
    close_waiver,
    expiry_after,
    platform_named,
)

DEFAULT_DAYS = 14
AUTOMATION = "GPU HUD"
"""The actor of what nobody asked for."""


def waive(
    repository: Repository,
    *,
    job_name: str = "",
    test: str = "",
    gpus: Sequence[str] = (),
    signatures: Sequence[str] = (),
    any_error: bool = False,
    owner: str,
    days: int,
    reason: str,
    actor: str,
) -> Waiver:
    """Create the waiver that a person asks for. A test's covers the errors and GPU families that it has shown.

    `signatures` or `any_error`, and `gpus`, choose otherwise. A job's waiver covers any error. Raises ValueError.
    """
    job_name = job_name.strip()
    test = test.strip()
    check_subject(repository, job_name, test)
    if signatures and (any_error or job_name):
        raise ValueError("Errors can be named only for a test, and not together with any error.")
    everywhere = ALL_GPUS in map(str.lower, gpus)
    platforms = [] if everywhere else [platform_named(repository, gpu) for gpu in gpus]
    signatures = [_signature_named(repository, text) for text in signatures]
    if test:
        shown = [error for error in errors_shown(repository, test) if matches_error(signatures, error.signature, test)]
        shown = [error for error in shown if (error.gpu or NO_GPU) in platforms] or shown
        if not (signatures or any_error):
            if not shown:
                raise ValueError("This test has no known error. Name one, or choose any error.")
            signatures = [error.signature for error in shown]
        if not gpus and filter_choices(repository).gpus:
            platforms = [error.gpu or NO_GPU for error in shown]
    return add_waiver(
        repository,
        job_name=job_name,
        test=test,
        gpus=sorted(set(platforms)),
        signatures=signatures,
        owner=owner,
        expires_at=expiry_after(timedelta(days=days)),
        reason=reason,
        actor=actor,
    )


def _signature_named(repository: Repository, text: str) -> str:
    """Return the signature whose digest is `text`, or else the text."""
    text = clean_single_line(text, "error", MAX_TEXT_LENGTH)
    return (
        Failure.objects.filter(repository=repository, digest=text).values_list("signature", flat=True).first() or text
    )


@transaction.atomic
def quarantine_incident(incident: Incident, owner: str, days: int, actor: str) -> list[Waiver]:
    """Waive each test of an open flaky incident that has no waiver. If nobody has the incident, the owner gets it."""
    # The lock keeps two requests from both finding no waiver.
    incident = Incident.objects.select_for_update().get(pk=incident.pk)
    summary = incident_summary(incident)
    if incident.kind != IncidentKind.FLAKY or summary.state != "open":
        raise ValueError("Only an open incident of a flaky test can be quarantined.")
    repository = incident.repository
    tests = unwaived_tests(repository, summary.tests)
    reason = f"Flaky: incident {incident.pk}"
    waivers = [waive(repository, test=test, owner=owner, days=days, reason=reason, actor=actor) for test in tests]
    for waiver in waivers:
        text = f"quarantined {waiver.test} until {waiver.expires_at:%Y-%m-%d}"
        record_activity(repository.id, actor, Activity.Action.WAIVE, text, incident=incident)
    if waivers and not incident.assignee:
        assign_incident(incident, owner, actor)
    return waivers


def end_stopped_waivers(repository: Repository) -> None:
    """End the local waivers of tests whose flake has stopped on every GPU family that had it."""
    waivers = list(open_waivers(repository).filter(issue=None).exclude(test=""))
    clean_runs = clean_runs_of(repository, waivers)
    for waiver in waivers:
        reason = stopped_reason(clean_runs.get(waiver.pk, ()))
        if reason:
            with transaction.atomic():
                if close_waiver(waiver, AUTOMATION, reason):
                    signals.flake_stopped.send(repository=repository, waiver=waiver)
