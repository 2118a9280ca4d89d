"""GPU HUD at the scale of PyTorch's ROCm CI, and at a tenth of it, on simulated data.

    python benchmarks/scale.py postgres://USER@127.0.0.1:5432 /tmp/scale

It makes three databases on that server with `scale_fill.py`, unless they are there already.
scale_tenth has a tenth of everything over the same 90 days, and scale_short has 9 days at the full rate. Then it
measures their size, every page and API route, two pages in Chromium, ingest by the workers, the verdict of one more
failed job, and a backlog of triage. It needs Linux and Redis.
"""

import argparse
import multiprocessing
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import psycopg
import scale_triage
import scale_workers
from scale_fill import NAME
from scale_pages import Site, time_in_chromium, time_other_windows, time_routes
from scratch import machine, peak_memory, start_django

from hud.simulator.github import LocalGitHub
from hud.simulator.world import World
from tests.support.processes import environment, serving

SIZES = {"scale_full": "--share=1", "scale_tenth": "--share=0.1", "scale_short": "--days=9"}
PARTS = ("size", "pages", "windows", "browser", "workers", "job", "backlog")
BACKLOG_PAIRS = 3
RESULT_TABLES = {
    "packs and their lists": ("pack", "testlist", "report", "reportederror"),
    "names": ("test", "testfile"),
    "daily counts": ("fileday",),
}


def in_child(task: Callable[..., Any], *arguments: Any) -> Any:
    """Call `task` in a new process, since Django can be set up for only one database in each."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(task, *arguments).result()


def run_sql(database: str, statement: str) -> list[Any]:
    """Run one statement, and return its rows."""
    with psycopg.connect(database, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


def fill(server: str, folder: Path, names: list[str]) -> None:
    """Create and fill each of the databases that does not exist yet."""
    for name in names:
        if (name,) not in run_sql(f"{server}/postgres", "SELECT datname FROM pg_database"):
            run_sql(f"{server}/postgres", f"CREATE DATABASE {name}")
            command = [Path(__file__).with_name("scale_fill.py"), f"{server}/{name}", folder / name, SIZES[name]]
            if subprocess.run([sys.executable, *command]).returncode:
                sys.exit(f"{name} is only part filled. Drop it before the next try.")


def print_size(database: str) -> None:
    """Print a database's row counts, and its size for each test result."""
    sizes = dict(run_sql(database, "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"))
    [(reports, results)] = run_sql(database, "SELECT COUNT(*), SUM(passed + failed + flaky + skipped) FROM hud_report")
    jobs, tests, failures = (
        run_sql(database, f"SELECT COUNT(*) FROM hud_{name}")[0][0] for name in ("job", "test", "failure")
    )
    print(f"\n{jobs:,} jobs, {failures:,} failures; {reports:,} reports of {results:,} results for {tests:,} tests")
    parts = {name: sum(sizes[f"hud_{table}"] for table in tables) for name, tables in RESULT_TABLES.items()}
    shares = ", ".join(f"{name} {size / results:.2f}" for name, size in parts.items())
    print(f"bytes a result, with indexes: {sum(parts.values()) / results:.2f} ({shares})")
    by_size = sorted(sizes, key=sizes.get, reverse=True)
    largest = ", ".join(f"{name.removeprefix('hud_')} {sizes[name] / 2**20:.0f}" for name in by_size[:6])
    [(whole,)] = run_sql(database, "SELECT pg_database_size(current_database())")
    print(f"the whole database: {whole / 2**20:,.0f} MB, {whole / results:.1f} bytes a result ({largest})")


def list_urls(database: str, folder: Path) -> tuple[str, dict[str, list[str]]]:
    """Return an administrator's cookie, and the URLs to time, by label."""
    start_django(folder, DATABASE_URL=database)
    from django.contrib.auth.models import User
    from django.test import Client

    from hud.core.models import Repository, Work
    from hud.triage.models import KeptList
    from hud.triage.services.cached_lists import update_cached_lists
    from tests.support.scale.urls import targets

    repository = Repository.objects.get(slug=NAME)
    # No worker runs here, and another version may have filled the database.
    for days in set(KeptList.objects.values_list("days", flat=True)):
        update_cached_lists(Work(repository=repository, key=str(days)))
    client = Client()
    client.force_login(User.objects.get(username="admin"))
    urls = {target.label: list(target.urls) for target in targets(repository)}
    return f"sessionid={client.cookies['sessionid'].value}", urls


def measure_pages(server: str, folder: Path, names: list[str], parts: list[str], requests: int) -> None:
    """Serve each of the databases, and time the chosen parts."""
    with ExitStack() as stack:
        github = stack.enter_context(LocalGitHub(World(NAME)))
        sites = []
        servers = []
        for name in names:
            cookie, urls = in_child(list_urls, f"{server}/{name}", folder / name)
            env = environment(folder / name, github, DATABASE_URL=f"{server}/{name}")
            servers.append(stack.enter_context(serving("--no-worker", env=env, log=folder / f"{name}.log")))
            sites.append(Site(servers[-1].url, cookie, urls))
        if "pages" in parts:
            time_routes(sites, requests)
        if "windows" in parts:
            time_other_windows(sites[0])
        if "browser" in parts:
            time_in_chromium(sites[0])
        print(f"the largest process of the web server peaked at {peak_memory(servers[0].process.pid):.0f} MB")


@contextmanager
def copy_of_full(server: str) -> Iterator[str]:
    """Yield the URL of a temporary copy of the full database."""
    run_sql(f"{server}/postgres", "DROP DATABASE IF EXISTS scale_copy WITH (FORCE)")
    run_sql(f"{server}/postgres", "CREATE DATABASE scale_copy TEMPLATE scale_full")
    try:
        yield f"{server}/scale_copy"
    finally:
        run_sql(f"{server}/postgres", "DROP DATABASE scale_copy WITH (FORCE)")


def measure_workers(server: str, folder: Path, runs: int, counts: list[int]) -> None:
    """Time ingest with each number of workers, then the peer."""
    scratch = folder / "scale_copy"
    tip, shards = in_child(scale_workers.write_shards, f"{server}/scale_full", scratch)
    print()
    for workers in counts:
        with copy_of_full(server) as database:
            print(in_child(scale_workers.ingest, database, scratch, tip, shards, runs, workers))
            if workers == counts[-1]:
                print(in_child(scale_workers.store_as_rows, database, scratch, shards))


def measure_backlog(server: str, folder: Path, days: float) -> None:
    """Time a backlog of triage with one worker and with two, which must reach the same conclusions."""
    drains = []
    print()
    # In turn, since a shared machine's speed drifts.
    for workers in (1, 2) * BACKLOG_PAIRS:
        with copy_of_full(server) as database:
            drains.append(in_child(scale_triage.drain_backlog, database, folder / "scale_copy", days, workers))
        print(drains[-1])
    one, two = (median(drain.seconds for drain in drains if drain.workers == workers) for workers in (1, 2))
    different = [name for name in drains[0].conclusions if len({drain.conclusions[name] for drain in drains}) > 1]
    outcome = f"other {', '.join(different)}" if different else "the same conclusions"
    print(f"by the medians, two workers are {one / two:.2f} times as fast, and reach {outcome}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("server", metavar="URL", help="of PostgreSQL, without a database")
    parser.add_argument("folder", type=Path, help="for the data folders")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS), dest="parts")
    parser.add_argument("--requests", type=int, default=20, help="for each URL and size; default: %(default)s")
    parser.add_argument("--runs", type=int, default=4, help="of 300,000 results, for the workers; default: %(default)s")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4], help="default: 1 2 4")
    parser.add_argument("--backlog-days", type=float, default=3, metavar="DAYS", help="default: %(default)s")
    parser.add_argument("--full-only", action="store_true", help="leave out the two smaller databases")
    options = parser.parse_args()
    server = options.server.rstrip("/")
    folder = options.folder.absolute()
    parts = options.parts
    sys.stdout.reconfigure(line_buffering=True)
    names = ["scale_full"] if options.full_only else list(SIZES)
    fill(server, folder, names)
    settings = ("server_version", "shared_buffers", "fsync")
    print(machine(), *(f"{name} {run_sql(f'{server}/postgres', f'SHOW {name}')[0][0]}" for name in settings), sep="; ")
    if "size" in parts:
        for name in names:
            print_size(f"{server}/{name}")
    if {"pages", "windows", "browser"}.intersection(parts):
        measure_pages(server, folder, names, parts, options.requests)
    if "workers" in parts:
        measure_workers(server, folder, options.runs, options.workers)
    if "job" in parts:
        with copy_of_full(server) as database:
            print("", in_child(scale_triage.time_one_job, database, folder / "scale_copy"), sep="\n")
    if "backlog" in parts:
        measure_backlog(server, folder, options.backlog_days)


if __name__ == "__main__":
    main()
