"""What changed between a variant's last good night and its first bad one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from hud.ci.models import Job, TrunkCommit
from hud.core.models import Repository
from hud.nightlies.queries.nightlies import Nightly, NightlyVariant, NightResult
from hud.triage.queries.jobs import listed_jobs

MAX_BREAKAGES = 10
IMAGE_LABELS = {"commit": "Source commit", "rocm": "ROCm", "os": "OS", "python": "Python", "family": "GPU family"}
JOB_LABELS = {"image": "CI image", "rocm": "ROCm", "driver": "Driver", "pool": "Pool", "host": "Host"}


class NightDifference(NamedTuple):
    what: str
    good: str
    bad: str


@dataclass
class NightlyBreakage:
    """A stretch of bad nights."""

    variant: NightlyVariant
    good: NightResult | None
    bad: list[NightResult]
    fixed: NightResult | None = None
    good_job: Job | None = None
    bad_job: Job | None = None
    differences: list[NightDifference] = field(default_factory=list)
    commits: int | None = None
    """On the workflow's own branch, from the good night's to the first bad night's."""

    @property
    def bad_nights(self) -> int:
        return len({result.night for result in self.bad})

    @property
    def failed_before_its_tag(self) -> bool:
        return bool(self.good_job and self.bad_job and self.good_job.images.all() and not self.bad_job.images.all())


def nightly_breakages(
    repository: Repository, workflows: Sequence[Nightly], first_night: date
) -> tuple[list[NightlyBreakage], int]:
    """The first few, those that go on and then the latest first, and how many there are."""
    found = [item for workflow in workflows for variant in workflow.variants for item in _breakages(variant)]
    found = [item for item in found if item.bad[-1].night >= first_night]
    found.sort(key=lambda item: (item.fixed is not None, -item.bad[0].night.toordinal(), item.variant.lane.name))
    shown = found[:MAX_BREAKAGES]
    ids = [result.job for item in shown for result in (item.good, item.bad[0]) if result]
    jobs = listed_jobs(repository).prefetch_related("images").in_bulk(ids)
    line = TrunkCommit.objects.filter(repository=repository, commit__sha__in={job.sha for job in jobs.values()})
    positions = {(branch, sha): place for branch, sha, place in line.values_list("branch", "commit__sha", "position")}
    for item in shown:
        item.good_job, item.bad_job = jobs.get(item.good and item.good.job), jobs.get(item.bad[0].job)
        good = item.good_job
        if good and (bad := item.bad_job):
            item.differences = night_differences(good, bad)
            first = positions.get((bad.branch, good.sha))
            last = positions.get((bad.branch, bad.sha))
            item.commits = last - first if first is not None and last is not None and last > first else None
    return shown, len(found)


def _breakages(variant: NightlyVariant) -> Iterator[NightlyBreakage]:
    """A night with no result neither ends a break nor starts one."""
    good = None
    current = None
    for result in variant.results:
        if result.failed and current:
            current.bad.append(result)
        elif result.failed:
            yield (current := NightlyBreakage(variant, good, [result]))
        elif result.passed:
            if current:
                current.fixed = result
            good = result
            current = None


def night_differences(good: Job, bad: Job) -> list[NightDifference]:
    """What one of the two logs does not say is not a change."""
    before = _described(good)
    after = _described(bad)
    return [NightDifference(what, old, after[what]) for what, old in before.items() if after.get(what, old) != old]


def _described(job: Job) -> dict[str, str]:
    facts: dict[str, str | None] = {}
    image = min(job.images.all(), key=lambda item: item.pk, default=None)
    if image:
        facts = {label: getattr(image, name) for name, label in IMAGE_LABELS.items()}
        facts = {**(facts if any(facts.values()) else {"Tag": image.tag}), **image.ingredients}
    facts |= {label: facts.get(label) or getattr(job, name) for name, label in JOB_LABELS.items()}
    return {label: value for label, value in facts.items() if value}
