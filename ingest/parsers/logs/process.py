"""Watches one Python test process for what would explain its death, or the death of a child that a test started."""

import re
from dataclasses import replace
from itertools import islice

from ingest.parsers.logs.attempts import MAX_TESTS, PROCESS_DIED_RULE, Attempt
from ingest.parsers.logs.markers import NODE_ID
from ingest.parsers.logs.node_ids import normal_id
from ingest.parsers.logs.outputs import FATAL_GPU_RULES, Cause, describe_line, error_text, prefer_child
from ingest.parsers.logs.patterns import Pattern
from ingest.parsers.logs.places import Block
from ingest.parsers.logs.rules import Role, Rule, RuleSet
from ingest.parsers.logs.stacks import test_in_stack
from ingest.parsers.logs.tracebacks import SYMPTOMS, describe_exception, is_exit
from ingest.records.failures import FailureKind
from ingest.records.results import split_parameters

TIMEOUT_CODE = 124
KILLED_CODES = range(129, 160)
"""How a shell reports death by a signal."""
INTERRUPTED = "pytest-interrupted"
STACK_DUMP_RULES = ("python-fatal", "python-runtime", "test-timeout")
MAX_LINES_TO_ABORT = 500
"""A symptom further above another did not lead to it."""
MAX_MESSAGE_LINES = 40
MAX_MENTIONS = 20
STARTED = Pattern(rf"^(?P<test>{NODE_ID})(?: |$)")
VERDICT = re.compile(rb"PASSED|SKIPPED|XFAIL|XPASS|FAILED|ERROR +\[|RERUN|RETRY|\n={3,}+ ")
WORKER = Pattern(r"(?P<worker>\bgw\d+)")


class RunningTest:
    """Finds the test that verbose pytest started last, reading each part of the log only once."""

    def __init__(self, offset: int) -> None:
        self._searched_to = offset
        self.test: str | None = None
        self.finished = False

    def update(self, block: Block, start: int) -> None:
        """Take in the text up to the end of the line at `start`."""
        end = block.text.find(b"\n", start)
        begin = self._searched_to - block.offset
        if begin < 0:
            self.test = None  # it may have ended in the part that is gone
        begin = max(0, begin)
        self._searched_to = max(self._searched_to, block.offset + end)
        line_start = end
        for _ in range(MAX_MENTIONS):
            mention = block.text.rfind(b".py::", begin, line_start)
            if mention < 0:
                break
            line_start = block.line_start(mention)
            started = STARTED.search(block.line(line_start))
            if started:
                self.test = normal_id(started["test"])
                self.finished = False
                begin = line_start + len(started["test"])
                break
        if self.test and not self.finished:
            self.finished = VERDICT.search(block.text, begin, end) is not None

    @property
    def unfinished(self) -> str | None:
        """The test, unless its verdict has been printed."""
        return None if self.finished else self.test


class ProcessWatcher:
    """What one process has printed outside pytest's reports."""

    def __init__(self, rules: RuleSet, offset: int = 0, *, testing: bool = False) -> None:
        self._rules = rules
        self.offset = offset
        self.testing = testing
        """pytest has started and has not printed its totals."""
        self.has_session = testing
        """A line said that pytest started. Otherwise only a stack dump shows that it was testing."""
        self.root = ""
        self.running = RunningTest(offset)
        self.symptom: Attempt | None = None
        self.error: Attempt | None = None
        """The last other error, which explains a process that ran no test."""
        self.crashes: dict[str, Attempt] = {}
        """What each xdist worker, or each test in a stack dump, died of."""
        self._causes: dict[str | None, tuple[Cause, Attempt]] = {}
        """The first cause that was printed while each test ran. None stands for all when pytest is not verbose."""

    @property
    def interrupted(self) -> bool:
        """Whether pytest was stopped by SIGINT, as PyTorch's runner does on a timeout."""
        return self.symptom is not None and self.symptom.rule == INTERRUPTED

    def note(self, rule: Rule, block: Block, start: int) -> None:
        """Take in a line that reports an error."""
        is_exception = rule.name == "exception"
        below = [line.text for line in islice(block.lines_below(start), MAX_MESSAGE_LINES if is_exception else 3)]
        if is_exception:
            raised = describe_exception([error_text(rule, block.line(start)), *below], self._rules)
        else:
            raised = describe_line(rule, [block.line(start), *below])
        self.running.update(block, start)
        attempt = Attempt(None, block.place(start), raised.error, rule=rule.name)
        self._note_cause(Cause(raised, rule), attempt)
        if rule.kind in SYMPTOMS:
            self.note_symptom(block, start, rule.kind, rule.name, raised.error)
        elif rule.role not in (Role.EXIT, Role.AFTERMATH) or self.error is None:
            self.error = attempt

    def note_symptom(self, block: Block, start: int, kind: FailureKind, rule: str, error: str) -> None:
        """Take in a fault, crash or timeout. Within one test the first holds, since an abort follows from a fault."""
        self.running.update(block, start)
        test = self.running.unfinished
        in_stack = self._test_in_stack(block, start) if rule in STACK_DUMP_RULES else None
        known = self.symptom
        if known and self.interrupted and kind is FailureKind.TIMEOUT:
            known.error = error
            known.rule = rule
        elif (
            known is None
            or (test and test != known.test)
            or (not test and block.number_at(start) - known.place.number > MAX_LINES_TO_ABORT)
            or (in_stack and known.test_in_stack not in (None, in_stack))
            or (known.kind is FailureKind.CRASH and kind is not FailureKind.CRASH)
            or (rule in FATAL_GPU_RULES and known.rule not in FATAL_GPU_RULES)
        ):
            self.symptom = Attempt(test, block.place(start), error, kind, rule)
        if self.symptom and in_stack and len(self.crashes) < MAX_TESTS:
            self.testing = True
            self.symptom.test_in_stack = in_stack
            self.crashes[in_stack] = self.symptom

    def note_worker_down(self, line: str) -> None:
        """Give the last symptom to the xdist worker that died. The process itself goes on."""
        worker = WORKER.search(line)
        if worker and self.symptom and len(self.crashes) < MAX_TESTS:
            self.crashes[worker["worker"]] = self.symptom
        self.symptom = None
        self._causes.clear()

    def with_child_causes(self, failed: list[Attempt]) -> list[Attempt]:
        """Replace each error that only blames a child process with what that child printed."""
        blaming_children = sum(is_exit(attempt.error, self._rules) for attempt in failed) if self._causes else 0
        may_use_unnamed = len(failed) == 1 or blaming_children == 1
        return [self._with_child_cause(attempt, may_use_unnamed) for attempt in failed]

    def death(self, block: Block, start: int, code: int, line: str) -> Attempt:
        """Return why the process ended with this exit code. The test is None if the output does not show it."""
        self.running.update(block, start)
        test = self.running.unfinished if self.testing else None
        cause = self.symptom
        if cause is None or (test and cause.test not in (test, None)):
            kind = FailureKind.TIMEOUT if code == TIMEOUT_CODE else FailureKind.CRASH
            killed = code < 0 or code == TIMEOUT_CODE or code in KILLED_CODES
            error = None if killed or test else self.error
            cause = error or Attempt(None, block.place(start), line, kind, PROCESS_DIED_RULE)
        cause.test = cause.test or test
        earlier = self._causes.get(cause.test) if cause.test and cause.kind is FailureKind.CRASH else None
        only_ended = cause.rule == PROCESS_DIED_RULE or is_exit(cause.error, self._rules)
        return replace(earlier[1], test=cause.test) if earlier and only_ended and not earlier[0].is_exit else cause

    def has_died(self) -> bool:
        """Return whether pytest's output stops at something that kills a process."""
        symptom = self.symptom
        if not self.testing or symptom is None:
            return False
        is_fatal = symptom.kind is FailureKind.CRASH or symptom.rule in FATAL_GPU_RULES or symptom.test_in_stack
        return bool(is_fatal) and symptom.test in (None, self.running.unfinished)

    def _note_cause(self, cause: Cause, attempt: Attempt) -> None:
        known = self._causes.get(self.running.test)
        if (cause.weight > known[0].weight) if known else len(self._causes) < MAX_TESTS:
            self._causes[self.running.test] = (cause, attempt)

    def _with_child_cause(self, attempt: Attempt, may_use_unnamed: bool) -> Attempt:
        if self.crashes and is_exit(attempt.error, self._rules):
            crash = self._crash_of(attempt)
            if crash:
                return attempt.caused_by(crash)
        if "crashed while running" in attempt.error:
            return attempt  # several workers print at once, so nothing else can be traced to this one
        printed = self._causes.get(attempt.test) or (self._causes.get(None) if may_use_unnamed else None)
        if printed and prefer_child(attempt.error, printed[0], self._rules):
            return attempt.caused_by(printed[1])
        return attempt

    def _crash_of(self, attempt: Attempt) -> Attempt | None:
        """Find a test's crash by the function in the stack dump and by the worker. Either may be missing."""
        file, _, name = (attempt.test or "").partition("::")
        function = split_parameters(name)[0].rpartition("::")[2]
        ending = f"{file.rpartition('/')[2]}::{function}"
        worker = WORKER.search(attempt.error)
        by_worker = self.crashes.get(worker["worker"]) if worker else None
        if by_worker and (by_worker.test_in_stack or ending).endswith(ending):
            return by_worker
        return next((crash for test, crash in self.crashes.items() if test.endswith(ending)), None)

    def _test_in_stack(self, block: Block, start: int) -> str | None:
        lines = block.lines(block.line_end(start), start + block.MARGIN_BYTES)
        test = test_in_stack((line.text for line in lines), self.root)
        return normal_id(test) if test else None
