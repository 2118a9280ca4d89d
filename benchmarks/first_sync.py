"""How long does a first `hud sync` take, against an earlier version?

    python benchmarks/first_sync.py API_URL OWNER/REPO --since DATE [--baseline CHECKOUT]

API_URL is a local server that replays a recording of GitHub. Each version syncs into an empty SQLite database, start-up
and migrations included. `bad_day.py` has the same case on simulated jobs.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from scratch import machine

JOBS_PER_RUN = 10
FAILING_EVERY = 25


def time_sync(checkout: Path, api_url: str, token: str, name: str, since: str) -> str:
    """Sync with a checkout's code in a new process, and word its CPU and wall time."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"HUD_DATA_DIR": folder, "GITHUB_API_URL": api_url, "GITHUB_TOKEN": token}
        environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(checkout), **settings}
        command = [sys.executable, "-P", "-m", "hud", "sync", name, "--since", since, "--workflow", "*"]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        began = time.monotonic()
        subprocess.run(command, env=environment, capture_output=True, check=True)
        wall = time.monotonic() - began
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return f"{after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime:.1f} s of CPU, {wall:.1f} s in all"


def simulated(scale: int) -> str:
    """Sync `210 * scale` jobs of trunk, each with a short log, of which one in 25 fails."""
    import hud
    from hud.simulator.formats import job_log
    from hud.simulator.github import LocalGitHub
    from hud.simulator.world import World

    world = World()
    runs = 21 * scale
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=runs + 2)
    for hour in range(runs):
        run = world.add_run(world.add_commit(start + timedelta(hours=hour)))
        for number in range(JOBS_PER_RUN):
            failed = (hour * JOBS_PER_RUN + number) % FAILING_EVERY == 0
            log = job_log("FAILED test_a.py::test_b - KeyError: 1", exit_code=1) if failed else job_log("1 passed")
            world.add_job(run, f"suite {number}", conclusion="failure" if failed else "success", log=log)
    with LocalGitHub(world, rate_limit=1_000_000) as github:
        cost = time_sync(Path(hud.__file__).parents[1], github.url, github.token, world.name, f"{start:%F}")
    return f"{runs * JOBS_PER_RUN:,} jobs: {cost}"


CASES = {"A first sync": simulated}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("api_url")
    parser.add_argument("repository")
    parser.add_argument("--since", required=True)
    parser.add_argument("--baseline", type=Path, metavar="CHECKOUT", help="another version, as the peer")
    options = parser.parse_args()
    print(machine())
    for label, checkout in (("this version", Path(__file__).parents[1]), ("baseline", options.baseline)):
        if checkout:
            cost = time_sync(checkout.resolve(), options.api_url, "replay", options.repository, options.since)
            print(f"{label:12} {cost}", flush=True)


if __name__ == "__main__":
    main()
