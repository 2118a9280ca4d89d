"""Follows Python tests through one step, across the processes that retry them, crash or time out."""

from dataclasses import replace
from itertools import islice

from ingest.parsers.logs.attempts import MAX_TESTS, Attempt
from ingest.parsers.logs.markers import Marker
from ingest.parsers.logs.node_ids import normal_id
from ingest.parsers.logs.outputs import FATAL_GPU_RULES
from ingest.parsers.logs.patterns import Pattern
from ingest.parsers.logs.places import Block
from ingest.parsers.logs.process import INTERRUPTED, KILLED_CODES, STACK_DUMP_RULES, ProcessWatcher
from ingest.parsers.logs.retry_reports import RetryReports
from ingest.parsers.logs.rules import Rule, RuleSet
from ingest.parsers.logs.sections import read_internal_error
from ingest.parsers.logs.sessions import Session
from ingest.parsers.logs.tally import Tally
from ingest.parsers.logs.totals import Shortfall, failed_in_progress, python_total
from ingest.records.failures import FailureKind

FILE_RULE = "test-file"
MAX_SHORTFALLS = 100
EXIT_CODE = Pattern(r"(?:exit ?code|exited with(?: status)?) (?P<code>-?\d{1,10})")
PASSED_COUNT = Pattern(r"(?P<count>\d{1,10}) passed")


class RetryTracker:
    """Decides which Python tests failed and which flaked, from the sessions and exits in a step."""

    def __init__(self, rules: RuleSet) -> None:
        self._rules = rules
        self.tally = Tally()
        self.overflowed = False
        self.settled_at = 0
        """The last line of a finished test run."""
        self.first_session_at = 0
        self.shortfalls: list[Shortfall] = []
        self._session = Session(rules)
        self._process = ProcessWatcher(rules)
        self._retry_reports = RetryReports(rules)
        self._result_count = 0
        """How many failures the last session named."""
        self._internal_error_end = 0
        self._file = ""
        self._file_keys: set[str] = set()
        """What has failed since the last file started or got its verdict."""
        self._shortfalls_before_file = 0
        self._judged_files: set[str] = set()
        self._last_failed: list[str] = []
        self._failed_before: list[str] = []
        self._retrying: list[str] = []
        self._death: Attempt | None = None
        """A process died and no test has been named for it yet."""

    def wants(self, rule: Rule) -> bool:
        """Return whether such an error matters now. Those inside pytest's reports are the tests' own."""
        # `pytest -q` prints nothing as it starts, so only a stack dump shows that it was running.
        may_end_quiet_run = rule.name in FATAL_GPU_RULES or rule.name in STACK_DUMP_RULES
        return (self._process.testing or bool(self._file) or may_end_quiet_run) and not self._session.heading

    @property
    def in_report(self) -> bool:
        """Whether pytest is printing its reports, where another runner's lines are only a test's output."""
        return bool(self._session.heading)

    def read_error(self, rule: Rule, block: Block, start: int) -> None:
        """Take in a line that reports an error."""
        self._process.note(rule, block, start)

    def read(self, marker: Marker, block: Block, start: int) -> None:
        """Take in a line of pytest, unittest or a script that runs them."""
        if marker in Session.MARKERS:
            self._session.read(marker, block, start, self._file)
            return
        if marker in RetryReports.MARKERS:
            self._retry_reports.read(marker, block, start, self._session)
            return
        line = block.line(start)
        match marker:
            case Marker.SESSION_START:
                self._start_session(block, start)
            case Marker.ROOT_FOLDER:
                self._session.root = marker.groups(line).get("root", "").replace("\\", "/")
                self._process.root = self._session.root
            case Marker.SESSION_END:
                self._finish_session(line)
                self._check_total(block, start, python_total(line))
                self.settled_at = block.number_at(start)
            case Marker.UNITTEST_TOTAL:
                self._check_total(block, start, python_total(line))
            case Marker.RERUN:
                self._process.running.update(block, start)
                self._session.add_rerun(Attempt(self._process.running.test, block.place(start)))
            case Marker.WORKER_DOWN:
                self._process.note_worker_down(line)
            case Marker.INTERNAL_ERROR:
                self._read_internal_error(block, start)
            case Marker.INTERRUPTED:
                self._process.note_symptom(block, start, FailureKind.TIMEOUT, INTERRUPTED, "KeyboardInterrupt")
            case Marker.RETRY_FAILED:
                self._read_retry(block, start, line)
            case Marker.FILE_START:
                self.close(block, start)
                self._start_file(_file_name(marker.groups(line).get("file", "")))
                self._judged_files.discard(self._file)
            case Marker.EXIT:
                self._read_exit(block, start, line)
            case Marker.RETRY_ONE:
                self._retrying = [self._name(marker.groups(line).get("test", ""))]
            case Marker.RETRY_PASSED:
                self.tally.pass_on_retry(self._retrying or self._last_failed)
                self._retrying = []
                self._death = None
                self.settled_at = block.number_at(start)
            case Marker.CONSISTENT:
                self._read_named(marker.groups(line).get("test", ""), block, start, hung=line.startswith("TIMED"))
            case Marker.FINAL_LIST:
                self._read_list(block, start, line)
            case Marker.SUBPROCESS_FAILED:
                self._read_subprocess(block, start, marker.groups(line).get("command", ""))
            case Marker.FILE_FAILED | Marker.SUITE_VERDICT:
                self._read_verdict(block, start, marker.groups(line))

    def read_step_exit(self, block: Block, start: int) -> None:
        """Take in the line on which the step failed, perhaps because pytest died with nothing to say so."""
        line = block.line(start)
        code = _exit_code(line) if self._process.testing else 0
        if not code:
            return
        death = self._process.death(block, start, code, line.removeprefix("##[error]"))
        if death.test or self._process.symptom or code in KILLED_CODES:
            self._end_unfinished_session(block, start)
            if death.test or death.test_in_stack or self.tally.failed:
                self._fail(replace(death, test=death.test or death.test_in_stack))

    def close(self, block: Block, start: int) -> None:
        """End the step, or a file's output, on this line."""
        self._end_process(block, start, is_last=True)
        if self._death and self._file:
            self._fail_file(self._death, self._file)

    def _start_session(self, block: Block, start: int) -> None:
        self._end_process(block, start, is_last=False)
        # An xdist worker's stack dump is not buffered, so it can come before the first line of its session.
        early_crashes = {} if self._process.has_session else self._process.crashes
        self._process = ProcessWatcher(self._rules, block.offset + start, testing=True)
        self._process.crashes = early_crashes
        self._failed_before = self._last_failed
        self._last_failed = []
        self.first_session_at = self.first_session_at or block.number_at(start)

    def _end_process(self, block: Block, start: int, *, is_last: bool) -> None:
        """End a session that no line has ended. The step's own search explains a last death that has no test."""
        if self._process.testing:
            self._process.running.update(block, start)
        death = self._process.death(block, start, 0, "") if self._process.has_died() else None
        self._end_unfinished_session(block, start)
        if death and (death.test or death.test_in_stack or self.tally.failed or not is_last):
            self._fail(replace(death, test=death.test or death.test_in_stack))

    def _end_unfinished_session(self, block: Block, start: int) -> None:
        """End a session that printed no totals. Its progress marks count the tests that had failed."""
        marks = 0
        crashes = []
        if self._process.testing and not self._session.heading:
            marks = failed_in_progress(block.text[max(0, self._process.offset - block.offset) : block.line_end(start)])
            crashes = [crash for crash in self._process.crashes.values() if crash is not self._process.symptom]
        self._end_session()
        if not self._result_count:
            for crash in crashes:
                self._fail(replace(crash, test=crash.test_in_stack))
            self._result_count = len({crash.test_in_stack for crash in crashes})
        self._check_total(block, start, marks)

    def _end_session(self) -> bool:
        """Record the session's failed and flaky tests, and return whether any failed."""
        session = self._session
        self._session = Session(self._rules)
        self._process.testing = False
        self.overflowed |= session.overflowed
        failed = self._process.with_child_causes(session.failed())
        self._result_count = session.result_count
        explained = {attempt.place for attempt in failed}
        for test, crash in self._process.crashes.items():
            if crash.place in explained:
                self.tally.failed.pop(test, None)  # the session has the whole id
        for attempt in failed:
            self._fail(attempt)
        for attempt in session.rerun(failed):
            self.tally.flake(attempt)
        if failed:
            self._last_failed = [attempt.test for attempt in failed if attempt.test]
        return bool(failed)

    def _check_total(self, block: Block, start: int, total: int) -> None:
        if total > self._result_count and len(self.shortfalls) < MAX_SHORTFALLS:
            self.shortfalls.append(Shortfall(block.place(start), total - self._result_count))

    def _finish_session(self, totals: str) -> None:
        failed_again = set(self._last_failed if self._end_session() else ())
        if self._process.interrupted:
            return
        # A retry that stops at its first failure has not run the rest.
        passed = [test for test in self._retrying if test not in failed_again]
        if totals.startswith("Ran ") or len(passed) <= int((PASSED_COUNT.search(totals) or {}).get("count", 0)):
            self.tally.pass_on_retry(passed)
        self._process = ProcessWatcher(self._rules)
        self._retrying = []
        self._death = None

    def _read_internal_error(self, block: Block, start: int) -> None:
        if block.offset + start >= self._internal_error_end:
            attempt, end = read_internal_error(block, start, self._rules)
            self._internal_error_end = block.offset + end
            self.tally.fail(f"INTERNALERROR {attempt.error}", attempt)

    def _start_file(self, file: str) -> None:
        self._file = file
        self._file_keys = set()
        self._shortfalls_before_file = len(self.shortfalls)
        self._last_failed = []
        self._retrying = []
        self._process = ProcessWatcher(self._rules)
        self._death = None

    def _read_retry(self, block: Block, start: int, line: str) -> None:
        if line.startswith("run-last-failure"):
            self._retrying = self._failed_before
            # The tests that had no name run again too, and this session counts them anew.
            del self.shortfalls[max(self._shortfalls_before_file, len(self.shortfalls) - 1) :]
            return
        reason = line.partition(", retrying")[0]
        if reason.startswith("Command took"):
            self._process.note_symptom(block, start, FailureKind.TIMEOUT, "test-file-timeout", reason)
        self._read_exit(block, start, reason)
        self._retrying = self._last_failed

    def _read_exit(self, block: Block, start: int, line: str) -> None:
        """Take in that a test process ended. Unless it reported a failed test itself, it died."""
        had_symptom = self._process.symptom is not None
        death = self._process.death(block, start, _exit_code(line), line)
        self._end_session()
        self._process = ProcessWatcher(self._rules, block.offset + start)
        if line.startswith("Got exit code 0") or (self._last_failed and not had_symptom and not death.test):
            return
        self._death = None if death.test else death
        if death.test:
            self._fail(death)
            self._last_failed = [death.test]

    def _name(self, node_id: str) -> str:
        """Return the id of a test that the runner holds responsible, and give it the last unnamed death."""
        test = normal_id(node_id)
        if self._death and "::" in test:
            self._fail(replace(self._death, test=test))
            self._death = None
        return test

    def _read_named(self, node_id: str, block: Block, start: int, *, hung: bool = False) -> None:
        self._end_session()
        if "::" not in node_id:
            self._death = self._death or Attempt(None, block.place(start), "", FailureKind.TEST, FILE_RULE)
            return
        test = self._name(node_id)
        if hung:
            symptom = self._process.symptom or Attempt(test, block.place(start))
            self._process.symptom = replace(symptom, test=test, kind=FailureKind.TIMEOUT)
            self._fail(self._process.symptom)
            self._last_failed = [test]
            return
        if test not in self.tally.failed:
            self._fail(self.tally.flaky.get(test) or Attempt(test, block.place(start)))
        self.tally.fail_for_good(test)
        self._retrying = []

    def _read_list(self, block: Block, start: int, line: str) -> None:
        title, _, items = line.partition("[")
        quoted = islice(items.removesuffix("]").split(", "), MAX_TESTS)
        for node_id in (item[1:-1] for item in quoted if "::" in item and item[0] == item[-1]):
            if "consistently" in title:
                self._read_named(node_id, block, start)
            else:
                self.tally.pass_on_retry([normal_id(node_id)])
                self.tally.flake(Attempt(normal_id(node_id), block.place(start)))

    def _read_subprocess(self, block: Block, start: int, command: str) -> None:
        self._read_exit(block, start, block.line(start).partition(". Command")[0])
        named = [word for word in command.split() if "::" in word]
        for test in [self._name(named[-1])] if named and self._death else self._last_failed:
            attempt = self.tally.failed.get(test)
            if attempt:
                attempt.reproduce = attempt.reproduce or command
                self.tally.fail_for_good(test)
        self._retrying = []
        self._last_failed = []

    def _read_verdict(self, block: Block, start: int, groups: dict[str, str]) -> None:
        file = _file_name(groups.get("file", ""))
        verdict = groups.get("verdict")
        if not verdict and file in self._judged_files:
            return
        if len(self._judged_files) < MAX_TESTS:
            self._judged_files.add(file)
        symptom = self._process.symptom if self._process.testing else None
        self._end_session()
        signal = "Received signal" in block.line(start)
        bare = Attempt(None, block.place(start), "", FailureKind.CRASH if signal else FailureKind.TEST, FILE_RULE)
        if not verdict and self._file != file:
            # Files run side by side, so this verdict need not be about the output above it.
            if (self._file or self.tally.failed) and not any(key.startswith(file) for key in self.tally.failed):
                self.tally.fail(file, replace(bare, file=file))
            return
        if symptom and symptom.test:
            self._fail(symptom)
        if verdict == "PASSED":
            self.tally.pass_on_retry(self._file_keys)
            del self.shortfalls[self._shortfalls_before_file :]
        elif self._death or self._file_keys.isdisjoint(self.tally.failed):
            self._fail_file(self._death or self._process.symptom or self._process.error or bare, file)
        self.settled_at = block.number_at(start)
        self._start_file("")

    def _fail(self, attempt: Attempt) -> None:
        key = attempt.test or attempt.file
        if self.tally.fail(key, attempt) and len(self._file_keys) < 2 * MAX_TESTS:
            self._file_keys.add(key)

    def _fail_file(self, attempt: Attempt, file: str) -> None:
        """Fail a whole file, unless a stack dump shows which of its tests was running."""
        test = attempt.test_in_stack
        self._fail(replace(attempt, test=test, file="" if test else file))


def _exit_code(line: str) -> int:
    return int((EXIT_CODE.search(line) or {}).get("code", 0))


def _file_name(file: str) -> str:
    name = normal_id(file)
    return name if name.endswith(".py") or not name else f"{name}.py"
