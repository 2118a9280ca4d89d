"""Lists what one-line rules call a failure wherever it occurs: failed tests, compiler errors, lint findings."""

from collections.abc import Sequence
from itertools import pairwise

from ingest.parsers.logs.attempts import Attempt
from ingest.parsers.logs.hits import Hit
from ingest.parsers.logs.messages import java_error
from ingest.parsers.logs.node_ids import capped_id
from ingest.parsers.logs.places import Place
from ingest.parsers.logs.rules import Role, RuleSet
from ingest.parsers.logs.scorer import CONVINCING, word_score
from ingest.parsers.logs.tracebacks import Raised, first_statement
from ingest.records.failures import Failure, FailureKind

MAX_DIAGNOSTICS = 20
ERROR_WITHIN = 6
MAX_STACK_LINES = 100
REPORT_GAP = 100
"""Findings with more lines than this between them come from different runs of a tool."""
CODE_KINDS = frozenset({FailureKind.TEST, FailureKind.BUILD, FailureKind.LINT})


def names_test(hit: Hit) -> bool:
    """Return whether a line reports a failed test."""
    return hit.rule.kind is FailureKind.TEST or "<test>" in hit.rule.pattern


def list_tests(hits: Sequence[Hit], rules: RuleSet) -> list[Attempt]:
    """Return the failed tests on these lines. An operator's rules are read apart from the built-in ones."""
    by_operator = [hit for hit in hits if names_test(hit) and not hit.rule.builtin]
    builtin = [hit for hit in hits if names_test(hit) and hit.rule.builtin]
    return [*_tests(by_operator, rules), *_tests(_without_headings(builtin), rules)]


def list_diagnostics(hits: Sequence[Hit], rules: RuleSet, *, beside_tests: bool = False) -> list[Failure]:
    """Return the failures on these lines that are not tests.

    Tests print compiler errors and builds print lint as ordinary output, so only one of the three is listed.
    """
    by_operator = [hit for hit in hits if not hit.rule.builtin and not names_test(hit)]
    builtin = [hit for hit in hits if hit.rule.builtin]
    builds = [hit for hit in builtin if hit.rule.kind is FailureKind.BUILD]
    lint = [hit for hit in builtin if hit.rule.kind is FailureKind.LINT]
    machine = [hit for hit in builtin if hit.rule.kind not in CODE_KINDS]
    of_code = [] if beside_tests else builds or _last_report_first(_without_headings(lint))
    return [*_diagnostics(by_operator, rules), *_diagnostics(of_code, rules), *_diagnostics(machine[:1], rules)]


def _without_headings(hits: list[Hit]) -> list[Hit]:
    """Drop each heading that more precise failures follow, or whose test has a report of its own."""
    explained = {
        _test_id(heading) or heading.place.text
        for heading, following in pairwise(hits)
        if heading.rule.role is Role.HEADING and following.rule.role is Role.CERTAIN
    }
    if any(hit.rule.role is Role.HEADING for hit in hits):
        explained.update(_test_id(hit) for hit in hits if hit.rule.role is Role.CERTAIN)
    return [
        hit for hit in hits if hit.rule.role is not Role.HEADING or (_test_id(hit) or hit.place.text) not in explained
    ]


def _last_report_first(hits: list[Hit]) -> list[Hit]:
    """Put the last linter's findings first, since a script may let the earlier linters fail."""
    reports: list[list[Hit]] = []
    for hit in hits:
        last = reports[-1][-1] if reports else None
        if not last or last.rule is not hit.rule or hit.place.number - last.place.number > REPORT_GAP:
            reports.append([])
        reports[-1].append(hit)
    return [hit for report in reversed(reports) for hit in report]


def _diagnostics(hits: list[Hit], rules: RuleSet) -> list[Failure]:
    distinct: dict[str, Hit] = {}
    for hit in hits:
        distinct.setdefault(hit.signature(), hit)
        if len(distinct) == MAX_DIAGNOSTICS:
            break
    return [hit.failure(rules) for hit in distinct.values()]


def _tests(hits: list[Hit], rules: RuleSet) -> list[Attempt]:
    """Keep the first mention of each test that has an error. Runners name one as it fails and again in a summary."""
    sure = [hit for hit in hits if hit.rule.role is not Role.LIKELY]
    attempts: dict[str, Attempt] = {}
    for hit in sure or hits:
        test = _test_id(hit)
        key = test or hit.place.text + "".join(hit.place.after(1))
        if key in attempts and attempts[key].error:
            continue
        place, raised = _error_of(hit, rules)
        if raised.error or (key not in attempts and hit.rule.role is not Role.LIKELY):
            attempts[key] = Attempt(
                test or None,
                place,
                raised.error,
                None if hit.rule.kind is FailureKind.TEST else hit.rule.kind,
                hit.rule.name,
                first=hit.place.number - 3,
                location=raised.location,
            )
    return list(attempts.values())


def _test_id(hit: Hit) -> str:
    groups = hit.rule.compiled.search(hit.place.text) or {}
    return capped_id("::".join(groups[part].strip() for part in ("suite", "test") if groups.get(part, "").strip()))


def _error_of(hit: Hit, rules: RuleSet) -> tuple[Place, Raised]:
    place = hit.place
    error = (hit.rule.compiled.search(place.text) or {}).get("error") if "<error>" in hit.rule.pattern else None
    if error:
        return place, Raised(error, 0)
    below = place.after(MAX_STACK_LINES)
    # A line that may only be an item of a list needs its error indented beneath it.
    margin = _indent(place.text) + (hit.rule.role is Role.LIKELY)
    for index, line in enumerate(below[:ERROR_WITHIN]):
        if not line.strip():
            continue
        rule = rules.match(line)
        if _indent(line) < margin or (rule and (rule.kind is FailureKind.TEST or not rule.names_a_cause)):
            break
        if rule or word_score(line) >= CONVINCING or line.lstrip().startswith("java."):
            end = below.index("", index) if "" in below[index:] else len(below)
            stack_trace = java_error(below[index:end]) if hit.rule.name == "gradle-test" else None
            return place.moved(index + 1), stack_trace or Raised(first_statement("\n".join(below[index:])), 0)
    return place, Raised("", 0)


def _indent(line: str) -> int:
    line = line[:80].expandtabs()
    return len(line) - len(line.lstrip())
