"""The Actions API: workflows, runs, jobs, logs, artifacts and annotations."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from operator import attrgetter

from hud.simulator.entities import Job, Run, Store
from hud.simulator.github.action_payloads import annotation_json, artifact_json, job_json, run_json, workflow_json
from hud.simulator.github.calls import ApiError, Call, Route, json_reply, parse_time
from hud.simulator.github.transport import Reply

RUN_FIELDS = {
    "actor": attrgetter("commit.author"),
    "branch": attrgetter("branch"),
    "event": attrgetter("event"),
    "head_sha": attrgetter("commit.sha"),
}
RUN_FILTERS = {*RUN_FIELDS, "created", "status"}
EARLIEST = datetime.min.replace(tzinfo=UTC)
LATEST = datetime.max.replace(tzinfo=UTC)


def list_workflows(call: Call) -> Reply:
    """List the repository's workflows."""
    return call.listing(list(call.world.workflows.values()), workflow_json, "workflows")


def list_workflow_runs(call: Call, id_or_file: str) -> Reply:
    """List the runs of one workflow, named by its id or its file."""
    for workflow in list(call.world.workflows.values()):
        if id_or_file in (str(workflow.id), workflow.path.rpartition("/")[2]):
            return _run_listing(call, [run for run in list(call.world.runs.values()) if run.workflow is workflow])
    raise ApiError


def list_runs(call: Call) -> Reply:
    """List the runs of all workflows."""
    return _run_listing(call, list(call.world.runs.values()))


def _run_listing(call: Call, runs: list[Run]) -> Reply:
    """Filter the runs by the query and return a page, newest first, with GitHub's lag and limits."""
    filtered = not RUN_FILTERS.isdisjoint(call.query)
    if filtered:
        call = replace(call, now=call.now - call.quirks.index_lag)
    elif call.page_number * call.per_page > call.quirks.deep_paging_limit:
        raise ApiError(422, "In order to keep the API fast for everyone, pagination is limited for this resource.")
    start, end = _created_range(call.query.get("created", "*..*"))
    runs = [run for run in runs if start <= run.created_at < end and run.created_at <= call.now]
    for name, field in RUN_FIELDS.items():
        if name in call.query:
            runs = [run for run in runs if field(run) == call.query[name]]
    wanted = call.query.get("status")
    if wanted:
        runs = [run for run in runs if wanted in attrgetter("status", "conclusion")(run.state_at(call.now))]
    runs.sort(key=attrgetter("created_at", "id"), reverse=True)
    reachable = runs[: call.quirks.filtered_runs_cap] if filtered else runs
    return call.listing(reachable, run_json, "workflow_runs", total_count=len(runs))


def _created_range(text: str) -> tuple[datetime, datetime]:
    """Parse GitHub's search syntax for dates into a half-open range."""
    if ".." in text:
        first, _, last = text.partition("..")
        start = EARLIEST if first == "*" else parse_time(first)
        end = LATEST if last == "*" else _just_after(last)
        return start, end
    value = text.lstrip("<>=")
    start = parse_time(value)
    end = _just_after(value)
    comparisons = {">=": (start, LATEST), ">": (end, LATEST), "<=": (EARLIEST, end), "<": (EARLIEST, start)}
    return comparisons.get(text.removesuffix(value), (start, end))


def _just_after(text: str) -> datetime:
    """Return the end of the second, or of the day, that `text` names."""
    return parse_time(text) + (timedelta(seconds=1) if "T" in text else timedelta(days=1))


def get_run(call: Call, run_id: str) -> Reply:
    """Return one run."""
    return json_reply(run_json(call, _find_run(call, run_id)))


def list_jobs(call: Call, run_id: str) -> Reply:
    """List the jobs of a run's newest attempt, or with `filter=all` of every attempt."""
    run = _find_run(call, run_id)
    if call.quirks.large_job_pages_fail and call.per_page == 100:
        raise ApiError(502, "Server Error")
    jobs = [job for job in run.filled().jobs if job.created_at <= call.now]
    if call.query.get("filter") != "all":
        jobs = [job for job in jobs if job.attempt == run.attempt_at(call.now)]
    return call.listing(jobs, job_json, "jobs")


def download_log(call: Call, job_id: str) -> Reply:
    """Redirect to a completed job's log in blob storage."""
    job = _find_job(call, job_id)
    if not call.authorized:
        raise ApiError(403, "Must have admin rights to Repository.")
    if job.log_expired:
        raise ApiError(410, "Server Error")
    if job.log is None or Store.GITHUB not in job.store or job.status_at(call.now) != "completed":
        raise ApiError
    return _redirect(call, f"logs/{job.id}")


def list_annotations(call: Call, job_id: str) -> Reply:
    """List a job's annotations, which appear once it has completed."""
    job = _find_job(call, job_id)
    return call.listing(job.annotations if job.status_at(call.now) == "completed" else [], annotation_json)


def list_artifacts(call: Call, run_id: str) -> Reply:
    """List the artifacts that a run has uploaded to GitHub so far."""
    artifacts = [
        artifact
        for artifact in _find_run(call, run_id).filled().artifacts
        if artifact.at <= call.now
        and Store.GITHUB in artifact.store
        and call.query.get("name", artifact.name) == artifact.name
    ]
    return call.listing(artifacts, artifact_json, "artifacts")


def download_artifact(call: Call, artifact_id: str) -> Reply:
    """Redirect to an artifact's zip in blob storage."""
    artifact = call.world.artifact(int(artifact_id))
    if not artifact or artifact.at > call.now or Store.GITHUB not in artifact.store:
        raise ApiError
    if not call.authorized:
        raise ApiError(401, "Requires authentication")
    if artifact.expired:
        raise ApiError(410, "Artifact has expired")
    return _redirect(call, f"artifacts/{artifact.id}")


def _redirect(call: Call, blob: str) -> Reply:
    return Reply(302, headers={"Location": f"{call.storage_url}/blobs/{blob}?sig=simulated-signature"})


def _find_run(call: Call, run_id: str) -> Run:
    run = call.world.runs.get(int(run_id))
    if not run or run.created_at > call.now:
        raise ApiError
    return run


def _find_job(call: Call, job_id: str) -> Job:
    job = call.world.job(int(job_id))
    if not job or job.created_at > call.now:
        raise ApiError
    return job


ROUTES = [
    Route("workflows", r"/actions/workflows", list_workflows),
    Route("workflow_runs", r"/actions/workflows/([^/]+)/runs", list_workflow_runs),
    Route("runs", r"/actions/runs", list_runs),
    Route("run", r"/actions/runs/(\d+)", get_run),
    Route("jobs", r"/actions/runs/(\d+)/jobs", list_jobs),
    Route("log", r"/actions/jobs/(\d+)/logs", download_log),
    Route("artifacts", r"/actions/runs/(\d+)/artifacts", list_artifacts),
    Route("artifact_zip", r"/actions/artifacts/(\d+)/zip", download_artifact),
    Route("annotations", r"/check-runs/(\d+)/annotations", list_annotations),
]
