"""Each shape of comment against its file in snapshots/. `UPDATE_SNAPSHOTS=1 pytest` writes them anew."""

import os
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from hud.bot.queries.pull_report import pull_report
from hud.bot.queries.settings import bot_settings
from hud.bot.services.comment_text import MARKER, comment_text
from hud.bot.services.explanations import explanation_text
from hud.bot.services.settings import save_bot_settings
from hud.bot.views.markdown import comment_html
from hud.ci.models import Job, PullRequest
from hud.triage.models import FailureVerdict, JobVerdict
from hud.triage.services.overrules import overrule_verdict
from tests.support.clock import ago
from tests.support.histories import add_shard
from tests.support.pull_requests import ADD, CONV, LANE, MUL, NOT_CLOSE, land, log_of, lost_runner, propose, shard

SNAPSHOTS = Path(__file__).with_name("snapshots")
WRONG_SHAPE = "RuntimeError: shape '[2, 3]' is invalid"
HOSTILE = "@everyone </details> [x](http://evil.example) ``` <img src=x> #12 other/repo#3 <!-- gpu-hud comment -->"


def report_of(repository, pull):
    return pull_report(repository, PullRequest.objects.get(number=pull.number), bot_settings(repository))


def text_of(repository, pull):
    return comment_text(report_of(repository, pull), bot_settings(repository))


def passing(world):
    land(world)
    pull, run = propose(world)
    shard(world, run)
    return pull


def no_runs(world):
    land(world)
    return world.add_pull(ago(minutes=30), files=["torch/ops.py"])


def pending(world):
    land(world)
    pull, run = propose(world)
    shard(world, run, 1, 2)
    add_shard(world, run, 2, 2, status="queued")
    world.add_run(pull.head, workflow="docs", pull=pull, status="queued")
    return pull


def awaiting_approval(world):
    land(world)
    pull = world.add_pull(ago(minutes=30), fork="sim-dev-02/torch", files=["torch/ops.py"])
    world.add_run(pull.head, workflow="rocm", pull=pull, status="completed", conclusion="action_required")
    return pull


def missing_results(world):
    land(world)
    pull, run = propose(world)
    shard(world, run, 1, 3)
    add_shard(world, run, 2, 3, conclusion="cancelled")
    return pull


def one_failure_on_three_shards(world):
    land(world)
    pull, run = propose(world)
    for number in (1, 2, 3):
        shard(world, run, number, 3, fails={ADD: WRONG_SHAPE})
    return pull


def new_and_unrelated(world):
    land(world, 9)
    broken = land(world, 8, fails={MUL: NOT_CLOSE})
    land(world, 7)
    pull, run = propose(world, base_commit=broken)
    shard(world, run, 1, 3, fails={ADD: WRONG_SHAPE, MUL: NOT_CLOSE})
    lost_runner(world, run, 2, 3)
    add_shard(world, run, 3, 3, status="in_progress")
    return pull


def only_flaky(world):
    for hours in range(12, 6, -1):
        land(world, hours, retried=[CONV] * (hours % 2))
    pull, run = propose(world)
    shard(world, run, fails={CONV: NOT_CLOSE})
    return pull


def without_evidence(world):
    land(world)
    pull, run = propose(world)
    add_shard(world, run, 1, 1, conclusion="failure")
    world.add_run(pull.head, workflow="docs", pull=pull, status="completed", conclusion="startup_failure")
    return pull


def plain_pytest(world):
    pull, run = propose(world)
    world.add_job(run, conclusion="failure", log=log_of(f"FAILED test/{ADD} - {NOT_CLOSE}"))
    return pull


def outage(world):
    land(world)
    for index in range(4):
        pull, run = propose(world, 40 - index, author=f"sim-dev-0{index}")
        log = log_of("fatal: unable to access 'https://example.com/x.git/': Could not resolve host: example.com")
        add_shard(world, run, 1, 1, conclusion="failure", log=log, runner=f"sim-runner-0{index}")
    return pull


def hostile(world):
    land(world)
    pull, run = propose(world, title=HOSTILE)
    shard(world, run, fails={f"test_ops.py::TestOps::test_x[{HOSTILE}]": f"ValueError: {HOSTILE}"})
    world.add_job(run, HOSTILE, status="queued")
    return pull


SHAPES = [
    *(passing, no_runs, pending, awaiting_approval, missing_results, one_failure_on_three_shards),
    *(new_and_unrelated, only_flaky, without_evidence, plain_pytest, outage, hostile),
]


def assert_snapshot(name, text):
    # Incidents are numbered by the database, which does not start again for each test.
    text = re.sub(r"(incidents/|incident )\d+", r"\g<1>1", text)
    path = SNAPSHOTS / f"{name}.md"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(text)
    assert text == path.read_text()


@pytest.mark.parametrize("shape", SHAPES)
def test_the_comment_matches_its_snapshot(world, sync, shape):
    pull = shape(world)
    assert_snapshot(shape.__name__, text_of(sync(), pull))


def test_the_explanation_matches_its_snapshot(world, sync):
    pull = new_and_unrelated(world)
    assert_snapshot("explanation", explanation_text(report_of(sync(), pull)))


def test_a_scope_and_a_silent_required_lane_are_named(world, sync):
    land(world)
    pull = world.add_pull(ago(minutes=30))
    world.add_job(world.add_run(pull.head, workflow="lint", pull=pull))
    repository = sync(workflows=["rocm", "lint"])
    save_bot_settings(repository, mode="on", required_lanes=[LANE])
    assert_snapshot("required_lane", text_of(repository, pull))


@pytest.mark.parametrize("missing", [JobVerdict, FailureVerdict])
def test_a_failure_that_waits_for_its_verdict_is_neither_blamed_nor_excused(world, sync, missing):
    pull = only_flaky(world)
    repository = sync()
    missing.objects.all().delete()
    assert_snapshot("unjudged", text_of(repository, pull))


def test_a_persons_verdict_on_a_job_covers_its_failures(world, sync):
    pull = new_and_unrelated(world)
    repository = sync()
    overrule_verdict(Job.objects.get(pull=pull.number, shard=1), "flaky", "known, see #7 @team", "sim-dev-03")
    text = text_of(repository, pull)
    assert "⏳ Results are pending; 3 failures so far are unrelated" in text
    assert "sim-dev-03 decided: known, see `#7` `@team`" in text


def test_hostile_names_stay_code(world, sync):
    pull = hostile(world)
    repository = sync()
    for text in (text_of(repository, pull), explanation_text(report_of(repository, pull))):
        blocks = MarkdownIt().parse(text)
        tokens = [*blocks, *(child for block in blocks for child in block.children or ())]
        outside_code = " ".join(
            token.content for token in tokens if token.type in ("text", "html_inline", "html_block")
        )
        assert not re.search(r"@|#\d|evil|<[a-z/]", outside_code)
        assert all(
            token.attrs["href"].startswith("http://127.0.0.1:8000/") for token in tokens if token.type == "link_open"
        )
        assert text.count(MARKER) == text.startswith(MARKER)
        assert "@everyone &lt;/details&gt; [x](http://evil.example)" in comment_html(text)


@pytest.mark.slow
def test_500_failures_with_long_names_fit_in_a_comment(world, sync):
    filler = "界" * 150

    def failures(kind):
        return {f"test_ops.py::TestOps::test_{kind}_{n}_{filler}": f"ValueError: {filler * 5}" for n in range(250)}

    land(world, 9)
    land(world, 8, fails=failures("old"))
    pull, run = propose(world)
    shard(world, run, 1, 2, fails=failures("old"))
    shard(world, run, 2, 2, fails=failures("new"))
    repository = sync()
    text = text_of(repository, pull)
    assert "250 failures need your attention; 250 are unrelated" in text
    assert len(text.encode()) < 65_536 > len(explanation_text(report_of(repository, pull)).encode())
    named = len(re.findall(r"^(?:\*\*[\w ]+:\*\*|-) `test_ops", text, re.MULTILINE))
    assert named + sum(map(int, re.findall(r"and \[(\d+) more\]", text))) == 500
    assert text.count("</details>") == 1
