import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.parsers.logs.literals import required_literals
from ingest.parsers.logs.markers import Marker
from ingest.parsers.logs.patterns import PatternSet
from ingest.parsers.logs.reader import scan_targets, scanner
from ingest.parsers.logs.rules import RuleError, RuleMatch, builtin_rules, load_rules, preview_rules
from tests.ingest.logs.samples import TEST, failed_job, failing_session, progress, read, summary

SCANNED = [meaning.value if isinstance(meaning, Marker) else meaning.pattern for meaning in scan_targets()]
BY_LINE = PatternSet(SCANNED)


def rule(**changes):
    keys = {"name": "fan", "kind": "runner", "pattern": r"^fan \d+ stalled", "example": "fan 2 stalled", **changes}
    return "[[rule]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value is not None)


@pytest.mark.parametrize("builtin", builtin_rules().rules, ids=lambda builtin: builtin.name)
def test_each_built_in_rule_is_the_first_to_match_its_example(builtin):
    assert builtin_rules().match(builtin.example) is builtin
    assert not builtin.compiled.matches("")


def test_built_in_rules_have_distinct_names():
    assert len({builtin.name for builtin in builtin_rules().rules}) == len(builtin_rules().rules)


def test_every_scanned_pattern_requires_some_text():
    assert [pattern for pattern in SCANNED if min(map(len, required_literals(pattern))) < 2] == []


@pytest.mark.parametrize(
    ("pattern", "literals"),
    [
        (r"^Got (?:exit|error) -?\S+", {"\nGot exit ", "\nGot error "}),
        (r"a.*longer text(?: maybe)*", {"longer text"}),
        (r"[Ww]arps?$|\.cu:", {"Warp\n", "warp\n", "Warps\n", "warps\n", ".cu:"}),
        (r"^ +Name: +\S", {" Name: "}),
    ],
)
def test_required_literals(pattern, literals):
    assert required_literals(pattern) == literals


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.text(" _=", max_size=3), st.sampled_from(builtin_rules().rules), st.integers(0, 90)), max_size=30
    )
)
def test_scanning_a_buffer_finds_what_matching_each_line_does(parts):
    lines = [prefix + builtin.example[:length] for prefix, builtin, length in parts] + ["  Name: gfx90a", "__ a __"]
    text = "".join(f"{line}\n" for line in lines).encode()

    found = {text.count(b"\n", 0, start): index for start, index in scanner().scan(text, 0, len(text))}

    assert found == {number: min(BY_LINE.matching(line)) for number, line in enumerate(lines) if BY_LINE.matching(line)}


def test_an_operators_rule_finds_what_the_built_in_ones_miss():
    [failure] = read(failed_job("fan 2 stalled", progress(200), "KeyError: 'w'"), rules=load_rules(rule())).failures

    assert (failure.kind, failure.rule, failure.signature, failure.line) == ("runner", "fan", "fan <n> stalled", 5)


def test_an_operator_can_name_tests_reclassify_errors_and_silence_lines():
    rules = load_rules(
        rule(name="case", kind="test", pattern=r"^BAD (?P<test>\w+): (?P<error>.+)", example="BAD a: b")
        + rule(name="hot", kind="gpu_fault", pattern="too hot", example="too hot")
        + rule(name="probe", role="ignore", pattern=r"^probe\.c", example="probe.c:1:1: error: x")
    )

    def found(*output):
        return summary(read(failed_job(*output), rules=rules).failures)

    assert found("BAD split: 3 left") == [("test", "split", "<n> left")]
    assert found(failing_session(TEST, "OSError: too hot")) == [("gpu_fault", TEST, "OSError: too hot")]
    assert found("probe.c:1:1: error: x", "KeyError: 'w'") == [("other", None, "KeyError: 'w'")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rule(pattern="fan ("), "Rule 'fan' has a pattern that does not compile: missing \\)"),
        (rule(pattern=r"(fan) \1"), "Rule 'fan' has a pattern that does not compile"),
        (rule(pattern="(?:fan)*"), "Rule 'fan' has a pattern that matches an empty line"),
        (rule(example="fan is fine"), "Rule 'fan' does not match its own example"),
        (rule(kind="heat"), "Rule 'fan' has the unknown kind 'heat'; use one of test, crash"),
        (rule(role="maybe"), "Rule 'fan' has the unknown role 'maybe'"),
        (rule(colour="red"), "Rule 'fan' has the unknown key 'colour'"),
        (rule(pattern=7), "Rule 'fan' needs text for 'pattern'"),
        (rule(name=None), "Rule number 1 needs text for 'name'"),
        (rule() + rule(), "Rule 'fan' is defined twice"),
        ("[[rules]]", r"must be a \[\[rule\]\] table, but found 'rules'"),
        ("[[rule]\n", "not valid TOML.*line 1"),
    ],
)
def test_a_bad_rule_is_refused_with_the_reason(text, message):
    with pytest.raises(RuleError, match=message):
        load_rules(text)


def test_a_pattern_that_would_backtrack_for_ever_is_harmless():
    rules = load_rules(rule(pattern=r"^(a+)+\s*b$", example="aab"))

    assert read(failed_job("a" * 15_000, "b", "ab"), rules=rules).failures[0].line == 7


def test_the_version_follows_what_the_rules_mean():
    assert load_rules("# none yet") is builtin_rules()
    assert load_rules(rule()).version == load_rules(rule(example="fan 3 stalled")).version
    assert len({builtin_rules().version, load_rules(rule()).version, load_rules(rule(kind="disk")).version}) == 3


def test_a_preview_shows_only_the_operators_matches_up_to_the_limit():
    log = failed_job("KeyError: 'w'", "fan 1 stalled", "\x1b[31mfan\x1b[0m 2 stalled", "fan 3 stalled")

    assert preview_rules(io.BytesIO(log.encode()), rule(), limit=2) == [
        RuleMatch("fan", 6, "fan 1 stalled"),
        RuleMatch("fan", 7, "fan 2 stalled"),
    ]
