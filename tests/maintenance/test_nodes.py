from io import BytesIO

import pytest
from django.core.management import call_command

from hud.ci.models import Job
from hud.ci.services.nodes import store_node
from hud.maintenance.queries import plan_drain
from hud.simulator.formats import Case, job_log, junit_xml
from ingest.parsers.logs.passing import read_passing_log
from ingest.sources.ci_environment import from_environment
from tests.support.pages import text_of
from tests.support.scenes import HANG, Scene

POD = "linux.rocm.gpu.gfx942.1-xb8kr-runner-gnr2v"


@pytest.mark.parametrize(
    ("line", "node"),
    [
        ("  NODE_NAME: gpu-07.rack2", "gpu-07.rack2"),
        ("+ K8S_NODE_NAME='gpu-07'", "gpu-07"),
        ("=== Pod: runner-abc | Node: gpu-07 | Queue: mi300 ===", "gpu-07"),
        ("  NODE_NAME: ", None),
        ("NODE_NAME=$(hostname)", None),
        ("Node name: Conv_0", None),
    ],
)
def test_a_log_names_its_node(line, node):
    assert read_passing_log(BytesIO(job_log(line)))[0].environment.node == node


def test_an_upload_names_its_node(db, tmp_path):
    assert from_environment({"GITHUB_ACTIONS": "true", "K8S_NODE_NAME": "gpu-07"})["node"] == "gpu-07"
    (tmp_path / "report.xml").write_bytes(junit_xml([Case("a.py::T::test_a")]))
    call_command("upload", str(tmp_path / "report.xml"), "--repo", "example/torch", "--node", "gpu-08")
    assert Job.objects.get().node == "gpu-08"


def test_a_pod_or_a_container_is_no_node(db):
    scene = Scene()
    job = scene.get(scene.run(0, runner_name=POD))
    for name in (POD, f"{POD}-workflow", "3f4e5d6c7b8a", "gpu-07", "gpu-08"):
        store_node(job, name)
    assert Job.objects.get().node == "gpu-07"


def test_a_machine_behind_pods_is_shown_and_drained_by_its_node(db, client):
    scene = Scene()
    for position in range(6):
        scene.run(position, HANG, gpu_uuids=["GPU-528eaf4b"], node="gpu-07" if position else None)
        scene.run(position, gpu_uuids=["GPU-00000001"], node="gpu-07")
        scene.run(position, gpu_uuids=["GPU-00000002"])
    scene.pull(1, 5, HANG, fork=True, gpu_uuids=["GPU-528eaf4b"], node="control-plane")
    (incident,) = scene.incidents(kind="host")
    assert incident.title.startswith("GPU-528eaf4b on gpu-07 is failing jobs")
    hosts = client.get("/api/v1/repos/example/torch/hosts").json()["items"]
    assert {host["name"]: host["node"] for host in hosts} == {
        "GPU-528eaf4b": "gpu-07",
        "GPU-00000001": "gpu-07",
        "GPU-00000002": None,
    }
    assert "GPU-528eaf4b on gpu-07" in text_of(client.get("/repos/example/torch/hosts"))
    planned = plan_drain(scene.repository, "gpu-07")
    assert (planned.host, planned.gpu_count) == ("GPU-528eaf4b", 2)
