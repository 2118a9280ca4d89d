"""Counts paired tests into AGREE%, and lists the gaps."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from operator import attrgetter
from typing import NamedTuple

from hud.parity.analysis.pairing import PairedFile, PairedTest, Status
from ingest.parsers.conventions import SkipCategory
from ingest.records.results import join_test_id

GapKey = tuple[str, str, str]
"""A test's file, name and config."""


@dataclass
class Counts:
    """The figures of one config, or of several pooled."""

    baseline_tests: int = 0
    """With the baseline's skips and failures."""
    skipped: int = 0
    missed: int = 0
    failed: int = 0
    """On the candidate, whatever the baseline did. It does not lower AGREE%."""
    candidate_only: int = 0
    """Passed on the candidate and not on the baseline."""

    @property
    def agree_percent(self) -> float | None:
        """100 minus the disagreements' percentage of the baseline's tests, to two decimals."""
        if not self.baseline_tests:
            return None
        return round(100 - 100 * (self.skipped + self.missed) / self.baseline_tests, 2)


def pooled(counts: Iterable[Counts]) -> Counts:
    """Add up the counts of several configs."""
    return Counts(*map(sum, zip(*map(astuple, counts), strict=True)))


class Gap(NamedTuple):
    """A test that passes on the baseline and does not run on the candidate, or one that fails on the candidate."""

    file: str
    name: str
    config: str
    status: str
    reason: str
    baseline_status: str
    baseline_reason: str
    category: str
    candidate_config: str
    first_sha: str = ""
    """The first commit known to have the gap."""
    previous_sha: str = ""
    """The last commit known not to have it. Empty if it is older than the history."""
    is_new: bool = False
    """It was no gap last week."""

    @property
    def test(self) -> str:
        """The test's id."""
        return join_test_id(self.file, self.name)

    @property
    def key(self) -> GapKey:
        """What identifies it in another commit's comparison."""
        return self.file, self.name, self.config

    @property
    def disagrees(self) -> bool:
        """Whether it lowers AGREE%, which a failure does not."""
        return self.status != Status.FAILED


@dataclass
class Tally:
    """What a comparison found."""

    counts: dict[str, Counts] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    gained: list[GapKey] = field(default_factory=list)
    """The earlier gaps that now pass on the candidate."""
    left_out: int = 0
    file_sizes: dict[str, int] = field(default_factory=dict)
    """The number of paired tests in each file."""


class Categories:
    """Gives a gap the first category that fits it."""

    def __init__(self, categories: Sequence[SkipCategory]) -> None:
        self._categories = categories
        self._by_reason: dict[str, list[SkipCategory]] = {}

    def of(self, test: str, reason: str) -> str:
        """Return the category's name, or nothing."""
        if reason not in self._by_reason:
            self._by_reason[reason] = [
                item for item in self._categories if not item.reason or item.reason.search(reason)
            ]
        return next((item.name for item in self._by_reason[reason] if not item.test or item.test.search(test)), "")


def tally_files(
    files: Iterable[PairedFile],
    configs: Sequence[str],
    categories: Categories,
    earlier_gaps: Mapping[str, Collection[GapKey]] | None = None,
) -> Tally:
    """Count the files' tests and list their gaps. `earlier_gaps`, by file, are watched for tests that now pass."""
    tally = Tally({config: Counts() for config in configs})
    # pytest reports a module that is skipped, or cannot be imported, as one test of no file. Those come first.
    module_reasons: dict[tuple[str, str], str] = {}
    for paired in files:
        tally.left_out += paired.left_out
        tally.file_sizes[paired.file] = len(paired.tests)
        if not paired.file:
            module_reasons = {
                (config, name): results.reason(name)
                for config, results in paired.candidate.items()
                for name in results.statuses
            }
        _count(tally.counts, paired.tests)
        for test in paired.tests:
            if test.candidate is not Status.PASSED and (test.disagrees or test.candidate is Status.FAILED):
                tally.gaps.append(_gap(paired, test, module_reasons.get((test.config, paired.file), ""), categories))
        watched = earlier_gaps and earlier_gaps.get(paired.file)
        if watched:
            passing = (
                (paired.file, test.name, test.config) for test in paired.tests if test.candidate is Status.PASSED
            )
            tally.gained += filter(watched.__contains__, passing)
    return tally


def _count(counts: Mapping[str, Counts], tests: Sequence[PairedTest]) -> None:
    for (config, baseline, candidate), count in Counter(test[1:4] for test in tests).items():
        of_config = counts[config]
        if baseline is not Status.MISSED:
            of_config.baseline_tests += count
        if candidate is Status.FAILED:
            of_config.failed += count
        elif baseline is Status.PASSED and candidate is Status.SKIPPED:
            of_config.skipped += count
        elif baseline is Status.PASSED and candidate is Status.MISSED:
            of_config.missed += count
        elif baseline is not Status.PASSED and candidate is Status.PASSED:
            of_config.candidate_only += count


def _gap(paired: PairedFile, test: PairedTest, module_reason: str, categories: Categories) -> Gap:
    reason = module_reason if test.candidate is Status.MISSED else paired.candidate_of(test).reason(test.name)
    return Gap(
        file=paired.file,
        name=test.name,
        config=test.config,
        status=test.candidate.value,
        reason=reason,
        baseline_status=test.baseline.value,
        baseline_reason=paired.baseline_of(test).reason(test.name),
        category=categories.of(join_test_id(paired.file, test.name), reason) if test.disagrees else "",
        candidate_config=test.candidate_config,
    )


def summary(counts: Mapping[str, Counts], gaps: Iterable[Gap]) -> dict[str, object]:
    """Return the fields that `hud parity --json` and the API share. The commonest skip reason comes first."""

    def figures(item: Counts) -> dict[str, object]:
        return {"baseline_tests": item.baseline_tests, "agree_percent": item.agree_percent} | vars(item)

    return figures(pooled(counts.values())) | {
        "reasons": [{"reason": reason, "count": count} for reason, count in commonest_reasons(gaps)],
        "configs": [{"config": config} | figures(item) for config, item in counts.items()],
    }


def commonest_reasons(gaps: Iterable[Gap]) -> list[tuple[str, int]]:
    """Count the skipped tests by reason, the commonest first."""
    kinds = Counter(map(attrgetter("reason", "status"), gaps))
    reasons = [(reason, count) for (reason, status), count in kinds.items() if status == Status.SKIPPED]
    return sorted(reasons, key=lambda item: (-item[1], item[0]))
