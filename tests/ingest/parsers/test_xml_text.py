import gzip
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.errors import UnreadableError
from ingest.parsers.xml_text import repaired_xml
from tests.ingest.parsers.samples import case, suite

CLEAN = suite(case("test_café"), case("test_b", '<failure message="€5">one\ntwo</failure>'))


def declared(encoding, text=CLEAN):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n{text}'


SAVED = {
    "bom": declared("utf-8").encode("utf-8-sig"),
    "utf-16": declared("utf-16").encode("utf-16"),
    "utf-16 with no mark": declared("utf-8").encode("utf-16-be"),
    "utf-16 that still declares latin-1": declared("iso-8859-1").encode("utf-16"),
    "utf-32": declared("utf-32").encode("utf-32"),
    "windows-1252": declared("windows-1252").encode("cp1252"),
    "crlf": declared("utf-8").replace("\n", "\r\n").encode(),
    "blank lines first": f"\n \n{declared('utf-8')}\n\n".encode(),
    "text first": f"Running tests\n{declared('utf-8')}".encode(),
    "control characters": CLEAN.replace("one", "\x1b[31mo\0n&#x1;e&#27;[0m\x08&#xD800;").encode(),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_report_reads_the_same_however_it_was_saved(read, form):
    assert read(SAVED[form]) == read(CLEAN)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (declared("utf-16").encode(), "is not in its stated encoding, utf-16, at line 1"),
        (declared("nonsense").encode(), "declares the encoding nonsense, which cannot be read"),
        (declared("hex").encode(), "declares the encoding hex, which cannot be read"),
        (declared("GB18030").encode("gb18030"), "declares the encoding GB18030, which cannot be read"),
    ],
    ids=["utf-16", "unknown", "not text", "multi-byte"],
)
def test_a_declaration_that_cannot_be_followed_is_named(read, content, problem):
    with pytest.raises(UnreadableError, match=f"^input {problem}. Save it as UTF-8"):
        read(content)


def test_bytes_of_another_encoding_are_named_and_the_cases_before_them_kept(read):
    report = declared("utf-8", suite(case("test_a"), case("test_café")))
    bundle = read(f"Running tests\n{report}".encode("cp1252"))
    assert bundle.report.files[0].names == ["TestA::test_a"]
    assert bundle.warnings[0].startswith("input is not in its stated encoding, utf-8, at line 5.")


@pytest.mark.parametrize(
    ("time", "seconds"),
    [("1,234.5", 1234.5), ("0,5", 0.5), ("1.234,5", 1234.5), ("1 234,5", 1234.5), ("1,234,567", 1234567), ("2s", 2)],
)
def test_times_are_read_in_any_locale(read, time, seconds):
    assert read(suite(case("a", "", f'time="{time}"'))).report.files[0].seconds == [seconds]


@pytest.mark.parametrize("time", ["", "soon", "-1", "inf", "NaN"])
def test_a_senseless_time_is_missing(read, time):
    assert math.isnan(read(suite(case("a", "", f'time="{time}"'))).report.files[0].seconds[0])


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 40))
def test_repairs_do_not_depend_on_where_chunks_end(size):
    text = "<a>é&#27;[1;31mred\x1b[0m&#0;&#10;&amp;\uffff€</a>".encode()
    chunks = [text[start : start + size] for start in range(0, len(text), size)]
    assert b"".join(repaired_xml(chunks)).decode() == "<a>éred&#10;&amp;€</a>"
