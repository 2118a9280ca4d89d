"""Reads one run of pytest or unittest: which tests failed, and with what."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from ingest.parsers.logs.attempts import MAX_TESTS, Attempt, reach_for
from ingest.parsers.logs.markers import Marker
from ingest.parsers.logs.node_ids import (
    id_from_title,
    is_balanced,
    normal_id,
    report_title,
    split_summary,
    unittest_id,
    without_subtest,
)
from ingest.parsers.logs.patterns import Pattern
from ingest.parsers.logs.places import Block
from ingest.parsers.logs.rules import RuleSet
from ingest.parsers.logs.sections import read_section, with_cause_in
from ingest.parsers.logs.stacks import test_in_stack
from ingest.parsers.logs.tracebacks import first_statement

TITLE = Pattern(r"^(?P<title>.*) _+$")
MAX_ID_LINES = 50
SOURCE_FILE = Pattern(r"^(?P<file>[^ :/.][^ :]*\.py):\d+: ?")
CRASHED_WORKER = Pattern(r"""^worker '\w+' crashed while running ['"](?P<test>.+)['"]$""")
TEST_TITLE = Pattern(r"(?:^|::)test[^.]*(?:\[.*)?$|\.py$")
TITLE_PREFIXES = ("ERROR at setup of ", "ERROR at teardown of ", "ERROR collecting ", "[doctest] ")
RERUN_SUMMARY = "rerun test summary info"
RERUN_VERDICTS = ("RERUN", "RETRY")


@dataclass
class _Result:
    """One failure as pytest counts them. A test can have several: its subtests', and its teardown's."""

    attempt: Attempt
    is_error: bool
    """It happened in a fixture or in collection, not in the test's body."""
    has_exception: bool = False
    claimed: bool = False


class Session:
    """Joins each failed test's progress line, summary line and report."""

    MARKERS = frozenset(
        {
            Marker.HEADING,
            Marker.SECTION,
            Marker.SUMMARY,
            Marker.PROGRESS,
            Marker.WORKER_PROGRESS,
            Marker.UNITTEST,
            Marker.NOSE,
            Marker.UNEXPECTED_SUCCESS,
        }
    )

    def __init__(self, rules: RuleSet) -> None:
        self._rules = rules
        self.heading = ""
        self.root = ""
        self.overflowed = False
        self.result_count = 0
        """How many of the failures that the session's totals count were named. Set by `failed`."""
        self._progress: list[_Result] = []
        self._summary: list[_Result] = []
        self._reports: list[tuple[str, _Result]] = []
        self._reports_by_title: defaultdict[tuple[str, bool], deque[_Result]] = defaultdict(deque)
        self._rerun: dict[str, Attempt] = {}
        self._rerun_reports: dict[str, Attempt] = {}

    def read(self, marker: Marker, block: Block, start: int, file: str) -> None:
        """Read a line that one of `MARKERS` matches. `file` is the test file that is known to be running, if any."""
        if marker is Marker.SUMMARY and not self._has_room(len(self._summary)):
            return
        groups = marker.groups(block.line(start))
        if not groups:
            return
        if marker is Marker.HEADING:
            self.heading = groups["title"]
        elif marker is Marker.SECTION:
            title = TITLE.search(_with_continuation(groups["title"], block, start, TITLE.matches))
            if title:
                self._read_report(title["title"], block, start, file)
        elif marker in (Marker.UNITTEST, Marker.NOSE, Marker.UNEXPECTED_SUCCESS):
            self._read_unittest(groups, block, start, file)
        else:
            self._read_verdict(groups, block, start, self._summary if marker is Marker.SUMMARY else self._progress)

    def add_rerun(self, attempt: Attempt) -> None:
        """Note a try that failed and was repeated in the same process."""
        if attempt.test and self._has_room(len(self._rerun)):
            known = self._rerun.setdefault(attempt.test, attempt)
            if attempt.error and not known.error:
                self._rerun[attempt.test] = attempt

    def rerun_named(self, name: str) -> str | None:
        """Return the id of a rerun test with this bare name whose error is not yet known."""
        ending = f"::{name}"
        return next((test for test, tried in self._rerun.items() if test.endswith(ending) and not tried.error), None)

    def failed(self) -> list[Attempt]:
        """Return each failed test with its report. A failure of its body outranks one of its teardown. Call once."""
        summarized = {result.attempt.test for result in self._summary}
        named = self._summary + [result for result in self._progress if result.attempt.test not in summarized]
        results = [self._with_report(result) for result in named]
        titles = {report_title(result.attempt.test or "") for result in named}
        self.result_count = len(results)
        failed_titles = {title for title, report in self._reports if not report.is_error}
        for title, report in self._reports:
            if report.claimed:
                continue
            is_known = title in titles or without_subtest(title) in titles
            # A test's own output can hold a line that looks like the head of a report.
            is_test = not titles or TEST_TITLE.matches(report.attempt.test or "")
            self.result_count += is_known or is_test
            # A fixture's report names the fixture's file, which need not be the test's.
            if is_test and not is_known and not (report.is_error and title in failed_titles):
                results.append(report)
        chosen: dict[str | None, Attempt] = {}
        for result in sorted(results, key=lambda result: (not result.attempt.error, result.is_error)):
            chosen.setdefault(result.attempt.test, result.attempt)
        return list(chosen.values())

    def rerun(self, failed: list[Attempt]) -> Iterator[Attempt]:
        """Yield the tests that were tried again in this process, and are not among the `failed`."""
        failed_tests = {attempt.test for attempt in failed}
        for test, attempt in self._rerun.items():
            if test not in failed_tests:
                report = self._rerun_reports.get(report_title(test))
                yield replace(report, test=test) if report else attempt

    def _read_verdict(self, groups: dict[str, str], block: Block, start: int, results: list[_Result]) -> None:
        test = groups["test"]
        error = ""
        if results is self._summary:
            test, error = split_summary(_with_continuation(test, block, start, _has_whole_id))
        attempt = Attempt(normal_id(test), block.place(start, reach_for(len(results))), first_statement(error))
        if groups["verdict"] in RERUN_VERDICTS:
            self.add_rerun(attempt)
        elif self.heading != RERUN_SUMMARY and self._has_room(len(results)):
            results.append(_Result(attempt, groups["verdict"] == "ERROR"))

    def _read_unittest(self, groups: dict[str, str], block: Block, start: int, file: str) -> None:
        if not self._has_room(len(self._summary)):
            return
        reach = reach_for(len(self._summary))
        if groups["verdict"] in ("FAIL", "ERROR"):
            attempt = read_section(block, start, self._rules, "unittest", reach).attempt
            attempt = self._with_live_output(attempt, block, start, f"\n{groups['name']} ({groups['owner']})")
        else:
            attempt = Attempt(None, block.place(start, reach), "Unexpected success", rule="unittest")
        attempt.test = unittest_id(groups["owner"], groups["name"], file)
        self._summary.append(_Result(attempt, groups["verdict"] == "ERROR"))

    def _with_live_output(self, attempt: Attempt, block: Block, start: int, heading: str) -> Attempt:
        """Look for a child's error in what verbose unittest printed between the test's name and its verdict."""
        output_start = block.text.rfind(heading.encode(), max(0, start - block.MARGIN_BYTES), start)
        if output_start < 0:
            return attempt
        ends = (block.text.find(verdict, output_start, start) for verdict in (b"FAIL\n", b"ERROR\n"))
        output_end = min((end for end in ends if end >= 0), default=output_start)
        return with_cause_in(attempt, block, output_start + 1, output_end, self._rules)

    def _read_report(self, title: str, block: Block, start: int, file: str) -> None:
        is_report = self.heading in ("FAILURES", "ERRORS", "RERUNS") or (
            not self.heading and title.startswith(("test", "Test", *TITLE_PREFIXES))
        )
        if not is_report or title == "summary" or title.startswith("coverage:"):
            return
        count = len(self._reports) + len(self._rerun_reports)
        if not self._has_room(count):
            return
        is_error = self.heading == "ERRORS" or title.startswith("ERROR ")
        for prefix in TITLE_PREFIXES:
            title = title.removeprefix(prefix)
        attempt, text, has_exception = read_section(block, start, self._rules, "pytest", reach_for(count))
        crashed = CRASHED_WORKER.search(text) if "crashed while" in text else None
        if crashed or title.endswith(".py"):
            attempt.test = normal_id(crashed["test"] if crashed else title)
            title = report_title(attempt.test)
        else:
            attempt.test = id_from_title(without_subtest(title), file or self._file_of(text))
            title = report_title(f"::{title}")
        if self.heading == "RERUNS":
            self._rerun_reports[title] = attempt
            return
        report = _Result(attempt, is_error, has_exception or bool(crashed))
        self._reports.append((title, report))
        for key in {title, without_subtest(title)}:
            self._reports_by_title[key, is_error].append(report)

    def _file_of(self, report: str) -> str:
        """Return the test's file, from the first frame that its report shows."""
        source = SOURCE_FILE.search(report)
        return source["file"] if source else (test_in_stack(report.split("\n")[1:], self.root) or "").partition("::")[0]

    def _with_report(self, result: _Result) -> _Result:
        """Claim the first report with the test's title. Namesakes in two files are printed in the summary's order."""
        named = result.attempt
        reports = self._reports_by_title.get((report_title(named.test or ""), result.is_error))
        while reports and reports[0].claimed:
            reports.popleft()
        if not reports:
            return result
        report = reports[0]
        report.claimed = True
        # Without a traceback, the summary has the words that the JUnit report will have.
        has_own_error = not report.has_exception and report.attempt.first is not None
        use_summary = has_own_error and named.error and not named.error.endswith("...")
        error = named.error if use_summary else report.attempt.error or named.error
        return _Result(replace(report.attempt, test=named.test, error=error), result.is_error)

    def _has_room(self, count: int) -> bool:
        self.overflowed |= count >= MAX_TESTS
        return count < MAX_TESTS


def _has_whole_id(summary: str) -> bool:
    return is_balanced(split_summary(summary)[0])


def _with_continuation(text: str, block: Block, start: int, is_whole: Callable[[str], bool]) -> str:
    """Join the lines below, if that completes an id. A generated class can have a whole array in its name."""
    if is_whole(text):
        return text
    joined = text
    for line in islice(block.lines_below(start), MAX_ID_LINES):
        if line.text[:1].strip():
            break
        joined = f"{joined} {line.text.strip()}".strip()
        if is_whole(joined):
            return joined
    return text
