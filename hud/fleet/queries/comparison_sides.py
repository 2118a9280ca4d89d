"""Turns what a reader asked to compare into two selections of jobs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from django.db.models import Max, Min
from django.utils import timezone

from hud.ci.models import Job, Run
from hud.ci.queries.selections import DEFAULT_LENGTH, Selection
from hud.core.analysis.weeks import WEEK
from hud.core.models import Repository
from hud.lanes.queries.changes import SAME_CHANGE_WINDOW, FleetChange, fleet_changes
from hud.triage.analysis.facts import DAY

SECOND = timedelta(seconds=1)
YEARS = range(2000, 3000)
Period = tuple[datetime, datetime]


@dataclass(frozen=True)
class ComparisonSides:
    """The two selections of jobs to compare, and the fleet change between them if there is one."""

    a: Selection
    b: Selection
    change: FleetChange | None = None

    @property
    def are_periods(self) -> bool:
        """Whether the sides differ only in that A is earlier than B."""
        return _same_filters(self.a, self.b) and self.a.until <= self.b.since

    @property
    def names(self) -> tuple[str, str]:
        """The names of the two sides, made of what distinguishes them."""
        if self.are_periods:
            return "Before", "After"
        a = _side_name(self.a, self.b)
        b = _side_name(self.b, self.a)
        return ("A", "B") if a == b else (a, b)


def parse_sides(repository: Repository, given: Mapping[str, str], workflows: Sequence[str] = ()) -> ComparisonSides:
    """Build the two sides from query parameters, or raise a ValueError that names the invalid one.

    `given` has `change`, or any of `gpu`, `config` and each side's fields, such as `a_pool`.
    """
    given = {name: text.strip() for name, text in given.items()}
    change = _parse_number(given, "change", 10**18)
    if change:
        return sides_around_change(repository, change)
    end = Selection.latest(repository).last + SECOND
    gpu = given.get("gpu", "").lower()
    both = Selection(
        repository, end, end, "" if gpu == "all" else gpu, workflows=workflows, config=given.get("config", "")
    )
    a = _parse_side(given, "a", both)
    b = _parse_side(given, "b", both)
    a = _against_trunk(a, b)
    b = _against_trunk(b, a)
    period_a = _parse_period(given, "a", end)
    period_b = _parse_period(given, "b", end)
    (a_since, a_until), (b_since, b_until) = _periods(a, b, period_a, period_b, end)
    return ComparisonSides(replace(a, since=a_since, until=a_until), replace(b, since=b_since, until=b_until))


def sides_around_change(repository: Repository, run_id: int) -> ComparisonSides:
    """Return the sides before and after the fleet change that began with this run, or raise ValueError.

    They are trunk's runs of the changed workflows, for a week each way or up to the neighbouring change of this kind.
    """
    at = Run.objects.filter(repository=repository, id=run_id).values_list("created_at", flat=True).first()
    reach = WEEK + SAME_CHANGE_WINDOW
    events = fleet_changes(Selection.through(repository, at - reach, at + reach)) if at else []
    # One run can be the first with both a new image and new pools. The second is what its author asks about.
    matching = [event for event in events if any(change.run_id == run_id for change in event.changes)]
    event = min(matching, key=lambda event: (event.id != run_id, event.is_image), default=None)
    if not event:
        raise ValueError(f"No change of pool, shard count or image is known to begin with run {run_id}.")
    others = [other for other in events if other.is_image == event.is_image and other.lane_ids & event.lane_ids]
    since = max([event.began_at - WEEK, *(other.done_at for other in others if other.done_at < event.began_at)])
    until = min([event.done_at + WEEK, *(other.began_at for other in others if other.began_at > event.done_at)])
    gpu = _only_gpu_family(event, since)
    before = Selection(repository, since, event.began_at, gpu, repository.default_branch, event.workflows)
    until = max(event.done_at + SECOND, min(until, timezone.now().replace(microsecond=0) + SECOND))
    return ComparisonSides(before, replace(before, since=event.done_at, until=until), event)


def _only_gpu_family(event: FleetChange, since: datetime) -> str:
    """Return the GPU family of the changed lanes, or "" unless they had exactly one from `since` to the change."""
    jobs = Job.objects.filter(lane__in=event.lane_ids, run_id__in={change.run_id for change in event.changes})
    gpus = set(jobs.exclude(gpu=None).values_list("gpu", flat=True))
    # A lane that moved to another family must be on both sides.
    earlier = Job.objects.filter(lane__in=event.lane_ids, created_at__range=(since, event.began_at)).exclude(gpu=None)
    gpus |= set(earlier.values_list("gpu", flat=True).distinct())
    if len(gpus) != 1:
        return ""
    return gpus.pop() or ""


def _parse_side(given: Mapping[str, str], side: str, both: Selection) -> Selection:
    """Narrow `both` to the pool, and the pull request or branch, that are given for side `a` or `b`."""
    pull = _parse_number(given, f"{side}_pr", 2**31)
    branch = "" if pull else given.get(f"{side}_branch", given.get("branch", ""))
    return replace(both, pool=given.get(f"{side}_pool", ""), branch=branch, pull=pull)


def _against_trunk(side: Selection, other: Selection) -> Selection:
    """Put a side on the default branch if it names none and the other side is a pull request."""
    if other.pull and not (side.pull or side.branch):
        return replace(side, branch=side.repository.default_branch)
    return side


def _same_filters(a: Selection, b: Selection) -> bool:
    """Return whether the sides have the same pool, branch and pull request."""
    return (a.pool, a.branch, a.pull) == (b.pool, b.branch, b.pull)


def _periods(
    a: Selection, b: Selection, period_a: Period | None, period_b: Period | None, end: datetime
) -> tuple[Period, Period]:
    """Fill in the periods that were not given.

    Sides that differ in nothing else follow one another; others share their time.
    """
    if _same_filters(a, b):
        if period_a:
            since, until = period_a
            return period_a, period_b or (until, until + (until - since))
        since, until = period_b or (end - WEEK, end)
        return (since - (until - since), since), (since, until)
    pull_a = _pull_period(a)
    pull_b = _pull_period(b)
    last = max((until for _, until in filter(None, (pull_a, pull_b))), default=end)
    shared = period_a or period_b or (last - DEFAULT_LENGTH, last)
    return period_a or pull_a or shared, period_b or pull_b or shared


def _pull_period(side: Selection) -> Period | None:
    """Return the period from the first to the last run of the side's pull request, if it is one."""
    if not side.pull:
        return None
    runs = Run.objects.filter(repository=side.repository, pull=side.pull)
    first, last = runs.aggregate(first=Min("created_at"), last=Max("created_at")).values()
    if not first:
        raise ValueError(f"No run of pull request #{side.pull} is stored.")
    return first, last + SECOND


def _parse_period(given: Mapping[str, str], side: str, end: datetime) -> Period | None:
    """Read a side's period, if it is given. A missing end is `end`, and a missing start a week before the end."""
    since = _parse_time(given, f"{side}_since")
    until = _parse_time(given, f"{side}_until")
    if not since and not until:
        return None
    if since and until and since >= until:
        raise ValueError(f"{side}_since must be earlier than {side}_until.")
    until = until or max(end, (since or end) + SECOND)
    return since or until - WEEK, until


def _parse_time(given: Mapping[str, str], name: str) -> datetime | None:
    """Read a parameter as a UTC time. A bare date as an end stands for the whole of that day."""
    text = given.get(name, "")
    if not text:
        return None
    # In a URL, the plus sign of an offset arrives as a space.
    iso_text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text.upper().removesuffix("UTC").strip())
    try:
        parsed = datetime.fromisoformat(iso_text)
    except ValueError:
        parsed = None
    if not parsed or parsed.year not in YEARS:
        raise ValueError(f"{name} must be a date like 2026-03-16, or a time like 2026-03-16 14:30, not {text[:40]!r}.")
    parsed = parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    return parsed + DAY if name.endswith("until") and len(iso_text) <= len("2026-03-16") else parsed


def _parse_number(given: Mapping[str, str], name: str, limit: int) -> int | None:
    """Read a parameter as a number below `limit`. A pull request may be given as 123, #123 or its URL."""
    text = given.get(name, "")
    if not text:
        return None
    match = re.fullmatch(r"(?:#|.*/pull/)?(-?[0-9]{1,18})(?:/[a-z]*)?", text)
    if not match or not 0 < abs(int(match[1])) < limit:
        raise ValueError(f"{name} must be a number, not {text[:40]!r}.")
    return int(match[1])


def _side_name(side: Selection, other: Selection) -> str:
    """Name a side by the pull request, branch and pool in which it differs from the other."""
    parts = []
    if side.pull and side.pull != other.pull:
        parts.append(f"#{side.pull}")
    if side.branch and side.branch != other.branch:
        parts.append(side.branch)
    if side.pool and side.pool != other.pool:
        parts.append(side.pool)
    if parts:
        return " on ".join(parts)
    return "" if _same_filters(side, other) else "Everything"
