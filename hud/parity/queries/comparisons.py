"""The comparisons that pages, the API and the weekly report show."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from django.db.models import Max, QuerySet

from hud.ci.models import Commit, Job
from hud.ci.queries.distinct import distinct_values
from hud.core.models import Repository
from hud.core.services.conventions import conventions
from hud.parity.models import ParityComparison
from hud.parity.queries.building import ComparisonBuilder, commit_day, commit_pair
from hud.parity.queries.lane_runs import on_default_branch

RECENT = timedelta(days=2)
"""A comparison this much older than the newest is shown in its place if it has more configs."""
TREND_LENGTH = timedelta(days=90)
MIN_SHA_LENGTH = 7


class NotComparableError(Exception):
    """There is no comparison to show. The message says why."""


@dataclass(frozen=True)
class FamilyChoice:
    """The repository's GPU families, and the two that are compared."""

    families: Sequence[str]
    gpu: str
    baseline: str


def default_baseline(families: Sequence[str]) -> str:
    """Return the first of the conventions' baselines among the families, or else one that is not the default GPU."""
    listed = (name for name in conventions().parity.baselines if name in families)
    others = (name for name in reversed(families) if name != conventions().pages.default_gpu)
    return next(listed, "") or next(others, "")


def choose_families(repository: Repository, gpu: str = "", baseline: str = "") -> FamilyChoice:
    """Fill in the families that the reader did not name."""
    families = distinct_values(repository, "gpu")
    gpu = gpu.strip().lower()
    baseline = baseline.strip().lower() or default_baseline([name for name in families if name != gpu])
    others = [name for name in families if name != baseline]
    preferred = [name for name in (conventions().pages.default_gpu, *repository.focus) if name in others]
    return FamilyChoice(families, gpu or next(iter([*preferred, *others]), ""), baseline)


def stored_comparisons(repository: Repository, gpu: str, baseline: str) -> QuerySet[ParityComparison]:
    """Return a pair's stored comparisons, newest first. Their details are loaded on first use."""
    rows = ParityComparison.objects.filter(repository=repository, gpu=gpu, baseline=baseline)
    return rows.defer("details").order_by("-day")


def latest_comparison(
    repository: Repository, gpu: str, baseline: str, until: date = date.max
) -> ParityComparison | None:
    """Return the most complete of a pair's newest comparisons, so that the figure does not jump between configs."""
    newest = list(stored_comparisons(repository, gpu, baseline).filter(day__lte=until)[: RECENT.days + 1])
    recent = (item for item in newest if item.day >= newest[0].day - RECENT)
    return max(recent, key=lambda item: len(item.config_counts), default=None)


def latest_by_family(repository: Repository, baseline: str = "", until: date = date.max) -> list[ParityComparison]:
    """Return the latest comparison of each GPU family with a baseline, by default with the usual one."""
    choice = choose_families(repository, baseline=baseline)
    found = (
        latest_comparison(repository, gpu, choice.baseline, until) for gpu in choice.families if gpu != choice.baseline
    )
    return [comparison for comparison in found if comparison]


def trend(comparison: ParityComparison) -> list[ParityComparison]:
    """Return the pair's comparisons of the 90 days up to this one's, and any since, oldest first."""
    rows = stored_comparisons(comparison.repository, comparison.gpu, comparison.baseline)
    return list(rows.filter(day__gte=comparison.day - TREND_LENGTH).reverse())


def find_comparison(repository: Repository, choice: FamilyChoice, sha: str = "") -> ParityComparison:
    """Return the latest comparison, or a commit's, which is built if it is not stored. Raises NotComparableError."""
    if len(choice.families) < 2:
        raise NotComparableError("Parity needs test reports from two GPU families.")
    for name in (choice.gpu, choice.baseline):
        if name not in choice.families:
            raise NotComparableError(f"No job ran on {name}. The GPU families are {', '.join(choice.families)}.")
    if choice.gpu == choice.baseline:
        raise NotComparableError("Choose two different GPU families.")
    if not sha:
        latest = latest_comparison(repository, choice.gpu, choice.baseline)
        if latest is None:
            raise NotComparableError(_why_none(repository, choice))
        return latest
    sha = _full_sha(repository, sha)
    stored = stored_comparisons(repository, choice.gpu, choice.baseline).filter(sha=sha).first()
    if stored:
        return stored
    pair = commit_pair(repository, sha, choice.gpu, choice.baseline)
    day = commit_day(repository, sha)
    if not pair.configs or not day:
        raise NotComparableError(
            f"No config of {sha[:7]} is complete on both sides. {_causes(pair.not_compared)}".strip()
        )
    return ComparisonBuilder(pair, day).build()


def _full_sha(repository: Repository, start: str) -> str:
    commits = Commit.objects.filter(repository=repository, sha__startswith=start.strip().lower())
    shas = list(commits.values_list("sha", flat=True)[:2]) if len(start) >= MIN_SHA_LENGTH else []
    if len(shas) != 1:
        raise NotComparableError(
            f"{start[:64]} names no stored commit. Give at least {MIN_SHA_LENGTH} digits of its SHA."
        )
    return shas[0]


def _why_none(repository: Repository, choice: FamilyChoice) -> str:
    """Say what keeps the newest commit that both families ran from being compared."""
    both = f"both {choice.gpu.upper()} and {choice.baseline.upper()}"
    jobs = Job.objects.filter(on_default_branch(repository), repository=repository)
    newest = jobs.filter(gpu=choice.baseline).aggregate(at=Max("created_at"))["at"]
    recent = jobs.filter(created_at__gte=newest - RECENT) if newest else jobs.none()
    shared = recent.filter(gpu=choice.gpu, sha__in=recent.filter(gpu=choice.baseline).values("sha"))
    sha = shared.order_by("-created_at").values_list("sha", flat=True).first()
    if not sha:
        return f"No recent commit of {repository.default_branch} ran on {both}."
    causes = _causes(commit_pair(repository, sha, choice.gpu, choice.baseline).not_compared)
    unread = [name.upper() for name in (choice.gpu, choice.baseline) if not repository.scope.focuses_on(name)]
    advice = (
        f" Reports of passing jobs are read only in the focus: add {' and '.join(unread)} in Settings."
        if unread
        else ""
    )
    return f"No commit has a complete run on {both} yet.{f' On {sha[:7]}: {causes}' if causes else ''}{advice}"


def _causes(not_compared: dict[str, str]) -> str:
    return " ".join(f"{cause} ({config})." for config, cause in not_compared.items())
