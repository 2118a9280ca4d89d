import io
import json

import pytest
from django.core.management import CommandError, call_command

from tests.ingest.parsers.samples import FAILURE, case, record, suite, usage_log, zipped

REPORT = suite(case("ok"), case("bad", FAILURE), case("shaky", "<rerun/>"), case("off", "<skipped/>"))


@pytest.fixture
def artifact(tmp_path):
    path = tmp_path / "reports.zip"
    path.write_bytes(zipped({"a.xml": REPORT, "b.xml": "", "usage_log.txt": usage_log(record(1))}))
    return str(path)


def test_json_gives_counts_ids_warnings_and_utilization(artifact, capsys):
    call_command("inspect", artifact, "--json")
    assert json.loads(capsys.readouterr().out) == {
        "path": artifact,
        "tests": {"passed": 1, "failed": 1, "flaky": 1, "skipped": 1},
        "failed": ["test_a.py::TestA::bad"],
        "flaky": ["test_a.py::TestA::shaky"],
        "warnings": ["b.xml is empty"],
        "utilization": {"state": "ok", "samples": 1, "cpu_avg": 10, "gpus": [{"util_avg": 50, "util_max": 50}]},
    }


def test_an_unreadable_path_fails_the_command_after_the_others_are_read(artifact, tmp_path, capsys):
    missing = str(tmp_path / "missing.xml")
    with pytest.raises(CommandError, match=r"missing\.xml cannot be read"):
        call_command("inspect", missing, artifact, "--json")
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert first == {"path": missing, "error": f"{missing} cannot be read: No such file or directory"}
    assert second["tests"]["passed"] == 1


def test_the_readable_form_puts_failures_first(artifact, capsys):
    call_command("inspect", artifact)
    assert capsys.readouterr().out.splitlines()[1:] == [
        "  Tests: 1 passed, 1 failed, 1 flaky, 1 skipped",
        "    FAILED test_a.py::TestA::bad",
        "           boom",
        "    FLAKY  test_a.py::TestA::shaky",
        "  Usage: 1 sample, CPU average 10.0%",
        "    GPU 0: average 50.0%, peak 50.0%",
        "  Warning: b.xml is empty",
    ]


def test_names_cannot_steer_the_terminal(tmp_path, capsys):
    path = tmp_path / "a.zip"
    path.write_bytes(zipped({"a.xml": suite(case("a&#13;\x9b2J\u202e", FAILURE)), "\x1b[2J.xml": ""}))
    call_command("inspect", str(path))
    out = capsys.readouterr().out
    assert r"TestA::a\r\x9b2J\u202e" in out
    assert r"Warning: \x1b[2J.xml" in out


def test_a_terminal_without_unicode_gets_escapes(tmp_path, monkeypatch):
    path = tmp_path / "a.xml"
    path.write_text(suite(case("café", FAILURE)), encoding="utf-8")
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr("sys.stdout", terminal)
    call_command("inspect", str(path))
    assert rb"TestA::caf\xe9" in terminal.buffer.getvalue()
