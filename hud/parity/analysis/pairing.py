"""Pairs each test's result on the baseline with its result on the candidate, one test file at a time."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from hud.core.analysis.grouping import group_by
from ingest.parsers.conventions import ParityConventions
from ingest.records.results import XFAIL, FileResults, Outcome, split_parameters

DEFAULT_CONFIG = "default"
MAX_MESSAGE_LENGTH = 200


class Status(StrEnum):
    """How a test ended on one side, the best first. Across several reports the best holds."""

    PASSED = "PASSED"
    XFAILED = "XFAILED"
    SKIPPED = "SKIPPED"
    FAILED = "FAILED"
    MISSED = "MISSED"


NOT_RUN = frozenset((Status.SKIPPED, Status.MISSED))
RANKS = {status: rank for rank, status in enumerate(Status)}
STATUS_OF_OUTCOME: dict[int, Status] = {
    Outcome.SKIPPED: Status.SKIPPED,
    Outcome.DISABLED: Status.SKIPPED,
    Outcome.PASSED: Status.PASSED,
    Outcome.FLAKY: Status.PASSED,
    Outcome.FAILED: Status.FAILED,
}


@dataclass(frozen=True)
class ShardResults:
    """One file's results in one shard of a config."""

    config: str
    shard: str
    """Such as `3/6`, or empty."""
    results: FileResults
    errors: Mapping[str, str] = field(default_factory=dict)
    """The message of each failed test, by name."""


class MergedResults:
    """One file's results in one config on one side, with the best status of each test."""

    def __init__(self, shards: Sequence[ShardResults] = ()) -> None:
        self._shards = [(shard, _statuses(shard.results)) for shard in shards]
        self.statuses: dict[str, Status] = {}
        for _, statuses in self._shards:
            repeated = statuses.keys() & self.statuses.keys()
            best = {name: min(statuses[name], self.statuses[name], key=RANKS.__getitem__) for name in repeated}
            self.statuses |= statuses
            self.statuses |= best

    @cached_property
    def reasons(self) -> dict[str, str]:
        """Why each test was skipped, or the first line of its error."""
        reasons = {}
        for shard, statuses in self._shards:
            errors = {name: text.partition("\n")[0][:MAX_MESSAGE_LENGTH] for name, text in shard.errors.items()}
            for name, text in (*shard.results.skip_reasons.items(), *errors.items()):
                if statuses.get(name) is self.statuses.get(name) is not Status.PASSED:
                    reasons[name] = text
        return reasons

    def reason(self, name: str) -> str:
        """Return the test's entry in `reasons`, or nothing."""
        return self.reasons.get(name, "")

    @cached_property
    def timings(self) -> dict[str, tuple[float | None, str]]:
        """The duration and the shard of each test, from the report that gave its status."""
        return {
            name: (None if math.isnan(seconds) else round(seconds, 3), shard.shard)
            for shard, statuses in self._shards
            for (name, status), seconds in zip(statuses.items(), shard.results.seconds, strict=True)
            if status is self.statuses[name]
        }


def _statuses(results: FileResults) -> dict[str, Status]:
    statuses = dict(zip(results.names, map(STATUS_OF_OUTCOME.__getitem__, results.outcomes), strict=True))
    statuses.update((name, Status.XFAILED) for name, text in results.skip_reasons.items() if text.startswith(XFAIL))
    return statuses


NO_RESULTS = MergedResults()


def merge_by_config(shards: Iterable[ShardResults]) -> dict[str, MergedResults]:
    """Merge one file's results on one side, for each config."""
    return {config: MergedResults(group) for config, group in group_by(shards, lambda shard: shard.config).items()}


def paired_config(config: str | None, rules: ParityConventions) -> str:
    """Return the config under which a job's results are compared."""
    alias = rules.config_aliases.search(config or "")
    return alias["config"] if alias else config or DEFAULT_CONFIG


@dataclass(frozen=True)
class Pairing:
    """Which configs are compared, and where the candidate's results are known to have holes."""

    rules: ParityConventions
    configs: Sequence[str]
    """Those that are complete on both sides."""
    candidate_configs: Collection[str]
    """All that are complete on the candidate. A test may have moved to any of them."""
    unknown: Collection[tuple[str, str]] = ()
    """Pairs of a config and a file whose absent tests may have run: after a crash, or in a lane with no results."""
    names_configs: bool = True
    """False if the candidate's results name no config, so that no file can be in another."""

    def may_have_run(self, config: str, file: str, has_file: bool) -> bool:
        """Return whether a test that the candidate's results lack may have run all the same."""
        if (config, file) in self.unknown:
            return True
        home = None if has_file or not self.names_configs else self.rules.file_configs.search(file)
        return home is not None and home["config"] not in self.candidate_configs


class PairedTest(NamedTuple):
    """One test in one config, with its status on both sides."""

    name: str
    config: str
    baseline: Status
    candidate: Status
    candidate_config: str
    """It differs from `config` for a test that the candidate runs in another."""

    @property
    def disagrees(self) -> bool:
        """Whether it passed on the baseline, and was skipped or missed on the candidate."""
        return self.candidate in NOT_RUN and self.baseline is Status.PASSED


class PairedFile:
    """One file's tests on both sides. `left_out` counts the baseline's tests that could not be paired."""

    def __init__(
        self,
        file: str,
        baseline: Iterable[ShardResults],
        candidate: Iterable[ShardResults],
        pairing: Pairing,
        backend: str = "",
    ) -> None:
        self.file = file
        self.backend = backend
        self.baseline = merge_by_config(baseline)
        self.candidate = merge_by_config(candidate)
        self.left_out = 0
        self.tests: list[PairedTest] = []
        if not pairing.rules.excluded_files.search(file):
            tests = [test for config in pairing.configs for test in self._pair(config, pairing)]
            self.tests = _without_excluded_classes(file, tests, pairing.rules)

    def baseline_of(self, test: PairedTest) -> MergedResults:
        """Return the baseline's results in the test's config."""
        return self.baseline.get(test.config, NO_RESULTS)

    def candidate_of(self, test: PairedTest) -> MergedResults:
        """Return the candidate's results in the config where it has the test."""
        return self.candidate.get(test.candidate_config, NO_RESULTS)

    def _pair(self, config: str, pairing: Pairing) -> Iterator[PairedTest]:
        baseline = self.baseline.get(config, NO_RESULTS).statuses
        candidate = self.candidate.get(config, NO_RESULTS).statuses
        may_have_run = bool(baseline) and pairing.may_have_run(config, self.file, bool(self.candidate))
        for name, status in baseline.items():
            other = candidate.get(name)
            if other:
                yield PairedTest(name, config, status, other, config)
            elif moved_to := _moved_to(name, self.candidate, self.baseline):
                yield PairedTest(name, config, status, self.candidate[moved_to].statuses[name], moved_to)
            elif may_have_run:
                self.left_out += 1
            else:
                yield PairedTest(name, config, status, Status.MISSED, config)
        for name in sorted(candidate.keys() - baseline.keys()):
            if not _moved_to(name, self.baseline, self.candidate):
                yield PairedTest(name, config, Status.MISSED, candidate[name], config)


def _moved_to(name: str, side: Mapping[str, MergedResults], other_side: Mapping[str, MergedResults]) -> str | None:
    """Return a config in which `side` has the test and `other_side` has not."""
    for config in sorted(side):
        if name in side[config].statuses and name not in other_side.get(config, NO_RESULTS).statuses:
            return config
    return None


def split_name(file: str, name: str) -> tuple[str, str]:
    """Split a test's name into its class and the rest. A gtest id has its class in the file's place."""
    head, parameters = split_parameters(name)
    test_class, _, function = head.rpartition("::")
    return test_class or ("" if "." in file else file), function + parameters


def _without_excluded_classes(file: str, tests: list[PairedTest], rules: ParityConventions) -> list[PairedTest]:
    if rules.excluded_classes.search(file):
        return []
    classes = {test.name.partition("::")[0] for test in tests}
    excluded = set(filter(rules.excluded_classes.search, classes))
    return [test for test in tests if test.name.partition("::")[0] not in excluded] if excluded else tests
