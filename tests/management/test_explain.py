import gzip
import io
import json

import pytest
from django.core.management import CommandError, call_command

from ingest.limits import Limits
from tests.ingest.logs.samples import OTHER_TEST, TEST, consistently, failed_job, failing_session, then_passing

LOG = failed_job(
    then_passing(OTHER_TEST, failing_session(OTHER_TEST, "OSError: busy")),
    consistently(TEST, failing_session(TEST, "KeyError: \x1b[31m[red]\x9bwarp\x07")),
)


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "job.log"
    path.write_text(LOG, encoding="utf-8")
    return path


def run(*arguments, out=None):
    out = out or io.StringIO()
    call_command("explain", *map(str, arguments), stdout=out)
    return out.getvalue()


def test_json_has_one_line_for_each_plain_gzipped_or_piped_log(log, tmp_path, monkeypatch):
    packed = tmp_path / "job.log.gz"
    packed.write_bytes(gzip.compress(LOG.encode()))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(LOG.encode())))

    answers = [json.loads(line) for line in run(log, packed, "-", "--json").splitlines()]

    assert [answer.pop("file") for answer in answers] == [str(log), str(packed), "-"]
    assert answers[0] == answers[1] == answers[2]
    assert answers[0]["flaky_tests"] == [OTHER_TEST]
    [failure] = answers[0]["failures"]
    assert (failure["kind"], failure["test"], failure["signature"]) == ("test", TEST, "KeyError: [red]warp")
    assert failure["excerpt"][0] <= failure["line"] <= failure["excerpt"][1]
    assert failure["text"] == "KeyError: [red]warp"


def test_the_readable_form_shows_the_log_as_plain_text(log):
    output = run(log)

    assert output.startswith(f"{log}: 1 failure\n\n1. test, line 59: {TEST}\n")
    assert "> 59 | KeyError: [red]warp\n" in output
    assert f"Failed, then passed on a retry:\n  {OTHER_TEST}  OSError: busy\n" in output
    assert not set(output) & set("\x1b\x9b\x07")


def test_an_empty_log_is_not_an_error(log):
    log.write_bytes(b"")

    assert run(log) == f"{log}: nothing found\nThe log is empty.\n\n"


def test_a_missing_file_fails_after_the_others_are_explained(log, tmp_path):
    out = io.StringIO()

    with pytest.raises(CommandError, match=r"gone\.log: No such file or directory\. Check the path\.$"):
        run(tmp_path / "gone.log", log, "--json", out=out)

    missing, explained = map(json.loads, out.getvalue().splitlines())
    assert "No such file" in missing["error"]
    assert explained["failures"][0]["test"] == TEST


def test_a_log_above_the_limit_names_the_setting(log, settings):
    settings.HUD_LIMITS = Limits(log_bytes=1024)

    with pytest.raises(CommandError, match=r"limit of 1 KB\. Raise HUD_MAX_LOG_BYTES"):
        run(log)


def test_rules_from_a_file_are_used_or_refused_by_name(log, tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text('[[rule]]\nname = "warp"\nkind = "gpu_fault"\npattern = "warp"\nexample = "warp"')
    assert json.loads(run(log, "--json", "--rules", rules))["failures"][0]["kind"] == "gpu_fault"

    rules.write_text(rules.read_text().replace('pattern = "warp', 'pattern = "(warp'))
    with pytest.raises(CommandError, match="Rule 'warp' has a pattern that does not compile"):
        run(log, "--rules", rules)
