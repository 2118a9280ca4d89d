from django.apps import apps

from hud.simulator.formats import Case, job_log
from hud.sync.services.repositories import remove_repository
from tests.support.histories import add_report, add_shard, trunk_run


def test_a_removed_repository_leaves_no_row_and_no_log(world, sync, settings):
    for hours, outcome in ((9, "passed"), (6, "failed"), (3, "failed")):
        conclusion = "failure" if outcome == "failed" else "success"
        job = add_shard(world, trunk_run(world, hours), conclusion=conclusion, log=job_log("KeyError: 'x'"))
        add_report(world, job, Case("test_nn.py::TestNN::test_a", outcome, message="KeyError: 'x'"))
    repository = sync()
    assert len(list(settings.MEDIA_ROOT.rglob("*.zst"))) == 2
    remove_repository(repository)
    assert {model.__name__ for model in apps.get_app_config("hud").get_models() if model.objects.exists()} == {"Budget"}
    assert list(settings.MEDIA_ROOT.rglob("*.zst")) == []
