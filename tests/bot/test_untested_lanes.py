"""The comment says when no GPU test ran, and which label would start the lanes that matter."""

from hud.bot.queries.pull_report import pull_report
from hud.bot.queries.settings import bot_settings
from hud.bot.services.comment_text import comment_text
from hud.ci.models import PullRequest
from hud.triage.models import Incident
from hud.triage.queries.commits import CommitState
from tests.support.clock import ago
from tests.support.histories import MI300, add_shard
from tests.support.pages import text_of
from tests.support.pull_requests import ADD, NOT_CLOSE, land, shard


def test_the_lanes_are_named_and_suggested_by_the_files(world, sync, client):
    land(world, 10)
    culprit = world.add_pull(ago(hours=9), files=["blas.cpp"])
    world.add_job(world.add_run(culprit.head, workflow="lint", pull=culprit), "flake8")
    shard(world, world.add_run(world.merge(culprit, ago(hours=8)), workflow="rocm"), fails={ADD: NOT_CLOSE})
    land(world, 7, fails={ADD: NOT_CLOSE})
    commit = world.add_commit(ago(hours=6))
    shard(world, world.add_run(commit, workflow="rocm"))
    add_shard(world, world.add_run(commit, workflow="periodic"), 1, 1, pool=MI300)

    def linted(*files, **options):
        pull = world.add_pull(ago(hours=1), files=files)
        world.add_job(world.add_run(pull.head, workflow="lint", pull=pull), "flake8", **options)
        return pull

    docs, kernel, tests, labelled = (linted(path) for path in ("README.md", "blas.cpp", "test/test_ops.py", "blas.cpp"))
    running = linted("blas.cpp", status="in_progress")
    shard(world, world.add_run(labelled.head, workflow="rocm", pull=labelled, branch=f"ciflow/mi200/{labelled.number}"))
    repository = sync()

    def comment(pull):
        report = pull_report(repository, PullRequest.objects.get(number=pull.number), bot_settings(repository))
        assert report.state == (CommitState.PENDING if pull is running else CommitState.PASSING)
        paragraphs = comment_text(report, bot_settings(repository)).split("\n\n")
        return [paragraphs[0].partition("### ")[2], *paragraphs[2:-2]]

    untested = "**GPU lanes that run on trunk, but not here:**"
    assert comment(docs) == ["⚠️ No failures; no GPU test ran", f"{untested} `periodic (default)`, `rocm (default)`"]
    before = f"[before](http://127.0.0.1:8000/repos/example/torch/incidents/{Incident.objects.get().pk})"
    assert comment(kernel)[2:] == [f"- Add the label `ciflow/mi200`: a change to `blas.cpp` broke `rocm` {before}."]
    assert comment(tests)[2:] == ["- Add the label `ciflow/mi200`: covers `test/test_ops.py`."]
    assert comment(labelled) == ["✅ No failures", f"{untested} `periodic (default)`"]
    assert not any("GPU" in paragraph for paragraph in comment(running))
    assert "The only job passed. No GPU test ran." in text_of(client.get(f"/example/torch/pull/{docs.number}"))
