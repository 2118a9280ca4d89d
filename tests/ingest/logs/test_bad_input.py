import gzip
import io
import random
import tracemalloc
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.errors import LimitError
from ingest.limits import MB, Limits
from ingest.parsers.logs import blocks
from ingest.parsers.logs.cleaning import clean
from ingest.parsers.logs.evidence import merge_evidence
from ingest.parsers.logs.explain import explain
from ingest.parsers.logs.rules import builtin_rules
from tests.ingest.logs.samples import (
    HANG,
    OTHER_TEST,
    SESSION_START,
    STAMP,
    TEST,
    consistently,
    failed_job,
    failing_session,
    printed_file,
    progress,
    read,
    summary,
    then_passing,
)

LOG = failed_job(
    "  Name:    gfx90a",
    printed_file(
        "test_tiles",
        then_passing(OTHER_TEST, f"{SESSION_START}\n{OTHER_TEST} {HANG}", "-6 (SIGIOT)"),
        consistently(TEST, failing_session(TEST, "KeyError: 'wärp'")),
    ),
)
FAILURES = [("test", TEST, "KeyError: 'wärp'")]
RUNNER_LINES = """[ RUN      ] A.B|a.cc:1: Failure|[  FAILED  ] A.B (1 ms)|[=====] Running 1 test from 1|a.cc:1: FAILED:
Test project /b|    Start 1: a|1/1 Test #1: a ...***Timeout 1 sec|1: [a] x|    Test #1: a ...   Passed|  1 - a (Failed)
FAIL: //a:b (see x)|==== Test output for //a:b:|//a:b FLAKY, failed in 1s|--- FAIL: TestA/b|panic: x|FAIL\ta\t1s
test a ... FAILED|---- a stdout ----|failures:|    a|thread 'a' panicked at a.rs:1:1:|  TRY 1 FAIL [ 1s] a b
a(b.C)  Time elapsed: 1 s <<< ERROR!|\tat a.B.c(B.java:1)|[ERROR] Crashed tests:|Flakes:|  Run 1: a|  Run 2: PASS
INTERNALERROR> a|[gw0] node down: a|\ta failed on attempt 1! Retrying!|\ta passed on attempt 2!|E   a|FAIL: a (b.C)"""
KNOWN_LINES = [
    *LOG.replace(STAMP, "").split("\n"),
    *RUNNER_LINES.replace("\n", "|").split("|"),
    *(rule.example for rule in builtin_rules().rules),
]


class Pipe(io.RawIOBase):
    def __init__(self, chunks):
        self._chunks = iter(chunks)

    def read(self, size=-1):
        return next(self._chunks, b"")


@pytest.mark.parametrize(
    "variant",
    [
        pytest.param(LOG.encode("utf-16"), id="UTF-16"),
        pytest.param(LOG.encode("utf-16-be"), id="UTF-16 without a mark"),
        pytest.param(gzip.compress(LOG.encode()), id="gzip"),
        pytest.param(LOG.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(LOG.replace(STAMP, f"\ufeff{STAMP}"), id="BOMs in mid-file"),
        pytest.param(LOG.replace("KeyError", "\x1b[1;31mKey\x1b[0mError"), id="colours"),
        pytest.param(LOG.replace("Z KeyError", "Z 10%\r90%\r\x1b[KKeyError"), id="progress bars"),
        pytest.param(LOG.replace(STAMP, f"test (1)\tRun tests\t{STAMP}").replace("\x1b", "^["), id="gh run view"),
        pytest.param(LOG.replace(STAMP, "[2026-03-04T05:06:07.123Z] "), id="Jenkins timestamps"),
        pytest.param(LOG.replace("\n", "  \n"), id="trailing spaces"),
        pytest.param(LOG[:-9], id="stops in mid-line"),
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(variant):
    assert summary(read(LOG).failures) == FAILURES
    assert read(variant) == read(LOG)


@pytest.mark.parametrize(
    "variant",
    [
        pytest.param(LOG[100:], id="starts in mid-line"),
        pytest.param(LOG[: LOG.index("FAILED CONSISTENTLY") + 12], id="cut off"),
        pytest.param(LOG.replace("gfx90a", "gfx90a " + "x" * 450_000), id="a very long line"),
        pytest.param(LOG.replace("\n", "\r"), id="CR alone"),
        pytest.param(LOG.encode().replace(b"Retrying", b"\xff\xfe\0"), id="bytes that are not UTF-8"),
    ],
)
def test_damage_elsewhere_does_not_change_the_failure(variant):
    assert summary(read(variant).failures) == FAILURES


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (b"", "The log is empty."),
        (b" \r\n\n", "The log is empty."),
        (random.Random(1).randbytes(4000), "The file is binary, not a text log."),
        (bytes(4000), "The file is binary, not a text log."),
        (b"\x1f\x8bnot really", "The log is a damaged or cut-off gzip file."),
    ],
    ids=["empty", "blank", "random", "zeros", "gzip"],
)
def test_nothing_found_comes_with_the_reason(content, note):
    explanation = read(content)

    assert (explanation.failures, explanation.note) == ((), note)


def test_a_cut_off_gzip_file_is_read_as_far_as_it_goes():
    explanation = read(gzip.compress(LOG.encode())[:-6])

    assert summary(explanation.failures) == FAILURES
    assert "cut-off gzip" in explanation.note


def test_a_log_above_the_limit_is_refused():
    with pytest.raises(LimitError, match="larger than the limit of 1 KB"):
        read(LOG, limits=Limits(log_bytes=1024))


@pytest.mark.parametrize("block_bytes", [512, 777, 2000])
def test_the_result_does_not_depend_on_where_blocks_end(monkeypatch, block_bytes):
    log = LOG.replace("gfx90a", f"gfx90a\n{progress(200)}")
    whole = read(log)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(blocks, "PIECE_BYTES", block_bytes)

    def without_excerpts(failures):
        return [replace(failure, excerpt=None, excerpt_text="") for failure in failures]

    pieces = read(log)

    assert without_excerpts([*pieces.failures, *pieces.flaky]) == without_excerpts([*whole.failures, *whole.flaky])


@pytest.mark.parametrize(
    "chunk",
    [b"x" * MB, b"a.c:1:1: error: no warp\n" + (b"compiling the next tile " * 20 + b"\n") * 2200],
    ids=["an endless line", "an error in every block"],
)
def test_memory_does_not_grow_with_the_log(chunk):
    read(LOG)
    tracemalloc.start()
    try:
        explanation = explain(Pipe([*[chunk] * 40, b"\nb.c:1:1: error: no tile\n"]))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert explanation.failures[-1].line == 40 * chunk.count(b"\n") + 2
    assert peak < 20 * MB


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(KNOWN_LINES), st.integers(0, 400), st.binary(max_size=2)), max_size=40))
def test_any_jumble_of_lines_gives_a_well_formed_answer(parts):
    content = b"a log\n" + b"\n".join(line.encode()[:length] + junk for line, length, junk in parts)
    lines = clean(content + b"\n", 16_000).decode(errors="replace").split("\n")

    explanation = merge_evidence(read(content), [])

    tests = [failure.test for failure in (*explanation.failures, *explanation.flaky) if failure.test]
    assert len(tests) == len(set(tests))
    assert explanation.failures or explanation.note
    for failure in (*explanation.failures, *explanation.flaky):
        first, last = failure.excerpt
        assert 1 <= first <= failure.line <= last < min(first + 50, len(lines))
        assert failure.excerpt_text.count("\n") == last - first
        assert not set(failure.excerpt_text + failure.text + failure.error) & set("\0\r\x1b")
        if lines[failure.line - 1].isprintable():
            assert failure.text in lines[failure.line - 1]
