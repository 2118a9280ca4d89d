"""What changed between a variant's last good night and its first bad one."""

from collections.abc import Sequence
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
    """One property, such as the ROCm version, with its values on the good and the bad night."""

    what: str
    good: str
    bad: str


@dataclass
class NightlyBreakage:
    """A variant's consecutive bad nights, with the good night before and the one that fixed it, if any."""

    variant: NightlyVariant
    good: NightResult | None
    bad: list[NightResult]
    fixed: NightResult | None = None
    good_job: Job | None = None
    bad_job: Job | None = None
    differences: list[NightDifference] = field(default_factory=list)
    commits: int | None = None
    """How many commits the workflow's own branch gained, from the good night's to the first bad night's."""

    @property
    def bad_nights(self) -> int:
        """The number of nights on which the variant failed."""
        return len({result.night for result in self.bad})

    @property
    def failed_before_its_tag(self) -> bool:
        """Whether the good job's log names an image and the bad job's does not."""
        return bool(self.good_job and self.bad_job and self.good_job.images.all() and not self.bad_job.images.all())


def nightly_breakages(
    repository: Repository, workflows: Sequence[Nightly], first_night: date
) -> tuple[list[NightlyBreakage], int]:
    """Return up to `MAX_BREAKAGES` breakages that reach `first_night` or later, and how many there are in all.

    Ongoing ones come first, and then the latest.
    """
    breakages: list[NightlyBreakage] = []
    for workflow in workflows:
        for variant in workflow.variants:
            breakages.extend(breakage for breakage in _breakages(variant) if breakage.bad[-1].night >= first_night)
    breakages.sort(key=_display_order)
    shown = breakages[:MAX_BREAKAGES]
    _compare_jobs(repository, shown)
    return shown, len(breakages)


def _display_order(breakage: NightlyBreakage) -> tuple[bool, int, str]:
    return breakage.fixed is not None, -breakage.bad[0].night.toordinal(), breakage.variant.lane.name


def _compare_jobs(repository: Repository, breakages: Sequence[NightlyBreakage]) -> None:
    """Fill in each breakage's last good and first bad job, their differences and the commits between them."""
    job_ids = [result.job for breakage in breakages for result in (breakage.good, breakage.bad[0]) if result]
    jobs = listed_jobs(repository).prefetch_related("images").in_bulk(job_ids)
    commits = TrunkCommit.objects.filter(repository=repository, commit__sha__in={job.sha for job in jobs.values()})
    rows = commits.values_list("branch", "commit__sha", "position")
    positions = {(branch, sha): position for branch, sha, position in rows}
    for breakage in breakages:
        good = jobs.get(breakage.good.job) if breakage.good else None
        bad = jobs.get(breakage.bad[0].job)
        breakage.good_job = good
        breakage.bad_job = bad
        if good and bad:
            breakage.differences = night_differences(good, bad)
            first = positions.get((bad.branch, good.sha))
            last = positions.get((bad.branch, bad.sha))
            if first is not None and last is not None and last > first:
                breakage.commits = last - first


def _breakages(variant: NightlyVariant) -> list[NightlyBreakage]:
    """Return the variant's breakages, oldest first.

    A night with no result neither ends a breakage nor starts one.
    """
    breakages = []
    good = None
    current = None
    for result in variant.results:
        if result.failed and current:
            current.bad.append(result)
        elif result.failed:
            current = NightlyBreakage(variant, good, [result])
            breakages.append(current)
        elif result.passed:
            if current:
                current.fixed = result
            good = result
            current = None
    return breakages


def night_differences(good: Job, bad: Job) -> list[NightDifference]:
    """Return the properties of the image and the machine that differ between two jobs.

    What one of the two logs does not say is not a change.
    """
    before = _described(good)
    after = _described(bad)
    return [NightDifference(what, old, after[what]) for what, old in before.items() if after.get(what, old) != old]


def _described(job: Job) -> dict[str, str]:
    """Return what is known of the job's image and machine, by label."""
    facts: dict[str, str | None] = {}
    image = min(job.images.all(), key=lambda item: item.pk, default=None)
    if image:
        facts = {label: getattr(image, name) for name, label in IMAGE_LABELS.items()}
        if not any(facts.values()):
            facts = {"Tag": image.tag}
        facts.update(image.ingredients)
    facts |= {label: facts.get(label) or getattr(job, name) for name, label in JOB_LABELS.items()}
    return {label: value for label, value in facts.items() if value}
