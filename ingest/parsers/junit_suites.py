"""Collects the cases of one suite in order, tells retries from namesakes, and gives each test its id.

An error on the suite itself, or in a case with no name, is a failure named after its class or suite. So are failures
that only the suite's counters show.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from ingest.parsers.folding import (
    FILE_LOAD,
    GREEN,
    MAX_SECONDS,
    RED,
    SKIPPED,
    TEST_BYTES,
    FileTries,
    ResultMerger,
    worst,
)
from ingest.parsers.junit_ids import (
    MAX_ID_BYTES,
    UNITTEST_FIXTURE,
    catch2_test_cases,
    id_start,
    may_be_unstable,
    module_file,
    split_capped,
    stable_name,
)
from ingest.parsers.junit_outcomes import TEARDOWN_RANK, Attributes, CaseOutcome
from ingest.parsers.junit_reruns import SilentReruns
from ingest.parsers.junit_values import parse_seconds

UNNAMED = "(unnamed test)"
SCRIPT_FILE = re.compile(r"\S+\.[cm]?[jt]sx?")
XMLRUNNER_TIMESTAMP = re.compile(r"-\d{14}$")
# Runners that list each try as a case name tests after functions. Two tests can easily share a title in prose.
FUNCTION_NAME = re.compile(r"[^\s\[(]+(?:[\[(].*)?", re.DOTALL)
# One more bit of what was seen: a case passed after one had failed.
RECOVERED = 16
# Computing how a class's ids start takes the time of several elements.
ELEMENTS_PER_CLASS = 9

Case = tuple[Attributes, CaseOutcome | None]
"""A case's XML attributes, and how it ended unless it simply passed."""
ClassKey = tuple[str | None, str | None]
"""A case's `classname` and `file`."""


class Runner(Enum):
    """What wrote a suite, as far as that changes its ids."""

    UNKNOWN = auto()
    PYTHON = auto()
    CATCH2 = auto()
    COMPILED = auto()
    """gtest, Go or Rust, where a class such as `scan_test` is no Python module."""


@dataclass(slots=True)
class _Class:
    """The cases of one class. Until the suite ends, each is filed under `prefix` and its name as written."""

    tries: FileTries
    start: str
    file: str
    """Empty if how an id splits depends on the test's name."""
    prefix: str
    load_per_test: int


class Suite:
    """One suite of a JUnit file or a Jenkins report. Call `add_cases`, and then `finish`."""

    def __init__(self, name: str, runner: Runner, merger: ResultMerger, reruns: SilentReruns | None = None) -> None:
        self.name = XMLRUNNER_TIMESTAMP.sub("", name.strip())
        self.is_class = self.name != name.strip()
        """xmlrunner makes a suite of each class, so its name says nothing of where the tests ran."""
        self.runner = runner
        self.cases = 0
        self.failure_elements = 0
        self.has_unnamed_failure = False
        self._merger = merger
        self._reruns = reruns
        self._classes: dict[ClassKey, _Class] = {}

    def add_cases(self, cases: Iterable[Case]) -> None:
        """Add cases in the report's order. They come in batches, since a call for each passing test is slow."""
        classes = self._classes
        listed = 0
        load = 0
        for case, outcome in cases:
            name = case.get("name")
            key = case.get("classname"), case.get("file")
            seen = GREEN
            if outcome:
                seen = outcome.seen
                self.failure_elements += outcome.failure_elements
                if outcome.raised or outcome.is_module:
                    key, name = self._name_failure(case, outcome)
            if not name:
                continue
            listed += 1
            group = classes.get(key) or self._add_class(key)
            tries = group.tries
            test = group.prefix + name
            earlier = tries.seen.get(test)
            if earlier:
                tries.seen[test] = self._repeated(case, group, earlier, seen)
                if self._reruns:
                    self._reruns.note_repeat(tries, test, earlier, seen)
            else:
                tries.seen[test] = seen
                load += group.load_per_test + len(name) // TEST_BYTES

            time = case.get("time")
            if time:
                try:
                    seconds = float(time)
                except ValueError:
                    seconds = parse_seconds(time)
                if 0.0 <= seconds < MAX_SECONDS and (not earlier or seconds >= tries.seconds.get(test, 0)):
                    tries.seconds[test] = seconds

            if outcome and outcome.raised:
                # pytest writes a failure and the teardown error of the same try as two cases.
                same_try = earlier == RED and outcome.raised.rank == TEARDOWN_RANK
                self._merger.add_error(tries, test, outcome.raised, 0 if same_try else outcome.failed_tries)
            elif outcome and outcome.skip_reason:
                tries.skip_reasons[test] = outcome.skip_reason
                load += len(outcome.skip_reason) // TEST_BYTES
        self.cases += listed
        self._merger.load += load

    def finish(self, variant: str) -> None:
        """Hand the results to the merger. Suites that are given the same variant are retries of each other."""
        if self._reruns:
            self._reruns.settle(self.cases)
        files: dict[str, FileTries] = {}
        while self._classes:
            key, group = self._classes.popitem()
            self._merger.load -= FILE_LOAD
            if self._has_final_ids(key, group):
                self._add_namesakes(files, group.file, group.tries)
                continue
            for test, (file, name) in self._final_ids(key, group).items():
                self._add_namesakes(files, file, _renamed(group.tries, test, name))
        for file, tries in files.items():
            self._merger.add_tries(file, variant, tries)

    def _name_failure(self, case: Attributes, outcome: CaseOutcome) -> tuple[ClassKey, str]:
        """Choose the class and name of a failure, which may have happened outside any test."""
        name = case.get("name", "")
        classname = case.get("classname")
        file = case.get("file")
        if not name.strip():
            name = (classname or "").strip() or self.name
            self.has_unnamed_failure |= not name
            return (None, None), name or UNNAMED
        if (classname, name) == ("pytest", "internal"):
            return (None, None), "pytest::internal"
        if not classname:
            fixture = UNITTEST_FIXTURE.fullmatch(name)
            if fixture:
                return (fixture["owner"], None), fixture["name"]
            if outcome.is_module:
                return (None, None), module_file(name)
            # gotestsum's name for a package that did not build.
            if name == "TestMain":
                return (self.name, None), name
        return (classname, file), name

    def _repeated(self, case: Attributes, group: _Class, earlier: int, seen: int) -> int:
        """Combine the bits of a case with those of the earlier ones of its name."""
        if not self._may_be_retry(case, group):
            return worst(earlier, seen)
        if seen == GREEN and earlier & RED:
            return earlier | GREEN | RECOVERED
        # Nothing retries a pass. Before a failure, it is another test or a failed try that pytest left empty.
        if seen & RED and not earlier & RECOVERED:
            earlier &= ~GREEN
        return earlier | seen

    def _may_be_retry(self, case: Attributes, group: _Class) -> bool:
        """Say whether a repeated name can be another try. Only pytest, Gradle and gotestsum list tries as cases.

        Elsewhere it is another test: Surefire, for one, can give every parameter of a method the same name.
        """
        is_python = self.runner is Runner.PYTHON or group.file.endswith(".py")
        # Gradle's suites have the attributes of pytest's, and gtest, unlike Go, writes a status.
        lists_tries = is_python or self._reruns is not None or self.runner is Runner.COMPILED
        return lists_tries and "status" not in case and bool(FUNCTION_NAME.fullmatch(case.get("name", "")))

    def _add_class(self, key: ClassKey) -> _Class:
        self._merger.elements += ELEMENTS_PER_CLASS
        self._merger.load += FILE_LOAD + sum(len(part or "") for part in key) // TEST_BYTES
        start = stable_name(self._id_start(*key))
        file, rest = split_capped(start, "x")
        if " " in start or not file or not rest.endswith("x"):
            file = ""
            rest = ""
        load_per_test = 1 + min(len(start), MAX_ID_BYTES) // TEST_BYTES
        self._classes[key] = _Class(FileTries(), start, file, rest.removesuffix("x"), load_per_test)
        return self._classes[key]

    def _id_start(self, classname: str | None, file: str | None) -> str:
        if self.runner is Runner.CATCH2:
            return ""
        if self.runner is Runner.COMPILED:
            return (classname or "").strip()
        if not file and SCRIPT_FILE.fullmatch(self.name):
            file = self.name
        return id_start(classname or "", file or "", python=self.runner is Runner.PYTHON)

    def _has_final_ids(self, key: ClassKey, group: _Class) -> bool:
        """Say whether a class's tests are filed under their ids already, as nearly all are."""
        classname, _ = key
        tests = group.tries.seen
        return (
            bool(group.file)
            and f"{group.prefix}{classname}" not in tests
            # A character takes up to four bytes.
            and 4 * max(map(len, tests)) + len(group.file.encode()) + len("::") <= MAX_ID_BYTES
            and not may_be_unstable("".join(tests))
        )

    def _final_ids(self, key: ClassKey, group: _Class) -> dict[str, tuple[str, str]]:
        """Compute the file and the rest of the id for each test of a class."""
        if self.runner is Runner.CATCH2:
            names = catch2_test_cases(group.tries.seen)
            _spread_skips(group.tries, names)
        else:
            names = {test: test.removeprefix(group.prefix) for test in group.tries.seen}
        classname, file = key
        may_be_ctest = self.runner is Runner.UNKNOWN and not file and not self._reruns
        ids = {}
        for test, name in names.items():
            # ctest repeats a test's name as its class.
            repeats_class = may_be_ctest and name == classname
            ids[test] = split_capped("" if repeats_class else group.start, stable_name(name))
        return ids

    def _add_namesakes(self, files: dict[str, FileTries], file: str, tries: FileTries) -> None:
        if file in files:
            self._merger.merge(files[file], tries, retries=False)
        else:
            files[file] = tries


def _spread_skips(tries: FileTries, test_cases: dict[str, str]) -> None:
    """Mark a Catch2 test case's passed sections as skipped if another was, since Catch2 counts it as skipped."""
    skipped = {test_cases[section] for section, seen in tries.seen.items() if seen == SKIPPED}
    for section, test_case in test_cases.items():
        if test_case in skipped and tries.seen[section] == GREEN:
            tries.seen[section] = SKIPPED


def _renamed(tries: FileTries, old: str, new: str) -> FileTries:
    """Copy one test's results under another name."""
    renamed = FileTries({new: tries.seen[old]})
    if old in tries.seconds:
        renamed.seconds[new] = tries.seconds[old]
    if old in tries.raised:
        renamed.raised[new] = tries.raised[old]
    if old in tries.skip_reasons:
        renamed.skip_reasons[new] = tries.skip_reasons[old]
    return renamed
