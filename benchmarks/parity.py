"""Parity at PyTorch's size: `hud parity` beside junitparser and a dictionary join, a comparison's build, the page.

The reports are simulated: 370,000 tests a side in 1,500 files and 18 shards, of which the candidate skips 20,000 for
300 reasons. Times are CPU time, but for the URLs, which are requested through `hud serve` as in `scale.py`.
"""

import argparse
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scale_pages import Site, time_routes
from scratch import machine, start_django

from hud.simulator.formats import Case, junit_xml, zip_archive
from hud.simulator.github import LocalGitHub
from hud.simulator.world import World
from tests.support.processes import environment, serving

FILES = 1_500
SHARDS = 18
REASONS = 300
SKIPPED_SHARE = 20_000 / 370_000
COMMITS = 8
REQUESTS = 20
DTYPES = ("float16", "float32", "float64", "bfloat16", "int64", "complex64")


def write_reports(folder: Path, tests: int) -> None:
    """Write a folder of zips for each side. The sides split the files over their shards differently."""
    luck = random.Random(0)
    weights = [luck.lognormvariate(0, 1.5) for _ in range(FILES)]
    scale = (tests - FILES) / sum(weights)
    sizes = [1 + int(weight * scale) for weight in weights]
    sizes[0] += tests - sum(sizes)
    skipped = set(luck.sample(range(tests), round(tests * SKIPPED_SHARE)))
    for side in ("cuda", "mi200"):
        shards: list[dict[str, bytes]] = [{} for _ in range(SHARDS)]
        index = 0
        for file, size in enumerate(sizes):
            cases = []
            for n in range(size):
                test = f"test_f{file}.py::TestF{file}CUDA::test_op{n // 6}_reference_cuda_{DTYPES[n % 6]}"
                if side != "cuda" and index + n in skipped:
                    cases.append(
                        Case(test, "skipped", 0.001, f"kernel {luck.randrange(REASONS)} requires ROCm >= 7.14")
                    )
                else:
                    cases.append(Case(test, seconds=luck.lognormvariate(-3, 2)))
            index += size
            luck.choice(shards)[f"test-reports/python-pytest/test_f{file}/report.xml"] = junit_xml(cases)
        (folder / side).mkdir()
        for shard, members in enumerate(shards, 1):
            (folder / side / f"test-reports-test-default-{shard}-{SHARDS}.zip").write_bytes(zip_archive(members))


def peer(folder: Path) -> None:
    """Print AGREE% from junitparser and a dictionary of each side's statuses and reasons."""
    from junitparser import JUnitXml

    def read(side: str) -> dict[tuple[str, str, str], tuple[str, str]]:
        results = {}
        for path in (folder / side).iterdir():
            with zipfile.ZipFile(path) as archive:
                for member in archive.namelist():
                    file = member.split("/")[2]
                    for case in (case for suite in JUnitXml.fromstring(archive.read(member)) for case in suite):
                        result = case.result
                        status = (type(result[0]).__name__, result[0].message or "") if result else ("Passed", "")
                        results[file, case.classname, case.name] = status
        return results

    baseline = read("cuda")
    candidate = read("mi200")
    gaps = [
        key
        for key, (status, _) in baseline.items()
        if status == "Passed" and candidate.get(key, ("Skipped",))[0] == "Skipped"
    ]
    print(json.dumps({"agree_percent": round(100 - 100 * len(gaps) / len(baseline), 2)}))


def measure_command(label: str, *command: object) -> None:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        assert process.stdout
        agree = json.load(process.stdout)["agree_percent"]
        usage = os.wait4(process.pid, 0)[2]
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{label:<44}{usage.ru_utime + usage.ru_stime:6.1f} s, peak {peak:.0f} MB, AGREE {agree:.2f}%", flush=True)


def cpu_seconds(action: Callable[..., Any], *arguments: object) -> float:
    began = time.process_time()
    action(*arguments)
    return time.process_time() - began


def measure_server(folder: Path) -> None:
    """Store a commit a day for the candidate, with the baseline on the last two, and time what follows."""
    from django.db.models import Sum
    from django.db.models.functions import Length

    from hud.ci.models import Pack, Report, SkipReason
    from hud.ci.services.results import store_report
    from hud.core.services.garbage_collection import spare_loaded_objects
    from hud.parity.services.comparisons import refresh_day
    from ingest.parsers.bundles import read_bundle
    from tests.support.scenes import Scene

    scene = Scene(hours_apart=24)
    for side, positions in (("cuda", range(COMMITS - 2, COMMITS)), ("mi200", range(COMMITS))):
        for shard, path in enumerate(sorted((folder / side).iterdir()), 1):
            report = read_bundle(path)[None].report
            assert report
            for position in positions:
                job = scene.get(scene.run(position, gpu=side, report=None, shard=shard, num_shards=SHARDS, rocm="7.14"))
                store_report(scene.repository, job.run, 1, job, report)
                # A scene gives each job a run of its own.
                first = type(job).objects.filter(sha=job.sha, gpu=side).earliest("id")
                type(job).objects.filter(pk=job.pk).update(run=first.run_id)
    spare_loaded_objects()
    for label, position in (
        (f"first, searching {COMMITS - 2} earlier runs", COMMITS - 2),
        ("the next day's", COMMITS - 1),
    ):
        seconds = cpu_seconds(refresh_day, scene.repository, scene.time(position).date())
        print(f"{'build both directions: ' + label:<54}{seconds:6.1f} s", flush=True)
    page = f"/repos/{scene.name}/parity"
    api = f"/api/v1/repos/{scene.name}/parity"
    urls = (page, f"{page}?by=file&sort=-reason", api, f"{api}/tests?status=SKIPPED", f"{api}/tests?offset=200000")
    with (
        LocalGitHub(World(scene.name)) as github,
        serving("--no-worker", env=environment(folder, github), log=folder / "serve.log") as server,
    ):
        site = Site(server.url, "", {url.replace(scene.name, "…"): [url] for url in urls})
        time_routes([site], REQUESTS)
        print(f"{'the CSV file':<54}{site.get(f'{page}.csv')[1] / 1000:6.1f} s")
    packed = Pack.objects.aggregate(size=Sum(Length("packed_reasons")))["size"]
    texts = SkipReason.objects.aggregate(size=Sum(Length("text")))["size"]
    results = sum(report.passed + report.skipped for report in Report.objects.filter(job__gpu="mi200"))
    print(f"skip reasons, in bytes for each of the candidate's results: {(packed + texts) / results:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=370_000, help="on each side")
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        peer(options.peer)
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # In a process of its own, since a child's peak memory starts from its parent's.
        writer = multiprocessing.get_context("spawn").Process(target=write_reports, args=(folder, options.tests))
        writer.start()
        writer.join()
        print(f"{machine()}; {options.tests:,} simulated tests a side")
        ours = (sys.executable, "-m", "hud", "parity", folder / "cuda", folder / "mi200", "--json")
        measure_command("hud parity", *ours)
        measure_command("hud parity --csv", *ours, "--csv", folder / "parity.csv")
        measure_command("junitparser and a dictionary join", sys.executable, __file__, "--peer", folder)
        start_django(folder)
        measure_server(folder)


if __name__ == "__main__":
    main()
