"""Finds the tests that a pull request newly skips on one GPU family, while they pass on the baseline."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from django.db.models import Q

from hud.ci.models import Commit, Job, PullHead, PullRequest, TrunkCommit
from hud.core.models import Repository
from hud.core.services.conventions import conventions
from hud.parity.analysis.pairing import NO_RESULTS, MergedResults, Status, merge_by_config
from hud.parity.queries.comparisons import choose_families
from hud.parity.queries.lane_runs import LaneRun, family_runs
from hud.parity.queries.stored_results import StoredResults
from ingest.records.results import Outcome, join_test_id

MAX_AGE = timedelta(days=7)
MAX_COMMITS = 8
"""How many of a family's commits are searched for a complete run of each config."""


class SkippedTest(NamedTuple):
    """A test, and why it is skipped."""

    test: str
    reason: str


@dataclass(frozen=True)
class NewSkips:
    """The tests that a pull request newly skips on one GPU family."""

    gpu: str
    baseline: str
    tests: Sequence[SkippedTest]

    @property
    def reasons(self) -> list[tuple[str, int]]:
        """The number of tests by reason, the commonest first."""
        return Counter(test.reason for test in self.tests).most_common()


def new_skips(repository: Repository, pull: PullRequest, head: PullHead | None) -> list[NewSkips]:
    """Compare the skips of a pull request's head with those of its target branch, on each GPU family.

    A skip is reported whatever else ran, so the head's runs need not be complete.
    """
    if not head or not head.merge_base_sha:
        return []
    if not Job.objects.filter(repository=repository, sha=head.sha, gpu__gt="", report__skipped__gt=0).exists():
        return []
    choice = choose_families(repository)
    if len(choice.families) < 2:
        return []
    families = family_runs(repository, Q(sha=head.sha)).get(head.sha, {})
    trunk = _Trunk(repository, pull, head)
    own_baseline = families[choice.baseline].runs if choice.baseline in families else ()
    found = []
    for gpu, family in sorted(families.items()):
        if gpu != choice.baseline:
            tests = sorted(set(_newly_skipped(family.runs, own_baseline, trunk, gpu, choice.baseline)))
            found += [NewSkips(gpu, choice.baseline, tests)] if tests else []
    return found


class _Trunk:
    """The complete runs of a pull request's target branch."""

    def __init__(self, repository: Repository, pull: PullRequest, head: PullHead) -> None:
        self._repository = repository
        self._pull = pull
        self._head = head
        self._jobs = Job.objects.filter(repository=repository, branch=head.target_branch).on_trunk()

    def at_merge_base(self, gpu: str) -> list[LaneRun]:
        """Return the family's last complete run of each config, at or before the merge base."""
        on_branch = TrunkCommit.objects.filter(repository=self._repository, branch=self._head.target_branch)
        base = on_branch.filter(commit__sha=self._head.merge_base_sha).select_related("commit").first()
        if not base:
            return []
        since = base.commit.committed_at - MAX_AGE
        commits = Commit.objects.filter(
            repository=self._repository,
            committed_at__gte=since,
            trunkcommit__branch=base.branch,
            trunkcommit__position__lte=base.position,
        )
        tested = self._jobs.filter(gpu=gpu, created_at__gte=since, report__isnull=False).values("sha")
        newest = commits.filter(sha__in=tested).order_by("-trunkcommit__position").values_list("sha", flat=True)
        return self._complete_runs(gpu, list(newest[:MAX_COMMITS]))

    def newest(self, gpu: str) -> list[LaneRun]:
        """Return the family's last complete run of each config, before the pull request could have landed."""
        jobs = self._jobs.filter(gpu=gpu, report__isnull=False)
        if self._pull.closed_at:
            landed = Commit.objects.filter(repository=self._repository, pull=self._pull.number).values("sha")
            jobs = jobs.filter(created_at__lt=self._pull.closed_at).exclude(sha__in=landed)
        shas = jobs.order_by("-created_at").values_list("sha", flat=True)[: 50 * MAX_COMMITS]
        return self._complete_runs(gpu, list(dict.fromkeys(shas))[:MAX_COMMITS])

    def _complete_runs(self, gpu: str, shas: Sequence[str]) -> list[LaneRun]:
        by_commit = family_runs(self._repository, Q(sha__in=shas, gpu=gpu, branch=self._head.target_branch))
        by_config: dict[str, list[LaneRun]] = {}
        for sha in reversed(shas):
            by_config |= by_commit[sha][gpu].complete if sha in by_commit else {}
        return [run for runs in by_config.values() for run in runs]


def _newly_skipped(
    runs: Sequence[LaneRun], own_baseline: Sequence[LaneRun], trunk: _Trunk, gpu: str, baseline: str
) -> Iterator[SkippedTest]:
    """Yield the skips of the head that trunk has not, of tests that the baseline passes."""
    head = StoredResults(runs)
    base_runs = [run for run in trunk.at_merge_base(gpu) if run.config in {item.config for item in runs}]
    configs = {run.config for run in base_runs}
    base = StoredResults(base_runs)
    excluded = conventions().parity.excluded_files
    changed = [file for file in head.files if not head.fingerprint(file) <= base.fingerprint(file)] if configs else []
    skips: dict[str, dict[tuple[str, str], str]] = {}
    for (file, shards), (_, before) in zip(head.read(changed), base.read(changed), strict=True):
        # An issue disables a test on every commit at once.
        disabled = {
            name
            for shard in shards
            for name, outcome in zip(shard.results.names, shard.results.outcomes, strict=True)
            if outcome == Outcome.DISABLED
        }
        on_trunk = merge_by_config(before)
        of_file = {
            (config, name): results.reason(name)
            for config, results in merge_by_config(shards).items()
            if config in configs and (config, file) not in base.crashed_files
            for name in _skipped(results) - _skipped(on_trunk.get(config, NO_RESULTS)) - disabled
        }
        if of_file and not excluded.search(file):
            skips[file] = of_file
    if not skips:
        return
    # Trunk may have added a skip since its last run before the merge base.
    sources = (trunk.newest(gpu), trunk.newest(baseline), own_baseline)
    for (file, later), (_, usual), (_, own) in zip(*(StoredResults(item).read(skips) for item in sources), strict=True):
        later_results = merge_by_config(later)
        on_baseline = MergedResults(usual).statuses | MergedResults(own).statuses
        for (config, name), reason in skips[file].items():
            is_on_trunk = later_results.get(config, NO_RESULTS).statuses.get(name) is Status.SKIPPED
            if on_baseline.get(name) is Status.PASSED and not is_on_trunk:
                yield SkippedTest(join_test_id(file, name), reason)


def _skipped(results: MergedResults) -> set[str]:
    return {name for name, status in results.statuses.items() if status is Status.SKIPPED}
