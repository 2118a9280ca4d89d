"""The two heaviest pages, on simulated data: a grid of 50 commits by 400 jobs, and the viewer on a 200 MB log.

Each stands beside the plain way to do it: a template with a cell for each job, and unpacking the whole log.
"""

import random
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright
from scratch import machine, start_django

COMMITS = 50
LANES = 100
SHARDS = 4
LOG_BYTES = 200 * 2**20
STYLES = "".join(file.read_text() for file in sorted(Path(__file__).resolve().parents[1].glob("static/*.css")))
PLAIN_GRID = """<table>{% for row in rows %}<tr>{% for job in row %}
<td><a class="{{ job.state }}" href="/a/b/job/{{ job.id }}" title="{{ job.name }}">O</a></td>
{% endfor %}</tr>{% endfor %}</table>"""


def milliseconds(action: Callable[[], object], repeats: int = 5) -> str:
    """Time the action several times, and format the median."""

    def once() -> float:
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    return f"{1000 * median(once() for _ in range(repeats)):6.0f} ms"


def fill_grid() -> None:
    """Write a repository's trunk commits, each with a job for every shard of every lane."""
    from django.utils import timezone

    from hud.ci.models import Commit, Job, Lane, Run, TrunkCommit
    from hud.core.models import Repository

    now = timezone.now()
    rng = random.Random(0)
    owned = {
        "repository": Repository.objects.create(slug="a/b", full_name="a/b", private=False, since=now, polled_at=now)
    }
    lanes = [
        Lane.objects.create(
            digest=n, workflow=f"workflow-{n // 10}", prefix=f"linux-py3.{n} / test", config="default", **owned
        )
        for n in range(LANES)
    ]
    for number in range(1, COMMITS + 1):
        at = now - timedelta(hours=COMMITS - number)
        sha = f"{rng.getrandbits(160):040x}"
        commit = Commit.objects.create(sha=sha, message=f"Change number {number}", committed_at=at, **owned)
        TrunkCommit.objects.create(branch="main", position=number, commit=commit, **owned)
        common = {
            "sha": sha,
            "branch": "main",
            "origin": "trunk",
            "status": "completed",
            "attempt": 1,
            "created_at": at,
        }
        run = Run.objects.create(id=number, workflow_key=1, from_fork=False, updated_at=at, **common, **owned)
        jobs = [
            Job(id=number * 10_000 + lane.pk * 10 + shard, run=run, lane=lane, shard=shard, **common, **owned)
            for lane in lanes
            for shard in range(1, SHARDS + 1)
        ]
        for job in jobs:
            job.name = job.lane.name
            job.num_shards = SHARDS
            job.check_run_id = 0
            job.failed = rng.random() < 0.01
            job.conclusion = "failure" if job.failed else "success"
        Job.objects.bulk_create(jobs)


def measure_grid() -> None:
    """Time the grid on the server and in Chromium, beside a template with a cell for each job."""
    from django.template import Context, Template
    from django.test import Client

    from hud.ci.models import Job

    def plain() -> str:
        rows = [Job.objects.filter(run_id=number) for number in range(1, COMMITS + 1)]
        return Template(PLAIN_GRID).render(Context({"rows": rows}))

    def ours(*workflows: int) -> str:
        query = {"open": [f"w:workflow-{number}" for number in workflows]}
        return Client(SERVER_NAME="localhost").get("/hud/a/b/main", query).text

    grids: dict[str, Callable[[], str]] = {
        "grid, as it opens": ours,
        "grid, every lane unfolded": lambda: ours(*range(LANES // 10)),
        "a cell for each job": plain,
    }

    with sync_playwright() as playwright, ThreadPoolExecutor(1) as database:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, render in grids.items():
            # Django refuses the database in a thread that runs Playwright's event loop.
            markup = database.submit(render).result()
            server = database.submit(milliseconds, render).result()
            styled = markup.replace("</head>", f"<style>{STYLES}</style></head>")
            browser = milliseconds(lambda styled=styled: (page.set_content(styled), page.screenshot()))
            print(f"{name:28} server {server}, Chromium {browser}")


def measure_log(folder: Path) -> None:
    """Time the viewer on a large log, beside unpacking all of it."""
    from django.test import Client

    from hud.ci.models import Job, JobLog
    from hud.ci.queries.stored_logs import open_log
    from hud.ci.services.log_storage import store_log_text

    source = folder / "job.log"
    rng = random.Random(0)
    with source.open("w") as file:
        while file.tell() < LOG_BYTES:
            case = f"test_ops.py::TestCommonCUDA::test_op{rng.randrange(10**6)}_cuda_float32"
            file.write(f"2026-01-01T00:00:00.0000000Z {case} \x1b[32mPASSED\x1b[0m [{rng.random():.4f}s]\n" * 5)
    log = JobLog(job=Job.objects.filter(failed=True).first(), found=True)
    store_log_text(log, source)
    log.save()
    client = Client(SERVER_NAME="localhost")
    page = f"/a/b/job/{log.job_id}/log"

    def unpack_all() -> list[bytes]:
        with open_log(log) as stream:
            return stream.read().split(b"\n")

    print(
        f"{'log, at a line in the middle':28} server {milliseconds(lambda: client.get(page, {'line': log.lines // 2}))}"
    )
    print(f"{'log, searched with no match':28} server {milliseconds(lambda: client.get(page, {'find': 'absent'}))}")
    print(f"{'unpacking and splitting it':28} server {milliseconds(unpack_all)}")


def main() -> None:
    print(f"SQLite; {machine()}; medians of 5")
    with tempfile.TemporaryDirectory() as scratch:
        start_django(Path(scratch))
        fill_grid()
        measure_grid()
        measure_log(Path(scratch))


if __name__ == "__main__":
    main()
