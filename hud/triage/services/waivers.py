"""Local waivers, and what any change of waivers sets off. Refusals raise ValueError."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from hud.ci.models import Failure, Job
from hud.ci.queries.filters import filter_choices
from hud.core.models import Repository
from hud.core.services.conventions import conventions
from hud.triage.analysis.waivers import matches_lane, matches_platforms, matches_test
from hud.triage.models import Activity, Change, Waiver
from hud.triage.queries.rollups import stored_tests
from hud.triage.queries.waivers import lane_names, open_waivers
from hud.triage.services.changes import mark_for_triage
from hud.triage.services.incident_actions import MAX_NAME_LENGTH, clean_single_line, record_activity

MAX_WAIVER_DURATION = timedelta(days=90)
MAX_TEXT_LENGTH = 1000
ALREADY_ENDED = "This waiver has ended already."


@transaction.atomic
def add_waiver(
    repository: Repository,
    *,
    job_name: str = "",
    test: str = "",
    gpus: Sequence[str] = (),
    signatures: Sequence[str] = (),
    owner: str,
    expires_at: datetime,
    reason: str,
    actor: str,
) -> Waiver:
    """Create a waiver for one test, or for the jobs that a `Lane.name` or its leading parts name.

    No `gpus` means all, and no `signatures` any error. `quarantine.waive` chooses both from what a test has shown.
    """
    job_name = job_name.strip()
    test = test.strip()
    now = timezone.now()
    check_subject(repository, job_name, test)
    expiry_after(expires_at - now)
    waiver = Waiver.objects.create(
        repository=repository,
        job_name=job_name,
        test=test,
        platforms=sorted({platform_named(repository, gpu) for gpu in gpus}),
        signatures=sorted(set(signatures)),
        owner=clean_single_line(owner, "owner", MAX_NAME_LENGTH).removeprefix("@"),
        reason=clean_single_line(reason, "reason", MAX_TEXT_LENGTH),
        opened_at=now,
        expires_at=expires_at,
    )
    text = f"waived {job_name or test} until {expires_at:%Y-%m-%d}, owned by {waiver.owner}: {waiver.reason}"
    record_activity(repository.id, actor, Activity.Action.WAIVE, text)
    waivers_changed(repository, [waiver])
    return waiver


def check_subject(repository: Repository, job_name: str, test: str) -> None:
    """Raise ValueError unless either a stored job or a stored test is named."""
    if bool(job_name) == bool(test):
        raise ValueError("Name either a job or a test.")
    if job_name and not any(matches_lane(job_name, lane) for lane in lane_names(repository).values()):
        raise ValueError("No job has this name. Write it as 'workflow / job (config)'.")
    failed = Failure.objects.filter(repository=repository, test=test)
    if test and not stored_tests(repository, [test]) and not failed.exists():
        raise ValueError("No test has this id. Write it as 'file::Class::name'.")


def expiry_after(duration: timedelta) -> datetime:
    """Return the time at which a waiver of this duration expires, or raise ValueError if that is not allowed."""
    if not timedelta() < duration <= MAX_WAIVER_DURATION:
        raise ValueError(f"A waiver must expire within the next {MAX_WAIVER_DURATION.days} days.")
    return timezone.now() + duration


def platform_named(repository: Repository, name: str) -> str:
    """Return the GPU family that a family, model or gfx target names, or a platform of some lane, such as `rocm`."""
    name = clean_single_line(name, "GPU family", MAX_NAME_LENGTH).lower()
    used = filter_choices(repository).gpus
    known = [family.name for family in conventions().families]
    family = (
        name if name in (*used, *known) else conventions().family_of_gfx(name) or conventions().family_named_in(name)
    )
    if family:
        return family
    if any(matches_platforms([name], lane, gpu) for lane in lane_names(repository).values() for gpu in (None, *used)):
        return name
    raise ValueError(f"No GPU family is called '{name}'. Choose from {', '.join(used or known)}.")


@transaction.atomic
def end_waiver(waiver: Waiver, actor: str) -> None:
    """End a local waiver. Jobs that ran while it was open stay covered."""
    _check_local(waiver)
    if not close_waiver(waiver, actor):
        raise ValueError(ALREADY_ENDED)


def close_waiver(waiver: Waiver, actor: str, reason: str = "") -> bool:
    """End a waiver and record who did, unless it has ended. Return whether it was open."""
    end = {"closed_at": timezone.now(), "end_reason": reason or f"Ended by {actor}."}
    if not open_waivers(waiver.repository).filter(pk=waiver.pk).update(**end):
        return False
    waiver.refresh_from_db(fields=list(end))
    text = f"ended the waiver of {waiver.job_name or waiver.test}{f'. {reason}' if reason else ''}"
    record_activity(waiver.repository_id, actor, Activity.Action.END_WAIVER, text)
    waivers_changed(waiver.repository, [waiver])
    return True


@transaction.atomic
def renew_waiver(waiver: Waiver, days: int, actor: str) -> None:
    """Make an open local waiver expire in so many days from now. Its owner is warned again before then."""
    _check_local(waiver)
    expires_at = expiry_after(timedelta(days=days))
    if not open_waivers(waiver.repository).filter(pk=waiver.pk).update(expires_at=expires_at, warned=False):
        raise ValueError(ALREADY_ENDED)
    waiver.refresh_from_db(fields=["expires_at", "warned"])
    text = f"renewed the waiver of {waiver.job_name or waiver.test} until {expires_at:%Y-%m-%d}"
    record_activity(waiver.repository_id, actor, Activity.Action.WAIVE, text)


def _check_local(waiver: Waiver) -> None:
    if waiver.issue:
        raise ValueError(f"This waiver comes from issue #{waiver.issue}. Close the issue to end it.")


def expire_all_waivers() -> None:
    """Close every repository's waivers whose time is up."""
    due = Waiver.objects.filter(closed_at=None, expires_at__lte=timezone.now())
    for repository in Repository.objects.filter(pk__in=due.values("repository_id")):
        expire_waivers(repository)


def expire_waivers(repository: Repository) -> None:
    """Close the waivers whose time is up, and mark their jobs for triage."""
    due = Waiver.objects.filter(repository=repository, closed_at=None, expires_at__lte=timezone.now())
    expired = list(due)
    if expired:
        with transaction.atomic():
            due.filter(pk__in=[waiver.pk for waiver in expired]).update(closed_at=F("expires_at"))
            waivers_changed(repository, expired)


def waivers_changed(repository: Repository, waivers: Collection[Waiver]) -> None:
    """Mark for triage the failed jobs that these waivers cover, or covered."""
    job_names = {waiver.job_name for waiver in waivers if waiver.job_name}
    test_names = {waiver.test for waiver in waivers if waiver.test}
    jobs: set[int] = set()
    if job_names:
        lanes = [
            lane_id
            for lane_id, lane in lane_names(repository).items()
            if any(matches_lane(name, lane) for name in job_names)
        ]
        jobs.update(Job.objects.filter(lane__in=lanes, failed=True).values_list("id", flat=True))
    if test_names:
        failures = Failure.objects.filter(repository=repository).exclude(test=None).order_by()
        short_names = {name.rpartition("::")[2] for name in test_names}
        failed_tests = (test for test in failures.values_list("test", flat=True).distinct() if test)
        tests = [
            test
            for test in failed_tests
            if test.rpartition("::")[2] in short_names and any(matches_test(name, test) for name in test_names)
        ]
        jobs.update(failures.filter(test__in=tests, recovered=False).values_list("job_id", flat=True))
    mark_for_triage(repository, Change.Kind.VERDICT, sorted(jobs))
