"""Moves overrules, waivers and incidents along when a test's id or a failure's signature is corrected."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from hud.ci.models import Failure, Job
from hud.ci.queries.results import pruned_until
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.models import FileDay, Incident, Overrule, Waiver
from hud.triage.services.waivers import waivers_changed
from ingest.parsers.logs.successors import is_respelling

Successors = Sequence[tuple[Failure, Sequence[Failure]]]
"""Each replaced failure of a job, with the failures that continue it."""


def follow_renamed_tests(repository: Repository, renames: Mapping[str, str], file_ids: Collection[int]) -> None:
    """Respell ids in waivers and incidents, and drop the rollups that the rebuild will write under the new ids."""
    _rename_waivers(repository, renames)
    _add_to_incidents(Incident.objects.filter(repository=repository), {old: [new] for old, new in renames.items()})
    first_day = pruned_until(repository).date()
    for batch in batches(file_ids):
        FileDay.objects.filter(file_id__in=batch, day__gt=first_day).delete()


def follow_replaced_failures(repository: Repository, job: Job, successors: Successors) -> None:
    """Point what people decided about a job's old failures at the new ones."""
    _move_overrules(job, successors)
    new_ids: dict[str | None, list[str]] = {}
    for old, continuing in successors:
        tests = [new.test for new in continuing if new.test and new.test != old.test]
        if tests:
            new_ids.setdefault(old.test, []).extend(tests)
    _follow_signatures(repository, job, successors)
    if not new_ids:
        return
    _add_to_incidents(Incident.objects.filter(members__job=job), new_ids)
    respelled = {old: tests[0] for old, tests in new_ids.items() if old and is_respelling(old, tests[0])}
    _rename_waivers(repository, respelled)
    targets = {old: tests for old, tests in new_ids.items() if old and "::" not in old and old not in respelled}
    signatures = {new.test: new.signature for _, continuing in successors for new in continuing}
    _extend_waivers(repository, targets, signatures)


def _move_overrules(job: Job, successors: Successors) -> None:
    """Replace each overrule with one for each successor. Where two old failures became one, the latest holds."""
    by_key = {_key(old): continuing for old, continuing in successors if continuing}
    moved: dict[tuple[str | None, str], tuple[Overrule, Failure]] = {}
    replaced = []
    for overrule in Overrule.objects.filter(job=job).exclude(digest="").order_by("created_at", "id"):
        if _key(overrule) in by_key:
            replaced.append(overrule.pk)
            moved |= {_key(new): (overrule, new) for new in by_key[_key(overrule)]}
    if not replaced:
        return
    Overrule.objects.filter(pk__in=replaced).delete()
    for overrule, new in moved.values():
        overrule.pk = None
        overrule.test = new.test
        overrule.digest = new.digest
        overrule.save(force_insert=True)


def _key(subject: Failure | Overrule) -> tuple[str | None, str]:
    """Return what an overrule is matched by: the test, or without one the signature's digest."""
    return (subject.test, "") if subject.test else (None, subject.digest)


def _add_to_incidents(incidents: Iterable[Incident], new_ids: Mapping[str | None, list[str]]) -> None:
    """List the new ids beside the old, so that the regrouped failures continue the incident and keep its notes."""
    for incident in incidents:
        added = {test for old in incident.tests or [None] for test in new_ids.get(old, ())}
        if not added <= set(incident.tests):
            Incident.objects.filter(pk=incident.pk).update(tests=sorted({*incident.tests, *added}))


def _rename_waivers(repository: Repository, renames: Mapping[str, str]) -> None:
    """Respell local waivers. One from an issue follows the issue's title."""
    for waiver in Waiver.objects.filter(repository=repository, issue=None).exclude(test="") if renames else ():
        if waiver.test in renames:
            Waiver.objects.filter(pk=waiver.pk).update(test=renames[waiver.test])


def _follow_signatures(repository: Repository, job: Job, successors: Successors) -> None:
    """Add to a waiver the new signature of an error that it was bound to.

    Only jobs from before the waiver count. In a later one, a log may have shown that the error was another.
    """
    changed = {
        (old.test, old.signature): new.signature
        for old, continuing in successors
        for new in continuing
        if old.test and new.test and new.signature != old.signature
        if new.test == old.test or is_respelling(old.test, new.test)
    }
    for batch in batches({test for test, _ in changed}):
        for waiver in Waiver.objects.filter(repository=repository, test__in=batch, opened_at__gte=job.created_at):
            added = {changed.get((waiver.test, old), old) for old in waiver.signatures} - set(waiver.signatures)
            if added:
                waiver.signatures = sorted({*waiver.signatures, *added})
                waiver.save(update_fields=["signatures"])
                waivers_changed(repository, [waiver])


def _extend_waivers(
    repository: Repository, targets: Mapping[str, list[str]], signatures: Mapping[str | None, str]
) -> None:
    """Copy a waiver of a whole program to the tests that are now named inside it. It still covers the program."""
    local = Waiver.objects.filter(repository=repository, issue=None)
    for batch in batches(targets):
        for waiver in local.filter(test__in=batch):
            copied = local.filter(opened_at=waiver.opened_at).values_list("test", flat=True)
            for test in sorted(set(targets[waiver.test]) - set(copied)):
                waiver.pk = None
                waiver.test = test
                waiver.signatures = waiver.signatures and [signatures[test]]
                waiver.save(force_insert=True)
