import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from hud.core.models import Repository
from hud.simulator.formats import job_log
from hud.simulator.formats.image_build import image_build_log
from hud.sync.services.reanalysis import reexplain_history
from tests.support.clock import ago
from tests.support.histories import requests_to
from tests.support.pages import headline_of, text_of

PAGE = "/repos/example/torch/nightlies"
API = "/api/v1/repos/example/torch"
NAME = "docker.io/example/torch"
MATRIX = "test / test_and_publish_artifact ({}, x86, amd-mi350-runner, default, gcc, 7.1)"


def tag(branch, days):
    return f"pytorch-{branch}-abcdef0{days}-rocm7.{10 - days}.0-ubuntu24.04-py3.12-gfx950-dcgpu"


def scheduled(world, days, workflow, **options):
    return world.add_run(world.add_commit(ago(days=days, hours=1)), workflow=workflow, event="schedule", **options)


def build(world, run, name, image_tag, error=""):
    log = image_build_log(NAME, image_tag, error=error)
    return world.add_job(run, name, conclusion="failure" if error else "success", log=log)


def results(nights):
    """From the first night with a run to the last."""
    return " ".join(night["result"] or "." for night in nights).strip(". ")


@pytest.fixture
def docker(world):
    for days in (5, 4, 2, 1, 0):
        run = scheduled(world, days, "Docker nightly")
        error = "ImportError: x" if days < 2 else ""
        build(world, run, "Nightly | torch nightly | MI355", tag("nightly", days), error)
        build(world, run, "Nightly | torch 2.10 | MI355", tag("release-2.10", days))
        world.add_job(run, "Build | by hand", conclusion="skipped")


def test_the_page_shows_the_missed_night_the_newest_good_images_and_what_changed(docker, sync, client):
    sync(focus=["mi200"])
    text = text_of(client.get(PAGE))
    assert "1 of 2 variants is failing: Nightly | torch nightly | MI355. 1 night did not run." in text
    assert f"a newer build failed docker pull {NAME}:{tag('nightly', 2)}" in text
    assert f"docker pull {NAME}:{tag('release-2.10', 0)}" in text
    assert "has failed on 2 nights" in text
    assert "Source commit abcdef02 abcdef01 ROCm 7.8.0 7.9.0" in text
    assert "(+1 commit)" in text
    assert "by hand" not in text
    [workflow] = client.get(f"{API}/nightlies").json()["items"]
    assert results(workflow["nights"]) == "passed passed did_not_run passed failed failed"


def test_the_api_lists_images_and_keeps_an_unknown_tag_as_text(docker, world, sync, client):
    odd = build(world, world.add_run(world.tip(), workflow="docker", event="workflow_dispatch"), "x", "<i>;rm")
    pull = world.add_pull(ago(minutes=30), fork="stranger/torch")
    build(world, world.add_run(pull.head, pull=pull, workflow="docker"), "x", tag("release-2.10", 9))
    reexplain_history(sync())
    items = {item["tag"]: item for item in client.get(f"{API}/images").json()["items"]}
    assert len(items) == 12
    fields = ("branch", "commit", "rocm", "python", "family", "gpu", "conclusion")
    expected = ["release/2.10", "abcdef04", "7.6.0", "3.12", "gfx950-dcgpu", "mi350", "success"]
    assert [items[tag("release-2.10", 4)][name] for name in fields] == expected
    assert [items[tag("nightly", 0)][name] for name in ("conclusion", "pull_command")] == ["failure", None]
    assert [items["<i>;rm"][name] for name in ("job", "branch", "pull_command")] == [odd.id, None, None]
    newest = client.get(f"{API}/images?newest=true&gpu=MI350").json()["items"]
    assert [item["tag"] for item in newest] == [tag("release-2.10", 0), tag("nightly", 2)]
    for page in (PAGE, "/repos/example/torch/images"):
        assert "&lt;i&gt;;rm" in client.get(page).text
    Repository.objects.update(private=True)
    assert {client.get(route).status_code for route in (PAGE, f"{API}/images", f"{API}/nightlies")} == {404}


def test_a_generated_matrix_has_a_row_for_each_variant(world, sync, github, client):
    for days, pythons in ((4, ["3.12"]), (3, []), (2, ["3.12", "3.14"]), (1, ["3.12", "3.14"])):
        run = scheduled(world, days, "kernels")
        conclusion = "success" if pythons else "failure"
        world.add_job(run, "build / build_artifact", conclusion=conclusion, log=job_log("error: no compiler"))
        jobs = [world.add_job(run, MATRIX.format(python), labels=["amd-mi350-runner"]) for python in pythons]
    jobs[1].conclusion = "failure"
    world.rerun(run, jobs[1:], ago(hours=20))
    sync(focus=["mi200"])
    [workflow] = client.get(f"{API}/nightlies").json()["items"]
    assert {variant["name"].partition(" (")[2]: results(variant["nights"]) for variant in workflow["variants"][1:]} == {
        "3.12, x86, default, gcc, 7.1)": "passed . passed passed",
        "3.14, x86, default, gcc, 7.1)": "passed rerun",
    }
    assert "failed on 1 night, and passed again" in text_of(client.get(PAGE))
    assert len(requests_to(github, "log")) == 2


def test_a_workflow_that_stopped_or_never_got_a_job_is_the_answer(world, sync, client):
    sync()
    assert "No scheduled workflow ran" in text_of(client.get(PAGE))
    world.add_job(scheduled(world, 4, "wheels"))
    scheduled(world, 3, "wheels", conclusion="startup_failure")
    sync()
    assert "The last run of wheels failed. Workflow wheels has not run since" in text_of(client.get(PAGE))


def test_the_last_good_night_is_found_before_the_window_in_as_many_queries(docker, sync, client):
    sync()
    counts = []
    # One day has neither the last good night nor the first bad one. Two days have the first bad one.
    for days in (1, 2, 14):
        with CaptureQueriesContext(connection) as queries:
            text = text_of(client.get(PAGE, {"days": days}))
        assert "has failed on 2 nights" in text
        assert "abcdef02 abcdef01" in text
        counts.append(len(queries))
    assert counts[2] <= counts[1]


def test_the_incident_of_a_broken_build_names_the_images_new_rocm(docker, sync, client):
    sync()
    [incident] = client.get(f"{API}/incidents").json()["items"]
    assert incident["environment_changes"] == ["ROCm changed from 7.8.0 to 7.9.0"]


IMAGES = "/repos/example/torch/images"


def test_each_python_version_is_a_series_of_its_own(world, sync, client):
    for days in (2, 1):
        run = scheduled(world, days, "Docker nightly")
        build(world, run, "py3.12", tag("nightly", days))
        build(world, run, "py3.13", tag("nightly", days).replace("3.12", "3.13"), "ImportError: x" if days == 1 else "")
    sync()
    response = client.get(IMAGES)
    assert headline_of(response) == "✕ The newest build failed for 1 of 2 images."
    offered = [tag("nightly", 1), tag("nightly", 2).replace("3.12", "3.13")]
    assert all(f"docker pull {NAME}:{name}" in text_of(response) for name in offered)
    assert [item["tag"] for item in client.get(f"{API}/images?newest=true").json()["items"]] == offered


def test_a_build_that_dies_before_its_tag_is_listed_until_and_after_it_is_fixed(world, sync, client):
    build(world, scheduled(world, 3, "Docker nightly"), "old", tag("nightly", 3))
    run = scheduled(world, 2, "Docker nightly")
    for name in ("old", "new"):
        world.add_job(run, name, conclusion="failure", log=job_log(f"error: no {name} wheel", exit_code=1))
    sync()
    response = client.get(IMAGES)
    assert headline_of(response) == "✕ The newest build failed for 1 of 1 image. 1 build failed before naming an image."
    assert "no old wheel" in text_of(response)
    run = scheduled(world, 1, "Docker nightly")
    build(world, run, "old", tag("nightly", 1))
    build(world, run, "new", tag("release-2.10", 1))
    sync()
    response = client.get(IMAGES)
    assert headline_of(response) == "✓ The newest build of each image passed."
    assert "no new wheel" in text_of(response)


def test_one_system_that_fails_is_not_hidden_by_another_that_passes(world, sync, client):
    run = scheduled(world, 1, "Docker nightly")
    build(world, run, "jammy", tag("nightly", 1).replace("24.04", "22.04"), "ImportError: x")
    build(world, run, "noble", tag("nightly", 1))
    sync()
    assert headline_of(client.get(IMAGES)) == "✕ The newest build failed for 1 of 1 image."


def test_a_later_run_of_disabled_tests_does_not_turn_a_red_day_green(world, sync, client):
    commit = world.add_commit(ago(days=3))
    noon = ago(days=2).replace(hour=12, minute=0)
    for hour, mode, conclusion in ((1, "", "success"), (8, "", "failure"), (15, ", rerun_disabled_tests", "success")):
        run = world.add_run(commit, workflow="rocm", event="schedule", at=noon.replace(hour=hour))
        world.add_job(run, f"linux / test (default, 1, 1, linux.rocm.gpu.2{mode})", conclusion=conclusion)
    sync()
    [workflow] = client.get(f"{API}/nightlies").json()["items"]
    assert results(workflow["nights"]).startswith("failed")
