"""Dr. CI's comment, which the backtest scores beside our verdicts."""

import io
import json

import pytest
from django.core.management import call_command

from hud.core import signals
from hud.triage.models import DrCiVerdict
from ingest.parsers.dr_ci_comments import parse_dr_ci_comment
from ingest.records.comments import CommentRecord
from tests.support.clock import ago
from tests.support.scenes import START, Error

ACCOUNT = "pytorch-bot[bot]"


def row(job, prefix=""):
    name = "rocm / linux / test (default, 1, 6, [x])"
    return f"* {prefix}[{name}](https://hud.example/pr/a/b/1#{job}) ([gh](https://github.example/job/{job}))\n    `E`\n"


def body(sections):
    parts = [
        f"\n<details ><summary><b>{heading}</b> - These failed:</summary><p>\n\n{rows}</p></details>"
        for heading, rows in sections.items()
    ]
    return f"<!-- drci-comment-start -->\n## :x: 1 New Failure\nAs of commit abc with merge base def:{''.join(parts)}"


def test_each_section_gives_its_jobs_a_verdict():
    text = body(
        {
            "AWAITING APPROVAL": row(1),
            "NEW FAILURES": row(2) + row(3) + f"    `{row(9)}`\n",
            "UNCLASSIFIED FAILURE": row(4),
            "FLAKY": row(5),
            "BROKEN TRUNK": row(6),
            "UNSTABLE": row(7) + row(8, ":hourglass_flowing_sand: "),
        }
    )
    expected = {2: "new", 3: "new", 4: "unknown", 5: "flaky", 6: "broken_trunk", 7: "unstable"}
    for given in (text, text.replace("\n", "\r\n")):
        assert parse_dr_ci_comment(CommentRecord(1, 1, ACCOUNT, given, START, START)) == expected


@pytest.mark.parametrize("author", ["pytorch-bot", "rocm-mici", "someone"])
def test_a_copy_by_another_account_says_nothing(author):
    assert parse_dr_ci_comment(CommentRecord(1, 1, author, body({"FLAKY": row(5)}), START, START)) == {}


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0, 1)])
def test_the_first_verdict_on_a_job_outlasts_edits_and_is_scored(scene, order):
    scene.trunk("....")
    jobs = [scene.pull(number, 3, Error()) for number in (1, 2)]
    for number in (1, 2):
        scene.pull(number, 3, at=6)
    # The second job is another pull request's, which this comment cannot speak for.
    edits = [body({"FLAKY": row(jobs[0]) + row(jobs[1])}), body({"NEW FAILURE": row(jobs[0])}), body({})]
    for index in order:
        times = {"created_at": START.isoformat(), "updated_at": scene.time(4 + index).isoformat()}
        comment = {"id": 7, "user": {"login": ACCOUNT}, "body": edits[index], **times}
        signals.comment_posted.send(repository=scene.repository, payload={"comment": comment, "issue": {"number": 1}})
    out = io.StringIO()
    call_command("backtest", scene.name, "--json", stdout=out)
    scores = json.loads(out.getvalue())["dr_ci_jobs"]["scores"]
    assert {judge: (score["right"], score["cases"]) for judge, score in scores.items()} == {
        "gpu_hud": (0, 1),
        "baseline": (0, 1),
        "dr_ci": (1, 1),
    }


def test_a_sync_keeps_its_verdicts(world, sync):
    pull = world.add_pull(ago(hours=5))
    world.add_comment(pull, ago(hours=4), body({"BROKEN TRUNK": row(41)}), author=ACCOUNT)
    sync()
    assert list(DrCiVerdict.objects.values_list("pull", "job_id", "verdict")) == [(pull.number, 41, "broken_trunk")]
