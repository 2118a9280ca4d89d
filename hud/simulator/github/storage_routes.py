"""The blob storage that GitHub redirects to, and PyTorch's two public S3 buckets."""

import gzip
from html import escape
from urllib.parse import quote

from hud.simulator.entities import Artifact, Run, Store, read_content
from hud.simulator.github.calls import Call, Route
from hud.simulator.github.transport import Reply

XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'


def storage_error(status: int, code: str) -> Reply:
    """Return an error response with S3's XML body."""
    body = f"{XML_DECLARATION}<Error><Code>{code}</Code></Error>"
    return Reply(status, body.encode(), {"Content-Type": "application/xml"})


def get_log_blob(call: Call, job_id: str) -> Reply:
    """Serve a job's log from GitHub's blob storage."""
    job = call.world.job(int(job_id))
    if not job or job.log is None:
        return storage_error(404, "BlobNotFound")
    return Reply(200, read_content(job.log), {"Content-Type": "text/plain"})


def get_artifact_blob(call: Call, artifact_id: str) -> Reply:
    """Serve an artifact's zip from GitHub's blob storage."""
    artifact = call.world.artifact(int(artifact_id))
    return _zip_reply(artifact) if artifact else storage_error(404, "BlobNotFound")


def get_s3_log(call: Call, job_id: str) -> Reply:
    """Serve a completed job's log from S3, gzipped."""
    job = call.world.job(int(job_id))
    if not job or job.log is None or Store.S3 not in job.store or job.status_at(call.now) != "completed":
        return storage_error(404, "NoSuchKey")
    body = gzip.compress(read_content(job.log), compresslevel=1, mtime=0)
    return Reply(200, body, {"Content-Type": "text/plain", "Content-Encoding": "gzip"})


def get_s3_artifact(call: Call, key: str) -> Reply:
    """Serve an artifact's zip from S3."""
    artifact = _objects(call, key).get(key)
    if artifact:
        return _zip_reply(artifact)
    # S3 admits that a key is missing only to those who may list the bucket.
    return storage_error(404, "NoSuchKey") if call.quirks.s3_listing else storage_error(403, "AccessDenied")


def list_s3_artifacts(call: Call) -> Reply:
    """List one page of the artifacts under a prefix, as S3's ListObjectsV2 does."""
    if not call.quirks.s3_listing:
        return storage_error(403, "AccessDenied")
    prefix = call.query.get("prefix", "")
    token = call.query.get("continuation-token", "0")
    if not token.isdecimal():
        return storage_error(400, "InvalidArgument")
    objects = sorted(_objects(call, prefix).items())
    end = int(token) + call.quirks.s3_page_size
    shown = objects[int(token) : end]
    encode = quote if call.query.get("encoding-type") == "url" else escape
    parts = [
        f'{XML_DECLARATION}<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">',
        f"<Name>artifacts</Name><Prefix>{encode(prefix)}</Prefix><KeyCount>{len(shown)}</KeyCount>",
        f"<IsTruncated>{str(end < len(objects)).lower()}</IsTruncated>",
        f"<NextContinuationToken>{end}</NextContinuationToken>" if end < len(objects) else "",
        *(
            f"<Contents><Key>{encode(key)}</Key><LastModified>{artifact.at:%Y-%m-%dT%H:%M:%S}.000Z</LastModified>"
            f"<Size>{artifact.size}</Size></Contents>"
            for key, artifact in shown
        ),
        "</ListBucketResult>",
    ]
    return Reply(200, "".join(parts).encode(), {"Content-Type": "application/xml"})


def _zip_reply(artifact: Artifact) -> Reply:
    return Reply(200, read_content(artifact.content), {"Content-Type": "application/zip"})


def _objects(call: Call, prefix: str) -> dict[str, Artifact]:
    """Return the artifacts on S3 whose keys start with `prefix`, by key."""
    run_id, slash, _ = prefix.removeprefix(f"{call.world.name}/").partition("/")
    if slash and run_id.isdecimal():
        named_run = call.world.runs.get(int(run_id))
        runs = [named_run] if named_run else []
    else:
        runs = [run for run in list(call.world.runs.values()) if f"{call.world.name}/{run.id}".startswith(prefix)]
    return {key: item for run in runs for key, item in _run_objects(call, run).items() if key.startswith(prefix)}


def _run_objects(call: Call, run: Run) -> dict[str, Artifact]:
    """Return the artifacts of a run that have reached S3 by the call's time, by key."""
    copied_by = call.now - call.quirks.s3_copy_delay
    copied_attempts = {
        attempt for attempt in range(1, run.attempt + 1) if run.state_at(copied_by, attempt).status == "completed"
    }
    objects = {}
    for artifact in run.filled().artifacts:
        attempt = run.attempt_at(artifact.at)
        arrived = artifact.store is Store.S3 or (artifact.store is Store.BOTH and attempt in copied_attempts)
        if arrived and artifact.at <= call.now:
            objects[f"{call.world.name}/{run.id}/{attempt}/artifact/{artifact.s3_name}"] = artifact
    return objects


ROUTES = [
    Route("log_blob", r"/blobs/logs/(\d+)", get_log_blob),
    Route("artifact_blob", r"/blobs/artifacts/(\d+)", get_artifact_blob),
    Route("s3_log", r"/logs/log/(?:[^/]+/[^/]+/)?(\d+)", get_s3_log),
    Route("s3_list", r"/artifacts/?", list_s3_artifacts),
    Route("s3_artifact", r"/artifacts/(.+)", get_s3_artifact),
]
