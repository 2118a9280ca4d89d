"""Finds the error that ended a step, then follows it back to the first cause.

- A GPU fault or hang outranks whatever follows, and an exception the kill or broken connection that directly follows
  it.
- A child's error outranks its parent's, and a compiler's diagnostic the exception of Inductor or Triton around it.
- The exception that another was raised `from`, or Java's last `Caused by`, outranks the outer one if it has a message.
- An assertion or a symptom outranks an exception raised while handling it. Otherwise the later one holds, since the
  first was often expected.
"""

from collections.abc import Container, Sequence

from ingest.parsers.logs.hits import Hit
from ingest.parsers.logs.outputs import FATAL_GPU_RULES, VAGUE_RULES
from ingest.parsers.logs.patterns import Pattern
from ingest.parsers.logs.places import Place
from ingest.parsers.logs.rules import Role, RuleSet
from ingest.parsers.logs.scorer import CONVINCING, SHUTDOWN, fingerprint, word_score
from ingest.parsers.logs.tracebacks import inner_is_cause
from ingest.records.failures import FailureKind

REACH = 150
REACH_WHEN_STOPPED = 5
"""How many lines above a step's end an error may be. Tracebacks and GPU faults count from any distance."""
REMOTE_KINDS = frozenset({FailureKind.NETWORK, FailureKind.REGISTRY})
OUTSIDE_KINDS = REMOTE_KINDS | {FailureKind.DISK, FailureKind.RUNNER}
RESOURCE_KINDS = frozenset({FailureKind.GPU_FAULT, FailureKind.OUT_OF_MEMORY, FailureKind.DISK})
HEAD_START = {
    FailureKind.GPU_FAULT: 60,
    FailureKind.DISK: 60,
    FailureKind.OUT_OF_MEMORY: 60,
    FailureKind.REGISTRY: 20,
    FailureKind.CRASH: 20,
    FailureKind.NETWORK: 15,
    FailureKind.OTHER: 0,
}
"""By how many lines an error may precede another and still be taken as its cause."""
USUAL_HEAD_START = 12

# How many lines of ordinary output show that a step went on after an error.
WORK_AFTER_ERROR = 40
WORK_AFTER_OUTSIDE_ERROR = 8
"""Fewer, since such an error would excuse the code."""
WORK_AFTER_GPU_FAULT = 200
WORK_BEFORE_CONSEQUENCE = 8
WORK_BETWEEN_EXCEPTIONS = 2
MAX_LINES_EXAMINED = 1000
SAME_REPORT = 3
STACK_DUMP = Pattern(r"0x[0-9a-f]{5}|most recent call|^(?:Extension modules|Stack trace|Stack of|Python call stack)")


def fatal_error(
    hits: Sequence[Hit],
    end: Place,
    recovered_at: int,
    rules: RuleSet,
    baseline: Container[int],
    *,
    stopped: bool = False,
) -> Hit | None:
    """Return the first cause of a step's end, among errors of the sort that steps often survive.

    `recovered_at` is the last line that says a download went through. `stopped` says that the step was timed out or
    cancelled, so that it may well have survived all of them.
    """
    raised_at = max((hit.place.number for hit in hits if _comes_from_code(hit)), default=0)
    hits = [
        hit
        for hit in hits
        if (hit.rule.kind not in REMOTE_KINDS or hit.place.number > max(recovered_at, raised_at))
        and fingerprint(hit.place.text) not in baseline
    ]
    causes = [hit for hit in hits if hit.rule.role is not Role.EXIT]
    for hit in sorted(causes, key=_urgency, reverse=True):
        if _is_last_word(hit, end, rules, stopped=stopped):
            return _first_cause(_start_of_report(hit, causes), causes, rules)
    faults = [hit for hit in hits if hit.rule.name in FATAL_GPU_RULES]
    if faults and not stopped:
        return faults[0]
    # The scorer is better at finding the complaint of a command that a script ran.
    exits = [hit for hit in hits if hit.rule.role is Role.EXIT and hit.rule.name != "command-failed"]
    exits.sort(key=lambda hit: hit.rule.kind is not FailureKind.CRASH)
    return next((hit for hit in exits if _is_last_word(hit, end, rules, stopped=stopped)), None)


def _urgency(hit: Hit) -> tuple[bool, int]:
    return not hit.rule.builtin, hit.place.number + HEAD_START.get(hit.rule.kind, USUAL_HEAD_START)


def _comes_from_code(hit: Hit) -> bool:
    return hit.rule.name in ("exception", "peer-gone") or hit.rule.kind in (FailureKind.IMPORT, FailureKind.CRASH)


def _is_last_word(hit: Hit, end: Place, rules: RuleSet, *, stopped: bool) -> bool:
    """Return whether the step did no more work after this error. Shutting down can take any number of lines."""
    distance = end.number - hit.place.number
    is_outside = hit.rule.kind in OUTSIDE_KINDS
    if distance > (REACH_WHEN_STOPPED if stopped else REACH):
        is_lasting = hit.rule.name in FATAL_GPU_RULES or hit.rule.kind is FailureKind.CRASH or hit.ends_traceback
        if is_outside or not is_lasting:
            return False
        if stopped:
            return not _work_went_on(hit.place, end, WORK_BETWEEN_EXCEPTIONS, rules)
    allowed = WORK_AFTER_OUTSIDE_ERROR if is_outside else WORK_AFTER_ERROR
    return not _work_went_on(hit.place, end, allowed, rules, count_repeats=is_outside)


def _first_cause(hit: Hit, hits: Sequence[Hit], rules: RuleSet) -> Hit:
    """Step back from an error to the one that led to it, for as long as there is one."""
    if not hit.rule.builtin:
        return hit
    cause = hit
    earliest = hit
    """The first error that is known to belong with the cause."""
    may_go_inward = True
    for earlier in reversed(hits[: hits.index(hit)]):
        link = earliest.link() if earliest.ends_traceback and earlier.ends_traceback else None
        if link:
            may_go_inward = may_go_inward and inner_is_cause(earlier.place.text, cause.place.text, link, rules)
            cause = earlier if may_go_inward else cause
            earliest = earlier
            continue
        allowed = _work_allowed_between(earlier, cause)
        if allowed is not None and not _work_went_on(earlier.place, earliest.place, allowed, rules):
            cause = earlier
            earliest = earlier
            may_go_inward = True
    return cause


def _work_allowed_between(earlier: Hit, later: Hit) -> int | None:
    """Return how much work may lie between two errors if the first led to the second, or None if it cannot have."""
    if earlier.rule.name in FATAL_GPU_RULES:
        return WORK_AFTER_GPU_FAULT
    if earlier.rule.role is Role.AFTERMATH or earlier.rule.kind in REMOTE_KINDS or earlier.place.text.endswith(":"):
        return None
    if later.rule.role is Role.AFTERMATH:
        is_cause = earlier.ends_traceback or earlier.rule.kind in (*RESOURCE_KINDS, FailureKind.CRASH)
        return WORK_AFTER_ERROR if is_cause else None
    if earlier.rule.kind is FailureKind.GPU_FAULT:
        return WORK_BEFORE_CONSEQUENCE
    if not earlier.ends_traceback:
        return None
    is_consequence = later.rule.kind in (FailureKind.NETWORK, FailureKind.CRASH) or later.rule.name in VAGUE_RULES
    return WORK_BEFORE_CONSEQUENCE if is_consequence else WORK_BETWEEN_EXCEPTIONS


def _work_went_on(start: Place, end: Place, allowed: int, rules: RuleSet, *, count_repeats: bool = False) -> bool:
    """Return whether more than `allowed` lines of ordinary output lie between two lines, of those in reach."""
    distance = end.number - start.number - 1
    if distance <= allowed:
        return False
    lines = start.after(min(distance, MAX_LINES_EXAMINED))
    lines += end.before(min(distance - len(lines), MAX_LINES_EXAMINED))
    seen: set[str] = set()
    in_group = False
    for line in lines:
        # Exit traps print their statistics in a group.
        in_group = line.startswith("##[group]") or (in_group and not line.startswith("##[endgroup]"))
        if in_group or (line in seen and not count_repeats):
            continue
        seen.add(line)
        allowed -= _is_work(line, rules)
        if allowed < 0:
            return True
    return False


def _is_work(line: str, rules: RuleSet) -> bool:
    if not line[:1].strip() or not any(map(str.isalpha, line)):
        return False
    if rules.match(line) or abs(word_score(line)) >= CONVINCING:
        return False
    return not SHUTDOWN.matches(line) and not STACK_DUMP.matches(line)


def _start_of_report(hit: Hit, hits: Sequence[Hit]) -> Hit:
    """Return a tool's first complaint, which names the cause. The rest follow from it."""
    for earlier in reversed(hits[: hits.index(hit)]):
        is_same_report = earlier.rule is hit.rule and hit.place.number - earlier.place.number <= SAME_REPORT
        if not is_same_report or _comes_from_code(hit):
            break
        hit = earlier
    return hit
