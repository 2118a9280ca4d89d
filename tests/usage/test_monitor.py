"""The monitor as a process: on made-up GPUs, and on this machine's real CPU."""

import ast
import json
import os
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ingest import monitor
from ingest.parsers.artifact_names import parse_artifact_name
from ingest.parsers.bundles import read_bundle
from ingest.parsers.conventions import load_conventions
from ingest.parsers.usage_log import UsageReader
from tests.support.processes import environment, hud
from tests.support.servers import wait_until

ACTION = Path(monitor.__file__).parents[1] / ".github/actions/monitor"
ALONE = [sys.executable, "-I", "-S", monitor.__file__]
GIB = 1024**3
NVIDIA_SMI = """#!/bin/sh
echo $$ > "$0.pid"
while :; do
  echo "0, GPU-aaaa-1, 70, 10, 20480, 81920"
  echo "1, GPU-bbbb-2, [N/A], [N/A], 8192, 81920"
  {then}
done
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def add_card(root, number, *, in_container=True, vendor="0x1002", **files):
    device = root / f"sys/class/drm/card{number}/device"
    (device / f"drm/renderD{128 + number}").mkdir(parents=True)
    (root / f"sys/class/drm/card{number}-DP-1").mkdir()
    usual = {"gpu_busy_percent": number, "mem_info_vram_used": 16 * GIB, "mem_info_vram_total": 64 * GIB}
    for name, value in {"vendor": vendor, "unique_id": f"{number:x}0ffee", **usual, **files}.items():
        (device / name).write_text(f"{value}\n")
    if in_container:
        (root / "dev/dri").mkdir(parents=True, exist_ok=True)
        (root / f"dev/dri/renderD{128 + number}").touch()
    return device


def usage_in(log):
    reader = UsageReader()
    reader.read([log])
    return reader.usage()


def watch(root, *options, **variables):
    command = [*ALONE, "--out", "-", "--root", root, "--interval", "0.03", "--duration", "0.25", *options]
    done = subprocess.run(command, env={"PATH": str(root), **variables}, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def add_nvidia_smi(folder, then):
    (folder / "nvidia-smi").write_text(NVIDIA_SMI.format(then=then))
    (folder / "nvidia-smi").chmod(0o755)


def test_it_is_written_in_the_grammar_of_python_37():
    tree = ast.parse(Path(monitor.__file__).read_text(), feature_version=(3, 7))
    imported = {alias.name for node in tree.body if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in tree.body if isinstance(node, ast.ImportFrom)}
    assert {name.partition(".")[0] for name in imported} <= sys.stdlib_module_names


def test_amd_gpus_are_read_from_sysfs_and_what_fails_to_read_is_not_zero(tmp_path):
    add_card(tmp_path, 1, gpu_busy_percent=42)
    (add_card(tmp_path, 2, mem_info_vram_used="N/A") / "gpu_busy_percent").unlink()
    add_card(tmp_path, 3, in_container=False)
    add_card(tmp_path, 4, vendor="0x1a03")
    usage = usage_in(watch(tmp_path, NODE_NAME="rack-7", JOB_ID="61"))
    assert (usage.state, usage.node, usage.job_id, usage.skipped_lines) == ("ok", "rack-7", 61, 0)
    readings = [(gpu.uuid, set(gpu.util), set(gpu.vram)) for gpu in usage.gpus]
    assert readings == [("GPU-10ffee", {42}, {25}), ("GPU-20ffee", {None}, {None})]


@pytest.mark.parametrize(
    ("variables", "cards"),
    [
        ({"HIP_VISIBLE_DEVICES": ""}, [1, 2, 10]),
        ({"HIP_VISIBLE_DEVICES": "2, 0"}, [10, 1]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-A0FFEE,1", "HIP_VISIBLE_DEVICES": "1"}, [2]),
        ({"CUDA_VISIBLE_DEVICES": "-1"}, []),
    ],
)
def test_only_the_gpus_that_the_job_may_use_are_read(tmp_path, monkeypatch, variables, cards):
    for number in (10, 1, 2):
        add_card(tmp_path, number)
    monkeypatch.setattr(os, "environ", variables)
    assert [reading.busy for reading in monitor.AmdGpus(tmp_path).sample()] == cards


def add_partitioned_cards(root, mode, in_container, *, topology):
    """Two cards, each with the seven `amdgpu_xcp` devices that it has in every mode. Render nodes start at 128."""
    (root / "dev/dri").mkdir(parents=True)
    for minor in in_container:
        (root / f"dev/dri/renderD{minor}").touch()
    for number in range(16):
        card, partition = divmod(number, 8)
        device = root / "sys/devices" / (f"platform/amdgpu_xcp_{number}" if partition else f"0000:a{card}:00.0")
        (device / f"drm/renderD{128 + number}").mkdir(parents=True)
        (root / f"sys/class/drm/card{number}").mkdir(parents=True)
        (root / f"sys/class/drm/card{number}/device").symlink_to(device)
        files = {"vendor": "0x1002", "gpu_busy_percent": 10 + card, "unique_id": f"c{card}"}
        for name, value in {} if partition else (files | {"current_compute_partition": mode}).items():
            (device / name).write_text(f"{value}\n")
        if topology and partition < {"SPX": 1, "QPX": 4}[mode]:
            node = root / f"sys/class/kfd/kfd/topology/nodes/{number}"
            node.mkdir(parents=True)
            location = (0xA0 + card) << 8 | partition
            properties = f"drm_render_minor {128 + number}\ndomain 0\nlocation_id {location}\nunique_id {number + 1}\n"
            (node / "properties").write_text(properties)


@pytest.mark.parametrize("topology", [True, False])
@pytest.mark.parametrize(
    ("mode", "in_container", "busy"),
    [("QPX", [138], [11]), ("QPX", range(128, 144), [10] * 4 + [11] * 4), ("SPX", range(128, 144), [10, 11])],
)
def test_the_partitions_in_use_are_found_with_their_cards(tmp_path, mode, in_container, busy, topology):
    add_partitioned_cards(tmp_path, mode, in_container, topology=topology)
    assert [gpu.util[0] for gpu in usage_in(watch(tmp_path)).gpus] == busy


def test_a_partition_has_its_own_id_and_activity_where_the_driver_gives_them(tmp_path):
    add_partitioned_cards(tmp_path, "QPX", [138], topology=True)
    folder = tmp_path / "sys/devices/platform/amdgpu_xcp_10/xcp"
    folder.mkdir()
    metrics = struct.pack("<HBB", 488, 1, 0).ljust(48, b"\xff") + struct.pack("<2I", 100, 80)
    (folder / "xcp_metrics").write_bytes(metrics.ljust(488, b"\xff"))
    (gpu,) = usage_in(watch(tmp_path)).gpus
    assert (gpu.uuid, set(gpu.util)) == ("GPU-000000000000000b", {90})


@pytest.mark.parametrize("then", ["/bin/sleep 0.02", "exit 0"])
def test_nvidia_smi_is_followed_and_not_left_running(tmp_path, then):
    add_nvidia_smi(tmp_path, then)
    usage = usage_in(watch(tmp_path))
    readings = [(gpu.uuid, set(gpu.util) - {None}, set(gpu.vram) - {None}) for gpu in usage.gpus]
    assert readings == [("GPU-aaaa-1", {70}, {25}), ("GPU-bbbb-2", set(), {10})]
    assert not Path("/proc", (tmp_path / "nvidia-smi.pid").read_text().strip() or "none").exists()


def test_an_nvidia_smi_that_hangs_leaves_a_hole_and_holds_nothing_up(tmp_path):
    add_nvidia_smi(tmp_path, "exec /bin/sleep 60")
    usage = usage_in(watch(tmp_path, "--log-interval", "0.03"))
    assert (usage.gpus[0].util[0], usage.gpus[0].util[-1]) == (70, None)


def test_it_sees_real_work_and_its_test_file_and_ends_on_sigterm(tmp_path):
    (tmp_path / "test_spin.py").write_text("while True: pass")
    log = tmp_path / "new/usage_log.txt"
    options = ["--out", log, "--root", tmp_path, "--interval", "0.05", "--log-interval", "0.2"]
    with (
        subprocess.Popen(
            [sys.executable, "test_spin.py", "--token", "s3cret", "--key=s3cret.py"], cwd=tmp_path
        ) as busy,
        subprocess.Popen([*ALONE, *options], env={"PATH": ""}) as process,
    ):
        try:
            wait_until(lambda: log.read_bytes().count(b"\n") >= 3, "two records, flushed")
        finally:
            process.send_signal(signal.SIGTERM)
            busy.kill()
    records = [json.loads(line) for line in log.read_text().splitlines()]
    usage = read_bundle(log)[None].usage
    assert (process.returncode, usage.state, len(usage.times)) == (0, "no_gpu_data", len(records) - 1)
    assert 1 <= len(records[1]["data"]["memory"]["raw"]) <= 4
    assert max(filter(None, usage.cpu)) > 50 / os.cpu_count()
    assert "test_spin.py" in {segment.name for segment in usage.segments}
    assert "s3cret" not in log.read_text()


def test_hud_monitor_needs_no_settings_and_never_fails_the_job(tmp_path):
    env = environment(tmp_path / "data", DATABASE_URL="nonsense")
    done = hud("monitor", "--out", "/dev/full", "--duration", "0.1", env=env)
    assert (done.returncode, "No space left" in done.stderr, list(tmp_path.iterdir())) == (0, True, [])


def test_the_action_starts_and_stops_it_and_names_an_artifact_that_is_read(tmp_path):
    inputs = {"RUNNER_TEMP": str(tmp_path), "GITHUB_ACTION_PATH": str(ACTION), "INTERVAL": "0.05", "LOG_INTERVAL": "60"}
    env = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin", "JOB_ID": "61234567890", **inputs}
    control, upload, _ = yaml.safe_load((ACTION / "action.yml").read_text())["runs"]["steps"]
    log = Path(upload["with"]["path"].replace("${{ runner.temp }}", str(tmp_path)))

    def step(name):
        return subprocess.check_output(["bash", "-e", "-c", control["run"]], env=env | {"STEP": name}, text=True)

    assert "was not started" in step("stop")
    step("start")
    try:
        wait_until(lambda: log.read_text(), "the header")
    finally:
        assert step("stop") == ""
    usage = usage_in(log.read_bytes())
    assert (usage.job_id, len(usage.times)) == (61234567890, 1)

    name = upload["with"]["name"]
    for expression, value in (
        ("github.run_attempt", 2),
        ("github.job", "test"),
        (control["env"]["JOB_ID"][4:-3], 61234567890),
    ):
        name = name.replace(f"${{{{ {expression} }}}}", str(value))
    parsed = parse_artifact_name(name, load_conventions())
    assert (parsed.kind, parsed.attempt, parsed.numbers) == ("usage", 2, (61234567890,))


@pytest.mark.parametrize(("server", "advised"), [("https://github.example.com", True), ("https://github.com", False)])
def test_the_action_reports_a_refused_upload_and_offers_its_file(server, advised):
    action = yaml.safe_load((ACTION / "action.yml").read_text())
    _, upload, report = action["runs"]["steps"]
    assert report["if"] == f"steps.{upload['id']}.outcome == 'failure'"
    env = {"PATH": "/usr/bin:/bin", "GITHUB_ACTION_PATH": str(ACTION), "GITHUB_SERVER_URL": server, **report["env"]}
    warning = subprocess.check_output(["bash", "-e", "-c", report["run"]], env=env, text=True)
    assert (warning.startswith("::warning"), warning.count("\n"), "upload-artifact@v3" in warning) == (True, 1, advised)
    outputs = [action["outputs"][name]["value"] for name in ("artifact-name", "path")]
    assert outputs == [upload["with"]["name"], upload["with"]["path"]]
