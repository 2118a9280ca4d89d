"""Workflows, runs, jobs and artifacts, in the shape of GitHub's JSON and as of the call's time."""

import zlib
from datetime import timedelta

from hud.simulator.entities import Artifact, Job, Run, Workflow
from hud.simulator.github.calls import Call, Json
from hud.simulator.github.payloads import pull_ends_json, repository_json, signature_json, user_json

ARTIFACT_RETENTION = timedelta(days=90)


def workflow_json(call: Call, workflow: Workflow) -> Json:
    """Return GitHub's JSON for a workflow."""
    return {
        "id": workflow.id,
        "name": workflow.name,
        "path": workflow.path,
        "state": "active",
        "url": f"{call.repo_url}/actions/workflows/{workflow.id}",
    }


def run_json(call: Call, run: Run) -> Json:
    """Return GitHub's JSON for a run, as of the call's time."""
    state = run.state_at(call.now)
    url = f"{call.repo_url}/actions/runs/{run.id}"
    pull = run.pull if run.pull and run.pull.branch == run.branch else None
    is_named = run.title or run.event in ("schedule", "workflow_dispatch")
    title = run.name if is_named else run.commit.message.partition("\n")[0]
    pull_requests = []
    if pull and not pull.fork and not pull.is_closed(call.now):
        pull_url = f"{call.repo_url}/pulls/{pull.number}"
        pull_requests.append({"number": pull.number, "url": pull_url, **pull_ends_json(call, pull)})
    return {
        "id": run.id,
        "name": run.name,
        "head_branch": run.branch,
        "head_sha": run.commit.sha,
        "path": run.workflow.path,
        "display_title": title,
        "run_number": run.number,
        "event": run.event,
        "status": state.status,
        "conclusion": state.conclusion,
        "workflow_id": run.workflow.id,
        "check_suite_id": run.id + 1_000_000_000,
        "url": url,
        "html_url": f"{call.web_url}/actions/runs/{run.id}",
        "pull_requests": pull_requests,
        "created_at": run.created_at,
        "updated_at": state.updated_at,
        "actor": user_json(run.commit.author),
        "triggering_actor": user_json(run.commit.author),
        "run_attempt": state.attempt,
        "run_started_at": run.attempt_started_at(state.attempt),
        "jobs_url": f"{url}/jobs",
        "artifacts_url": f"{url}/artifacts",
        "previous_attempt_url": f"{url}/attempts/{state.attempt - 1}" if state.attempt > 1 else None,
        "head_commit": {
            "id": run.commit.sha,
            "message": run.commit.message,
            "timestamp": run.commit.at,
            "author": signature_json(run.commit),
            "committer": signature_json(run.commit),
        },
        "repository": repository_json(call),
        "head_repository": repository_json(call, pull.fork if pull else None),
    }


def job_json(call: Call, job: Job) -> Json:
    """Return GitHub's JSON for a job, as of the call's time."""
    status = job.status_at(call.now)
    queued = status == "queued"
    completed = status == "completed"
    return {
        "id": job.id,
        "run_id": job.run.id,
        "workflow_name": job.run.name,
        "head_branch": job.run.branch,
        "run_url": f"{call.repo_url}/actions/runs/{job.run.id}",
        "run_attempt": job.attempt,
        "head_sha": job.run.commit.sha,
        "url": f"{call.repo_url}/actions/jobs/{job.id}",
        "html_url": f"{call.web_url}/actions/runs/{job.run.id}/job/{job.id}",
        "status": status,
        "conclusion": job.conclusion if completed else None,
        "created_at": job.created_at,
        # GitHub gives a queued job a start time too.
        "started_at": job.created_at if queued else job.started_at,
        "completed_at": job.completed_at if completed else None,
        "name": job.name,
        "steps": [] if queued else _steps_json(call, job, completed),
        "check_run_url": f"{call.repo_url}/check-runs/{job.id}",
        "labels": job.labels,
        "runner_id": 0 if queued else job.runner and zlib.crc32(job.runner.encode()) % 1_000_000,
        "runner_name": "" if queued else job.runner,
        "runner_group_name": "" if queued else job.runner and "default",
    }


def _steps_json(call: Call, job: Job, job_completed: bool) -> list[Json]:
    documents = []
    start = job.started_at
    reached = True
    for number, step in enumerate(job.steps, 1):
        end = start + timedelta(seconds=step.seconds)
        done = reached and step.conclusion is not None and (job_completed or end <= call.now)
        unfinished_status = "in_progress" if reached else "pending"
        documents.append(
            {
                "name": step.name,
                "status": "completed" if done else unfinished_status,
                "conclusion": step.conclusion if done else None,
                "number": number,
                "started_at": start if reached else None,
                "completed_at": end if done else None,
            }
        )
        start = end
        reached = done
    return documents


def annotation_json(call: Call, message: str) -> Json:
    """Return GitHub's JSON for a failure annotation."""
    return {
        "path": ".github",
        "start_line": 1,
        "end_line": 1,
        "annotation_level": "failure",
        "title": "",
        "message": message,
        "raw_details": "",
    }


def artifact_json(call: Call, artifact: Artifact) -> Json:
    """Return GitHub's JSON for an artifact."""
    url = f"{call.repo_url}/actions/artifacts/{artifact.id}"
    run = artifact.run
    return {
        "id": artifact.id,
        "name": artifact.name,
        "size_in_bytes": artifact.size,
        "url": url,
        "archive_download_url": f"{url}/zip",
        "expired": artifact.expired,
        "created_at": artifact.at,
        "updated_at": artifact.at,
        "expires_at": artifact.at if artifact.expired else artifact.at + ARTIFACT_RETENTION,
        "workflow_run": {
            "id": run.id,
            "repository_id": call.world.id,
            "head_branch": run.branch,
            "head_sha": run.commit.sha,
        },
    }
