import contextlib
import gzip
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.errors import LimitError, UnreadableError
from ingest.parsers.artifact_names import numbers_in
from ingest.parsers.bundles import read_bundle
from ingest.records.bundles import Bundle
from ingest.records.results import Outcome
from tests.ingest.parsers.samples import FAILURE, case, outcomes, record, suite, usage_log, zipped

GOOD = suite(case("good"))
MANY = suite(*(case(f"test_{n * 7919}") for n in range(300)))
USAGE = usage_log(record(1), record(2))
ENTITY = '<!DOCTYPE t [<!ENTITY a "b">]>' + suite(case("&a;"))
DEEP = suite(case("deep", "<a>" * 100 + "</a>" * 100))


def names(bundle):
    return [test.rpartition("::")[2] for test in outcomes(bundle)]


def test_members_are_known_by_their_bytes(read):
    files = {"a.txt": GOOD, "b.xml": gzip.compress(USAGE.encode()), "c.bin": zipped({"d": suite(case("inner"))})}
    bundle = read(zipped(files))
    assert (names(bundle), bundle.usage.times, bundle.warnings) == (["good", "inner"], [1, 2], [])


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"test_a.log": "PASSED", "pom.xml": "<project/>", "README.md": "<!-- note -->\n# Title", "empty/": ""},
        {"__MACOSX/._a.xml": b"\0\5\x16\7"},
    ],
)
def test_a_zip_with_nothing_to_read_is_normal(read, files):
    assert read(zipped(files)) == Bundle(None, None, [])


def test_a_folder_is_read_with_the_zips_in_it(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "a.xml").write_text(suite(case("bad", FAILURE)))
    (tmp_path / "b.zip").write_bytes(zipped({"c.zip": zipped({"d.xml": GOOD})}))
    assert list(outcomes(read_bundle(tmp_path)[None]).values()) == [Outcome.FAILED, Outcome.PASSED]


def test_each_owner_gets_its_own_results_and_warnings(tmp_path):
    files = {"r_11111.xml": suite(case("good", FAILURE)), "22222.zip": zipped({"a.xml": GOOD, "b.xml": ""}), "c": "log"}
    (path := tmp_path / "all.zip").write_bytes(zipped(files))
    bundles = read_bundle(path, owner_of=lambda member: next(iter(numbers_in(member)), None))
    assert {owner: (*outcomes(bundle).values(), bundle.warnings) for owner, bundle in bundles.items()} == {
        11111: (Outcome.FAILED, []),
        22222: (Outcome.PASSED, ["22222.zip/b.xml is empty"]),
    }


def test_the_longest_of_several_usage_logs_is_kept(read):
    bundle = read(zipped({"a/usage_log.txt": USAGE, "b/usage_log.txt": usage_log(record(9))}))
    assert bundle.usage.times == [1, 2]
    assert "several usage logs" in bundle.warnings[0]


@pytest.mark.parametrize(("tail", "kept"), [("", []), ('<failure message="boom">tra', ["last"])])
def test_cut_off_xml_keeps_finished_cases_and_a_failure_in_progress(read, tail, kept):
    bundle = read(f'<testsuite>\n{case("good")}\n<testcase name="last">{tail}', name="a.xml")
    assert (sorted(names(bundle)), bundle.warnings) == (["good", *kept], ["a.xml is cut off at line 3"])


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
def test_a_cut_off_zip_keeps_what_came_before_the_cut(read, method, streamed):
    whole = zipped({"a.log": "text", "b.xml": GOOD, "c.xml": MANY}, method, streamed)
    bundle = read(whole[: len(whole) * 2 // 3], name="reports.zip")
    assert "good" in names(bundle)
    assert 50 < len(names(bundle)) < 300
    assert bundle.warnings[0] == "reports.zip is a damaged or cut-off zip, so files may be missing"
    assert bundle.warnings[1].startswith("c.xml is")


def test_a_cut_off_zip_is_not_mistaken_for_the_zip_inside_it(read):
    whole = zipped({"a.xml": GOOD, "b.zip": zipped({"c.xml": suite(case("inner"))})}, zipfile.ZIP_STORED)
    bundle = read(whole[:-30])
    assert (names(bundle), len(bundle.warnings)) == (["good", "inner"], 1)


def test_a_damaged_member_costs_only_itself(read):
    whole = zipped({"a.xml": suite(case("other")), "b.xml": GOOD}, zipfile.ZIP_STORED)
    bundle = read(whole.replace(b"other", b"otter"))
    assert (names(bundle), bundle.warnings) == (["good"], ["a.xml is damaged or cut off inside its zip"])


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "is empty"),
        (b"just words", "is not a JUnit report, a usage log or a zip"),
        (b"<project/>", "is not a JUnit report: its root element is <project>"),
        (b"<?xml version='1.0'?>", "is cut off"),
        (b"PK\x03\x04 and then", "is a damaged or cut-off zip"),
        (b"\x1f\x8b\x08 and then", "is a damaged or cut-off gzip"),
    ],
)
def test_a_file_with_nothing_readable_is_an_error(read, content, problem):
    with pytest.raises(UnreadableError, match=f"^input {problem}"):
        read(content)


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(UnreadableError, match=r"gone\.zip cannot be read: No such file"):
        read_bundle(tmp_path / "gone.zip")


@pytest.mark.parametrize(
    ("content", "limits", "problem"),
    [
        (zipped({"a": "", "b": "", "c": ""}), {"artifact_members": 2}, "more files than the limit of 2"),
        (zipped({"a": "", "b": zipped({"c": ""})}), {"artifact_members": 2}, "more files"),
        (zipped({"a": GOOD}), {"artifact_bytes": 50}, "larger than the limit of 50 bytes"),
        (zipped({"a": "x" * 5000}), {"artifact_unpacked_bytes": 2048}, "unpacks to more than the limit of 2 KB"),
        (zipped({"a": MANY, "b": MANY})[:-30], {"artifact_unpacked_bytes": len(MANY) + 9}, "unpacks to more"),
        (zipped({"a": gzip.compress(MANY.encode())}), {"artifact_unpacked_bytes": 5000}, "the limit of"),
        (zipped({"u": USAGE}), {"usage_log_bytes": 100}, "u is larger than the limit of 100 bytes"),
        (gzip.compress(USAGE.encode() * 99), {"usage_log_bytes": 2048}, "larger than the limit of 2 KB"),
        (ENTITY, {}, "declares an XML entity"),
        (DEEP, {}, "deeper than the limit of 100"),
    ],
    ids=lambda value: value if isinstance(value, str) and "<" not in value else "",
)
def test_input_above_a_limit_is_refused(read, content, limits, problem):
    with pytest.raises(LimitError, match=problem):
        read(content, **limits)


@pytest.mark.parametrize(
    "content", [ENTITY, DEEP, zipped({"deeper.zip": zipped({"a.xml": MANY})})], ids=["entity", "depth", "nesting"]
)
def test_inside_a_zip_these_limits_cost_one_file(read, content):
    bundle = read(zipped({"bad": content, "good.xml": GOOD}))
    [warning] = bundle.warnings
    assert names(bundle) == ["good"]
    assert warning.startswith("bad")
    assert "limit" in warning


def test_warnings_are_few_and_one_line_each(read):
    warnings = read(zipped({f"a\n{n}.xml": "" for n in range(30)})).warnings
    assert (warnings[0], warnings[-1], len(warnings)) == ("a 0.xml is empty", "and 10 more problems", 21)


WHOLE = [GOOD.encode(), gzip.compress(GOOD.encode()), zipped({"a": GOOD, "b": zipped({"u": USAGE})}, streamed=True)]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(WHOLE), st.integers(0, 800), st.binary(min_size=1, max_size=4), st.booleans())
def test_any_damage_gives_a_bundle_or_one_clear_error(read, whole, position, junk, cut):
    position %= len(whole)
    with contextlib.suppress(UnreadableError):
        bundle = read(whole[:position] + junk + (b"" if cut else whole[position + len(junk) :]))
        assert all("\n" not in warning for warning in bundle.warnings)
