"""How often the verdicts were wrong: excuses that trunk then disproved, and people's overrules."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import F, Q, QuerySet

from hud.ci.models import Commit, Failure, PullRequest, conditions
from hud.ci.queries.selections import Selection
from hud.core.models import Repository
from hud.triage.analysis.stats import wilson_interval
from hud.triage.models import Excuse, Incident, JobVerdict, Overrule


class ExcuseRow(NamedTuple):
    """The fields of an `Excuse` that are needed to count it."""

    id: int
    pull: int
    test: str | None
    digest: str
    verdict: str
    live: bool


@dataclass(frozen=True)
class RateCount:
    """A count of wrong or failed cases out of a total."""

    name: str
    wrong: int
    total: int

    @property
    def rate(self) -> float | None:
        """The share that is wrong, or None without any case."""
        return self.wrong / self.total if self.total else None

    @property
    def upper_bound(self) -> float:
        """The upper end of the rate's 95% confidence interval."""
        _, highest = wilson_interval(self.wrong, self.total)
        return highest


@dataclass(frozen=True)
class TrackRecord:
    """How many excuses trunk disproved (`misses`), and how many verdicts people overruled."""

    excuses: RateCount
    by_verdict: Sequence[RateCount]
    live: int
    """Of the excuses, those given in time for someone to merge on them. The rest come from a backfill."""
    misses: Sequence[tuple[Excuse, Incident]]
    overruled: RateCount
    overrules: QuerySet[Overrule]


def track_record(selection: Selection) -> TrackRecord:
    """Return the period's track record. Each excused failure of a landed pull request counts once.

    The page shows the backtest instead. This was released, so it stays.
    """
    repository = selection.repository
    # Only failed jobs have excuses and verdicts, but saying so lets their small index serve.
    in_window = Q(job__repository=repository, job__failed=True, **selection.during("job__created_at"))
    given = Excuse.objects.filter(in_window).order_by("live", "id").values_list(*ExcuseRow._fields)
    every = {(item.pull, item.test, item.digest): item for item in map(ExcuseRow._make, given)}
    landed = _landed_commits(repository, {pull for pull, _, _ in every})
    excuses = [item for item in every.values() if item.pull in landed]
    misses = _misses(selection, excuses, landed)
    wrong = Counter(excuse.verdict for excuse in {excuse for excuse, _ in misses})
    totals = Counter(excuse.verdict for excuse in excuses)
    return TrackRecord(
        excuses=RateCount("all", wrong.total(), totals.total()),
        by_verdict=[RateCount(verdict, wrong[verdict], total) for verdict, total in totals.most_common()],
        live=sum(excuse.live for excuse in excuses),
        misses=misses,
        overruled=overruled_jobs(selection),
        overrules=overrules_in(selection),
    )


def overrules_in(selection: Selection) -> QuerySet[Overrule]:
    """Return the overrules that changed a verdict on one of the selection's jobs, newest first."""
    overrules = Overrule.objects.filter(selection.condition("job__"), repository=selection.repository)
    return overrules.exclude(verdict=F("our_verdict")).select_related("job").order_by("-created_at", "-id")


def overrules_of_pull(repository: Repository, number: int) -> QuerySet[Overrule]:
    """Return the overrules on the jobs of any push to a pull request, newest first."""
    overrules = Overrule.objects.filter(repository=repository, job__pull=number)
    return overrules.select_related("job").order_by("-created_at", "-id")


def overruled_jobs(selection: Selection) -> RateCount:
    """Return how many of the selection's judged jobs had a verdict changed by a person."""
    judged = JobVerdict.objects.filter(
        selection.condition("job__"), job__repository=selection.repository, job__failed=True
    )
    return RateCount("jobs", overrules_in(selection).order_by().values("job").distinct().count(), judged.count())


def _landed_commits(repository: Repository, pulls: Collection[int]) -> dict[int, set[str]]:
    """Return the SHAs in which each of the pull requests landed."""
    named = Commit.objects.filter(repository=repository, pull__in=pulls, trunkcommit__isnull=False).values_list(
        "pull", "sha"
    )
    merged = PullRequest.objects.filter(repository=repository, number__in=pulls).values_list(
        "number", "merge_commit_sha"
    )
    shas: dict[int, set[str]] = {}
    for pull, sha in (*named, *merged):
        if pull and sha:
            shas.setdefault(pull, set()).add(sha)
    return shas


def _misses(
    selection: Selection, excuses: Sequence[ExcuseRow], landed: Mapping[int, set[str]]
) -> list[tuple[Excuse, Incident]]:
    """Return the excuses whose failure then broke trunk, with their pull request among the incident's suspects."""
    # An excused change landed after its job, and so did what it broke.
    later = Incident.objects.filter(repository=selection.repository, kind="regression", last_seen__gte=selection.since)
    suspected: dict[str, list[Incident]] = {}
    for incident in later:
        for sha in incident.suspect_commits:
            suspected.setdefault(sha, []).append(incident)
    blamed = {
        pull: sorted({item for sha in shas for item in suspected.get(sha, ())}, key=lambda item: item.pk)
        for pull, shas in landed.items()
    }
    doubted = [(excuse, incident) for excuse in excuses for incident in blamed[excuse.pull]]
    failures = Failure.objects.filter(
        digest__in={excuse.digest for excuse, _ in doubted},
        judgement__incident__in={incident for _, incident in doubted},
    ).filter(conditions.on_trunk("job__"))
    broke = set(failures.order_by().values_list("test", "digest", "judgement__incident_id"))
    missed = [
        (excuse.id, incident) for excuse, incident in doubted if (excuse.test, excuse.digest, incident.pk) in broke
    ]
    stored = Excuse.objects.in_bulk({key for key, _ in missed})
    return [(stored[key], incident) for key, incident in missed if key in stored]
