"""The monitor's cost at one sample a second, and a ten-hour, eight-GPU usage log from its zip to its chart.

The monitor reads this machine's real CPU and processes, and a made-up sysfs tree of eight GPUs: a real driver takes
longer to answer than a file does. The usage log is simulated. The peers are a bare `top` loop, and the standard
library's JSON parser with a chart of every sample.
"""

import argparse
import json
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from typing import Any

from scratch import machine, start_django

from hud.simulator.formats import zip_archive
from ingest import monitor

GPUS = 8
HOURS = 10
RECORD_SECONDS = 5
START = datetime(2026, 3, 2, tzinfo=UTC)


def made_up_gpus(root: Path) -> None:
    """Write a sysfs tree of eight AMD GPUs under `root`."""
    files = {"vendor": "0x1002", "gpu_busy_percent": 61, "mem_busy_percent": 9}
    files |= {"mem_info_vram_used": 2**34, "mem_info_vram_total": 2**36}
    for number in range(GPUS):
        device = root / f"sys/class/drm/card{number}/device"
        device.mkdir(parents=True)
        for name, value in {**files, "unique_id": f"{number + 1:016x}"}.items():
            (device / name).write_text(f"{value}\n")


def cost(command: list[Any], seconds: float) -> tuple[float, float]:
    """Run a command for some seconds. Return its share of a core, start-up included, and its peak memory in MB."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        time.sleep(seconds)
        peak = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        process.send_signal(signal.SIGTERM)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / seconds, int(peak) / 1024


def measure_monitor(folder: Path, seconds: float) -> None:
    """Print what the monitor costs, beside `top`."""
    made_up_gpus(folder)
    log = folder / "usage_log.txt"
    share, memory = cost([sys.executable, "-I", monitor.__file__, "--root", folder, "--out", log], seconds)
    last = json.loads(log.read_text().splitlines()[1])["data"]["gpu_usage"]
    assert [len(gpu["util_percent"]["raw"]) for gpu in last] == [RECORD_SECONDS] * GPUS
    print(
        f"monitor, {GPUS} GPUs, {seconds:.0f} s: {share:.2%} of a core with its start-up (target 1%), {memory:.0f} MB"
    )
    top = shutil.which("top")
    if top:
        share, memory = cost([top, "-b", "-d", "1"], seconds / 3)
        print(f"  top -b -d 1, which reads no GPU: {share:.2%} of a core, {memory:.0f} MB")


def ten_hours() -> bytes:
    """Return a log as the monitor writes it: five samples in each record, and a new test file every three minutes."""
    rng = random.Random(0)

    def reading(load: float) -> monitor.GpuReading:
        return monitor.GpuReading(float(round(load * rng.random())), 9.0, 600 * load + rng.randint(0, 99), 65536.0)

    lines = []
    for index in range(HOURS * 3600 // RECORD_SECONDS):
        file = index // 36
        samples = range(RECORD_SECONDS)
        load = random.Random(file).uniform(0, 100)
        data = {
            "cpu": monitor.stats([rng.uniform(2, 30) for _ in samples]),
            "memory": monitor.stats([rng.uniform(8, 9) for _ in samples]),
            "gpu_usage": [
                monitor.gpu_usage(f"GPU-{gpu:016x}", [reading(load) for _ in samples]) for gpu in range(GPUS)
            ],
        }
        at = int(START.timestamp()) + index * RECORD_SECONDS
        commands = [f"python inductor/test_part_{file}.py"]
        lines.append(json.dumps({"level": "record", "timestamp": at, "data": data, "cmd_names": commands}))
    return "\n".join([*lines, ""]).encode()


def timed(action: Callable[[], object]) -> str:
    """Call the action three times, and format its median wall and CPU seconds."""
    walls = []
    cpus = []
    for _ in range(3):
        wall = time.perf_counter()
        cpu = time.process_time()
        action()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return f"{median(walls):.2f} s ({median(cpus):.2f} s of CPU)"


def measure_log(folder: Path) -> None:
    """Time storing the ten-hour log, and rendering its job's page."""
    start_django(folder)
    from django.test import Client

    from hud.ci.models import Artifact, Job, Lane, Run, UsageLog
    from hud.core.models import Repository
    from hud.sync.services.artifact_reading import store_artifact
    from hud.usage.services.rollups import update_gpu_time

    name = "simulated/usage"
    repository = Repository.objects.create(full_name=name, slug=name, since=START, private=False)
    common = {"repository": repository, "id": 1, "attempt": 1, "status": "completed", "created_at": START, "sha": "0"}
    run = Run.objects.create(**common, workflow_key=1, from_fork=False, updated_at=START, branch="main")
    times = {"started_at": START, "completed_at": START + timedelta(hours=HOURS), "duration_seconds": HOURS * 3600}
    lane = Lane.objects.create(repository=repository)
    job = Job.objects.create(**common, **times, run=run, lane=lane, failed=False, check_run_id=1, gpu_count=GPUS)
    log = ten_hours()
    path = folder / "usage-log.zip"
    path.write_bytes(zip_archive({"usage_log.txt": log}))
    artifact = Artifact.objects.create(run=run, job=job, name=path.name, kind="usage", attempt=1)

    def store() -> None:
        store_artifact(repository, artifact, path)
        update_gpu_time(repository, [job.id])

    print(f"usage log, {HOURS} h, {GPUS} GPUs, {len(log) / 1e6:.0f} MB:")
    print(f"  unzipped, parsed, stored and summed up in {timed(store)} (target 1 s)")
    print(f"  json.loads of each line alone: {timed(lambda: [len(json.loads(line)) for line in log.splitlines()])}")
    print(f"  stored as {len(UsageLog.objects.get().packed_usage) / 1e3:.0f} KB")

    def page() -> bytes:
        response = Client(headers={"host": "127.0.0.1"}).get(f"/{name}/job/{job.id}")
        assert b"GPU 7" in response.content
        return bytes(response.content)

    print(f"  the job's page with its chart: {len(page()) / 1e3:.0f} KB uncompressed (target 300 KB), in {timed(page)}")
    print(f"  a chart of every record: {every_record(log) / 1e3:.0f} KB")


def every_record(log: bytes) -> int:
    """Return the size in bytes of chart data with no downsampling."""
    records = [json.loads(line) for line in log.splitlines()]
    x = [record["timestamp"] for record in records]
    series = (("util_percent", "avg"), ("util_percent", "max"), ("allocated_mem_percent", "max"))
    traces = [
        {"x": x, "y": [record["data"]["gpu_usage"][gpu][name][stat] for record in records]}
        for gpu in range(GPUS)
        for name, stat in series
    ]
    return len(json.dumps(traces))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="how long to run the monitor; 0 leaves it out")
    seconds = parser.parse_args().seconds
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        if seconds:
            measure_monitor(Path(folder), max(seconds, 2 * RECORD_SECONDS))
        measure_log(Path(folder))


if __name__ == "__main__":
    main()
