"""Turns what a reader asked to compare into two selections of jobs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from django.db.models import Max, Min
from django.utils import timezone

from hud.ci.models import Job, Run
from hud.ci.queries.selections import Selection
from hud.ci.queries.windows import DEFAULT_LENGTH, Window, make_window
from hud.core.analysis.weeks import WEEK
from hud.core.models import Repository
from hud.lanes.queries.changes import SAME_CHANGE_WINDOW, FleetChange, fleet_changes
from hud.triage.analysis.facts import DAY

SECOND = timedelta(seconds=1)
YEARS = range(2000, 3000)
Period = tuple[datetime, datetime]


@dataclass(frozen=True)
class ComparisonSides:
    a: Selection
    b: Selection
    change: FleetChange | None = None

    @property
    def are_periods(self) -> bool:
        return _are_alike(self.a, self.b) and self.a.until <= self.b.since

    @property
    def names(self) -> tuple[str, str]:
        """By what tells them apart."""
        if self.are_periods:
            return "Before", "After"
        a = _name(self.a, self.b)
        b = _name(self.b, self.a)
        return ("A", "B") if a == b else (a, b)


def parse_sides(repository: Repository, given: Mapping[str, str], workflows: Sequence[str] = ()) -> ComparisonSides:
    """`given` holds `change`, or any of `gpu`, `config` and each side's fields. Raises ValueError, naming the field."""
    given = {name: text.strip() for name, text in given.items()}
    change = _number(given, "change", 10**18)
    if change:
        return sides_around_change(repository, change)
    end = make_window(repository).until + SECOND
    gpu = given.get("gpu", "").lower()
    both = Selection(
        repository, end, end, "" if gpu == "all" else gpu, workflows=workflows, config=given.get("config", "")
    )
    a, b = (
        replace(
            both,
            pool=given.get(f"{side}_pool", ""),
            branch="" if pull else given.get(f"{side}_branch", given.get("branch", "")),
            pull=pull,
        )
        for side, pull in (("a", _number(given, "a_pr", 2**31)), ("b", _number(given, "b_pr", 2**31)))
    )
    a, b = _against_trunk(a, b), _against_trunk(b, a)
    first, second = _periods(a, b, _period(given, "a", end), _period(given, "b", end), end)
    return ComparisonSides(replace(a, since=first[0], until=first[1]), replace(b, since=second[0], until=second[1]))


def sides_around_change(repository: Repository, run_id: int) -> ComparisonSides:
    """Trunk's runs of the changed workflows, for a week each way or up to their neighbouring change of this kind."""
    at = Run.objects.filter(repository=repository, id=run_id).values_list("created_at", flat=True).first()
    events = (
        fleet_changes(repository, Window(at - WEEK - SAME_CHANGE_WINDOW, at + WEEK + SAME_CHANGE_WINDOW)) if at else []
    )
    # One run can be the first with both a new image and new pools. The second is what its author asks about.
    matching = [event for event in events if any(change.run_id == run_id for change in event.changes)]
    event = min(matching, key=lambda event: (event.id != run_id, event.is_image), default=None)
    if not event:
        raise ValueError(f"No change of pool, shard count or image is known to begin with run {run_id}.")
    others = [other for other in events if other.is_image == event.is_image and other.lane_ids & event.lane_ids]
    since = max([event.began_at - WEEK, *(other.done_at for other in others if other.done_at < event.began_at)])
    until = min([event.done_at + WEEK, *(other.began_at for other in others if other.began_at > event.done_at)])
    jobs = Job.objects.filter(lane__in=event.lane_ids, run_id__in={change.run_id for change in event.changes})
    gpus = set(jobs.exclude(gpu=None).values_list("gpu", flat=True))
    # A lane that moved to another family must be on both sides.
    earlier = Job.objects.filter(lane__in=event.lane_ids, created_at__range=(since, event.began_at)).exclude(gpu=None)
    gpus |= set(earlier.values_list("gpu", flat=True).distinct())
    gpu = (gpus.pop() or "") if len(gpus) == 1 else ""
    before = Selection(repository, since, event.began_at, gpu, repository.default_branch, event.workflows)
    until = max(event.done_at + SECOND, min(until, timezone.now().replace(microsecond=0) + SECOND))
    return ComparisonSides(before, replace(before, since=event.done_at, until=until), event)


def _against_trunk(side: Selection, other: Selection) -> Selection:
    return (
        replace(side, branch=side.repository.default_branch) if other.pull and not (side.pull or side.branch) else side
    )


def _are_alike(a: Selection, b: Selection) -> bool:
    return (a.pool, a.branch, a.pull) == (b.pool, b.branch, b.pull)


def _periods(
    a: Selection, b: Selection, of_a: Period | None, of_b: Period | None, end: datetime
) -> tuple[Period, Period]:
    """Sides that differ in nothing else follow one another; others share their time."""
    if _are_alike(a, b):
        if of_a:
            return of_a, of_b or (of_a[1], of_a[1] + (of_a[1] - of_a[0]))
        of_b = of_b or (end - WEEK, end)
        return (of_b[0] - (of_b[1] - of_b[0]), of_b[0]), of_b
    lives = _life(a), _life(b)
    last = max((life[1] for life in lives if life), default=end)
    shared = of_a or of_b or (last - DEFAULT_LENGTH, last)
    return of_a or lives[0] or shared, of_b or lives[1] or shared


def _life(side: Selection) -> Period | None:
    """Of a pull request, from its first run to its last."""
    if not side.pull:
        return None
    runs = Run.objects.filter(repository=side.repository, pull=side.pull)
    first, last = runs.aggregate(first=Min("created_at"), last=Max("created_at")).values()
    if not first:
        raise ValueError(f"No run of pull request #{side.pull} is stored.")
    return first, last + SECOND


def _period(given: Mapping[str, str], side: str, end: datetime) -> Period | None:
    since = _parse_time(given, f"{side}_since")
    until = _parse_time(given, f"{side}_until")
    if not since and not until:
        return None
    if since and until and since >= until:
        raise ValueError(f"{side}_since must be earlier than {side}_until.")
    until = until or max(end, (since or end) + SECOND)
    return since or until - WEEK, until


def _parse_time(given: Mapping[str, str], name: str) -> datetime | None:
    """A bare date as an end stands for the whole of that day."""
    text = given.get(name, "")
    if not text:
        return None
    # In an address, the plus sign of an offset arrives as a space.
    spelled = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text.upper().removesuffix("UTC").strip())
    try:
        moment = datetime.fromisoformat(spelled)
    except ValueError:
        moment = None
    if not moment or moment.year not in YEARS:
        raise ValueError(f"{name} must be a date like 2026-03-16, or a time like 2026-03-16 14:30, not {text[:40]!r}.")
    moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return moment + DAY if name.endswith("until") and len(spelled) <= len("2026-03-16") else moment


def _number(given: Mapping[str, str], name: str, limit: int) -> int | None:
    """A pull request may be given as 123, #123 or its address."""
    text = given.get(name, "")
    if not text:
        return None
    found = re.fullmatch(r"(?:#|.*/pull/)?(-?[0-9]{1,18})(?:/[a-z]*)?", text)
    if not found or not 0 < abs(int(found[1])) < limit:
        raise ValueError(f"{name} must be a number, not {text[:40]!r}.")
    return int(found[1])


def _name(side: Selection, other: Selection) -> str:
    parts = (
        f"#{side.pull}" if side.pull and side.pull != other.pull else "",
        side.branch if side.branch != other.branch else "",
        side.pool if side.pool != other.pool else "",
    )
    return " on ".join(filter(None, parts)) or ("Everything" if not _are_alike(side, other) else "")
