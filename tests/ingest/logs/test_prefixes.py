"""What launchers, loggers and CI services put before each line."""

import io

import pytest

from ingest.parsers.logs.rules import load_rules, preview_rules
from tests.ingest.logs.samples import TEST, failed_job, failing_session, read, summary

SESSION = failing_session(TEST, "KeyError: 'warp'")
FAILURES = [("test", TEST, "KeyError: 'warp'")]


@pytest.mark.parametrize(
    "prefix",
    [
        "12: ",
        "[hipTiles] ",
        "[hip-tiles configure] ",
        "[hipTiles] 3: ",
        "[rank3]: ",
        "[default0]:",
        "[1,0]<stderr>:",
        "Mar 04 05:06:07 ",
        "Mar  4 05:06:07 ",
        "05:06:07 ",
        "[2026-03-04 05:06:07 DP1 TP0] ",
        "(Server pid=7) (Worker pid=9, ip=10.0.0.2) ",
        "[rank0]:E0304 05:06:07.123000 77 torch/testing/common_distributed.py:88] ",
        "#9 12.34 ",
        "\x1b_bk;t=1772600767000\x07",
    ],
)
def test_a_prefix_changes_nothing_with_or_without_the_services_timestamps(prefix):
    text = "".join(f"{prefix}{line}\n" for line in SESSION.split("\n"))

    assert summary(read(text).failures) == summary(read(failed_job(text)).failures) == FAILURES


def test_a_log_level_is_not_taken_for_a_subproject():
    [failure] = read(failed_job("[ERROR] /src/Tile.java:[14,8] cannot find symbol")).failures

    assert failure.kind == "build"


def test_a_buildkite_job_ends_with_its_command_and_not_with_its_hooks():
    stamp = "\x1b_bk;t=1772600767000\x07"
    lines = [
        "~~~ Preparing working directory",
        "fatal: could not read the mirror",
        "~~~ Running commands",
        f"ValueError: no{stamp} tiles\r",
        "\x1b[31m🚨 Error: The command exited with status 1\x1b[0m",
        "~~~ Running global pre-exit hook",
        "Error: no container to remove",
    ]

    [failure] = read("".join(f"{stamp}{line}\r\n" for line in lines)).failures

    assert (failure.line, failure.signature, failure.generic) == (4, "ValueError: no tiles", False)


def test_an_operators_rule_can_still_match_a_prefix():
    text = "[[rule]]\nname = 'fan'\nkind = 'runner'\npattern = '^\\[fan\\] stalled'\nexample = '[fan] stalled'\n"
    log = failed_job("[fan] stalled", "done")

    assert [failure.rule for failure in read(log, rules=load_rules(text)).failures] == ["fan"]
    assert [match.line for match in preview_rules(io.BytesIO(log.encode()), text)] == [5]
