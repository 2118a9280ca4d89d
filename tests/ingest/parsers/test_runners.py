import pytest

from ingest.parsers.conventions import load_conventions
from ingest.parsers.job_names import parse_job_name
from ingest.parsers.runners import place_job


def place(name="rocm / test", labels=(), workflow="trunk", runner=None, group=None):
    conventions = load_conventions()
    job = parse_job_name(name, conventions)
    return place_job(
        job, workflow=workflow, labels=labels, runner_name=runner, runner_group=group, conventions=conventions
    )


@pytest.mark.parametrize(
    ("label", "gpu", "count"),
    [
        ("linux.rocm.gpu", None, None),
        ("linux.rocm.gpu.2", "mi200", 2),
        ("linux.rocm.gpu.mi210.1.test", "mi200", 1),
        ("linux.rocm.gpu.gfx942.4", "mi300", 4),
        ("amd-do-linux.rocm.gpu.gfx950.2", "mi350", 2),
        ("linux.rocm.gpu.meta-pytorch.mi350.8", "mi350", 8),
        ("linux.rocm.gpu.gfx1100", "navi31", None),
        ("linux-mi325-8gpu-ossci-rocm", "mi300", 8),
        ("linux-gfx90a-gpu-rocm", "mi200", None),
        ("linux-gfx90X-gpu-rocm", None, None),
        ("linux-gfx110X-gpu-rocm", "gfx110x", None),
        ("windows-gfx110X-gpu-rocm", "gfx110x", None),
        ("linux-gfx120X-gpu-rocm", "gfx120x", None),
        ("windows-gfx120X-gpu-rocm", "gfx120x", None),
        ("linux-gfx1150-gpu-rocm", "gfx1150", None),
        ("linux-gfx1153-gpu-rocm", "gfx1153", None),
        ("n150", None, None),
    ],
)
def test_a_label_gives_the_family_and_count(label, gpu, count):
    placement = place(labels=[label])
    assert (placement.pool, placement.gpu, placement.gpu_count) == (label, gpu, count)


@pytest.mark.parametrize(
    ("name", "label", "gpu"),
    [
        ("rocm-mi300 / test", "linux.rocm.gpu.gfx950.1", "mi350"),
        ("rocm-mi300 / test", "linux.rocm.gpu", "mi300"),
        ("rocm / test", "linux.rocm.gpu", "mi200"),
        ("rocm-mi300 / build", "linux.2xlarge", None),
        ("rocm-mi300 / build", "office-rack", None),
        ("rocm-mi300 / test", "linux.2xlarge", None),
        ("Nightly | torch 2.9 | MI355", "ubuntu-latest", None),
        ("Test hipdnn (shard 1/1) (gfx94X-dcgpu)", "aws-linux-scale-rocm-prod", None),
        ("Test hipdnn (shard 1/1) (gfx1151)", "aws-windows-scale-rocm-prod-mix", None),
        ("cuda / test", "linux.4xlarge.nvidia.gpu", "cuda"),
        ("cuda / test-osdc", "mt-l-x86aavx2-189-704-a10g-8", "cuda"),
        ("cuda / build", "linux-cuda-builder", None),
        ("xpu / test", "linux.idc.xpu", None),
    ],
)
def test_the_label_outranks_the_name_and_the_name_the_workflow(name, label, gpu):
    assert place(name, [label], workflow="rocm-mi200").gpu == gpu


@pytest.mark.parametrize(
    ("labels", "pool"),
    [
        (["self-hosted", "Linux", "X64", "rack-7"], "rack-7"),
        (["gpu", "fast", "mi250"], "mi250"),
        (["self-hosted", "gpu"], "gpu"),
        (["self-hosted", "linux"], "self-hosted"),
        ([], None),
    ],
)
def test_the_most_specific_label_is_the_pool(labels, pool):
    assert place(labels=labels).pool == pool


def test_without_labels_the_name_or_the_pod_gives_the_pool():
    assert place("a / test (default, 1, 2, linux.rocm.gpu.2)").pool == "linux.rocm.gpu.2"
    assert place(runner="big-pool-b7k2x-runner-q9z4m").pool == "big-pool"


@pytest.mark.parametrize(
    ("runner", "group", "host"),
    [
        ("rack-amd-12", "default", "rack-amd-12"),
        ("box7.lab.example_b60_card_3", None, "box7"),
        ("linux.rocm.gpu.mi250.1-zz9qv-runner-h4kkd", None, None),
        ("a-name-that-kubernetes-shortened-zz9-runner-h4kkd", None, None),
        ("i-0123456789abcdef0", None, None),
        ("GitHub Actions 1000004321", None, None),
        ("anything", "GitHub Actions", None),
        ("", None, None),
        (None, None, None),
    ],
)
def test_only_a_lasting_machine_is_a_host(runner, group, host):
    assert place(runner=runner, group=group).host == host
