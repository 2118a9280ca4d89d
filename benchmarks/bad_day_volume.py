"""The bad day's cases about volume: alerts, pages, the jobs API, storage and backups. `bad_day.py` runs them."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

from bad_day_data import GPU_ERROR, NAME, TRACEBACK, BadDay, released, write_storm

TESTS = 500
"""At scale 1."""
PEAK_MEMORY = """
import atexit, pathlib
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(int(status.read_text().partition("VmHWM:")[2].split()[0]) // 1024))
"""
REQUEST = """
import sys, time, django
django.setup()
from django.test import Client
client = Client(headers={"Host": "localhost", "Accept-Encoding": "gzip"})
client.get("/api/v1/openapi.json")
began = time.process_time()
response = client.get(sys.argv[1])
assert response.status_code == 200, response.status_code
import zlib
unzip = zlib.decompressobj(31).decompress if response.has_header("Content-Encoding") else bytes
size = sum(len(unzip(chunk)) for chunk in response)
print(f"{time.process_time() - began:.2f} s, {size / 1e6:.1f} MB")
"""
HUD = "from hud.site.cli import main; main()"


def in_new_process(code: str, *arguments: str, **settings: str) -> list[str]:
    """Run code on this database, and return the lines that it prints. The last is its peak memory in MB."""
    import hud

    path = {"PYTHONPATH": str(Path(hud.__file__).parents[1])}
    command = [sys.executable, "-P", "-c", PEAK_MEMORY + code, *arguments]
    output = subprocess.run(command, env=os.environ | path | settings, stdout=subprocess.PIPE, text=True, check=True)
    return output.stdout.splitlines()


def do_local_work() -> None:
    """Do all the work that needs no GitHub, and wait for the last step of a round of triage."""
    from django.db.models import Q

    from hud.models import Work

    last_step = Work.objects.filter(kind="plan_incidents", error="")
    while released("hud.services.working:work_once")(Q(needs_github=False)) or last_step.exists():
        pass


def many_messages(scale: int) -> str:
    """Break tests with `200 * scale` different messages and fix them, and count the alerts and the pages' bytes."""
    from django.contrib.auth.models import User
    from django.test import Client

    from hud import models

    day = BadDay(TESTS * scale, shards=18, messages=200 * scale)
    for _ in range(3):
        day.add_commit(broken=False)
    do_local_work()
    admin = User.objects.create_superuser("admin")
    released("hud.services.mail.alerts:add_channel")(day.repository, admin, "oncall@example.com", ["regression"])

    def land_twice(*, broken: bool) -> int:
        """Land two commits, and return the number of messages that they cause."""
        before = models.Message.objects.count()
        for _ in range(2):
            day.add_commit(broken=broken)
            do_local_work()
            released("hud.services.mail.alerts:find_alerts")(models.Work(**day.owned))
        return models.Message.objects.count() - before

    alerts = land_twice(broken=True)
    job_id, *_ = day.add_pull(1, broken=True)
    do_local_work()
    incident = models.Incident.objects.filter(withdrawn=False).first()
    job = models.Job.objects.get(pk=job_id)
    lists = ("", "incidents", f"incidents/{incident.pk}", "failures", "flaky?state=broken", "search?q=kernel")
    others = ("jobs", f"lane?id={day.lane.pk}", f"host?name={job.host}")
    paths = [f"/repos/{NAME}/{path}" for path in (*lists, *others)]
    paths += [f"/{NAME}/{path}" for path in (f"commit/{day.tip}", "pull/1", f"job/{job_id}", f"run/{job.run_id}")]
    paths.append(f"/hud/{NAME}/main")
    client = Client(SERVER_NAME="localhost")
    responses = {path: client.get(path) for path in paths}
    if refused := [path for path, response in responses.items() if response.status_code != 200]:
        raise RuntimeError(f"These pages did not answer 200: {refused}")
    sizes = {path: len(response.content) // 1000 for path, response in responses.items()}
    largest = max(sizes, key=sizes.__getitem__)
    return (
        f"{day.messages:,} messages: {alerts} alerts and {land_twice(broken=False)} resolutions; the triage page has "
        f"{sizes[paths[0]]} KB, and the largest of {len(paths)} pages, {largest}, {sizes[largest]} KB"
    )


def backup(scale: int) -> str:
    """Back up one passing commit with `30,000 * scale` tests."""
    tests = 30_000 * scale
    BadDay(tests, shards=18).add_commit(broken=False)
    with tempfile.TemporaryDirectory() as folder:
        *_, memory = in_new_process(HUD, "backup", folder)
    return f"{tests:,} tests: peak {memory} MB"


def jobs_api(scale: int) -> str:
    """Ask for every job of the storm, whose verdicts are written directly, and for one job and one pull request."""
    from hud import models

    day = write_storm(TESTS * scale, pulls=20)
    reason = "The same test fails with the same error on main, before and after the merge base 0000004."
    models.FailureVerdict.objects.bulk_create(
        models.FailureVerdict(failure_id=key, verdict="broken_trunk", reason=reason, **day.owned)
        for key in list(models.Failure.objects.values_list("pk", flat=True))
    )
    job = models.Job.objects.filter(failed=True).first()
    routes = ["jobs?limit=500"]
    # Version 0.1.0 would ignore the parameter.
    if hasattr(models, "SharedText"):
        routes += ["jobs?limit=500&max_failures=0", "jobs?limit=500&max_failures=10"]
    results = []
    for route in (*routes, f"jobs/{job.id}", "pulls/1"):
        cost, memory = in_new_process(REQUEST, f"/api/v1/repos/{NAME}/{route}")
        results.append(f"{route}: {cost}, peak {memory} MB")
    return "; ".join(results)


def storage(scale: int) -> str:
    """Store and judge a broken commit and three pull requests, from reports and logs with 3 KB tracebacks."""
    from hud import models

    day = BadDay(TESTS * scale, shards=18)
    for _ in range(3):
        day.add_commit(broken=False)
    runs = [day.add_commit(broken=False), *(day.add_pull(number, broken=False) for number in (1, 2, 3))]
    database_bytes = released("hud.queries.metrics:database_bytes")
    before = database_bytes()
    random = Random(0)
    for job_ids in runs:
        for numbers, job_id in zip(day.numbers, job_ids, strict=True):
            models.Job.objects.filter(pk=job_id).update(failed=True, conclusion="failure")
            _store_failures(day, models.Job.objects.get(pk=job_id), numbers, random)
    do_local_work()
    count = models.Failure.objects.count()
    judged = models.FailureVerdict.objects.count()
    return f"{(database_bytes() - before) / count:,.0f} bytes a failure, for {count:,} of which {judged:,} are judged"


def _store_failures(day: BadDay, job: Any, numbers: range, random: Random) -> None:
    """Give the job a report and a log in which these tests fail. Each try has another address in its message."""
    from hud.simulator.formats import job_log
    from ingest.records.results import FileResults, Outcome, TestError, TestReport

    failed_case = released("hud.simulator.demo.output.processes:failed_case")
    files: dict[str, list[str]] = {}
    errors = []
    sections = ["=== test session starts ===", "=== FAILURES ==="]
    summary = ["=== short test summary info ==="]
    for number in numbers:
        file, name = f"test_{job.shard - 1}_{number // 50}.py", f"TestOps::test_{number:05}"
        case = failed_case(f"{file}::{name}", 0.5, GPU_ERROR + " at {address}", random)
        details = case.traceback.replace("\n", "\n" + TRACEBACK, 1)
        files.setdefault(file, []).append(name)
        errors.append(TestError(case.test, Outcome.FAILED, case.message, details, 1))
        sections += [f"___ {name.replace('::', '.')} ___", *details.split("\n")]
        summary.append(f"FAILED {case.test} - {case.message}")
    with tempfile.NamedTemporaryFile() as log:
        log.write(job_log(*sections, *summary, f"=== {len(errors)} failed in 240.00s ===", exit_code=1))
        log.flush()
        released("hud.services.logs:store_given_log")(day.repository, job, Path(log.name))
    results = [
        FileResults(file, names, bytes([Outcome.FAILED] * len(names)), [0.5] * len(names))
        for file, names in files.items()
    ]
    released("hud.services.artifact_reading:store_results")(day.repository, job, TestReport(results, errors))


CASES: dict[str, Callable[[int], str]] = {
    "Alerts and pages, when the broken tests have many different messages": many_messages,
    "The jobs API": jobs_api,
    "Storage": storage,
    "A backup": backup,
}
