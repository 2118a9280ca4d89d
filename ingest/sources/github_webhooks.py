"""The envelope of a GitHub webhook: its signature, its two encodings, and what it is about."""

import hashlib
import hmac
from typing import Any
from urllib.parse import unquote_to_bytes

import orjson

from ingest.errors import UnreadableError
from ingest.parsers.github_responses import Json
from ingest.parsers.text import storable

FORM_FIELD = b"payload="
SUBJECTS = {
    "workflow_job": ("run", "workflow_job", "run_id"),
    "workflow_run": ("run", "workflow_run", "id"),
    "pull_request": ("issue", "pull_request", "number"),
    "issue_comment": ("issue", "issue", "number"),
    "issues": ("issue", "issue", "number"),
}
"""By event, the kind of object that it is about, and the keys that lead to its number."""


def signature_of(body: bytes, secret: str) -> str:
    """Return the `X-Hub-Signature-256` value for a body."""
    return "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()


def has_valid_signature(body: bytes, signature: str, secret: str) -> bool:
    """Return whether the body was signed with this secret, comparing in constant time."""
    return signature.isascii() and hmac.compare_digest(signature_of(body, secret), signature)


def extract_json(body: bytes) -> bytes:
    """Return the JSON of a webhook, whether it was sent bare or as a form.

    The body shows its encoding, since JSON cannot begin as a form does.
    """
    if not body.startswith(FORM_FIELD):
        return body
    return unquote_to_bytes(body.removeprefix(FORM_FIELD).partition(b"&")[0].replace(b"+", b" "))


def read_payload(document: bytes) -> Json:
    """Parse a webhook's JSON, raising UnreadableError unless it is an object."""
    try:
        payload = orjson.loads(document)
    except orjson.JSONDecodeError:
        payload = None
    if not isinstance(payload, dict):
        raise UnreadableError("the payload is not a JSON object")
    return payload


def repository_names(payload: Json) -> list[str]:
    """Return the full names of the repositories in a webhook. An installation's events name many, the others one."""
    repositories = [payload.get("repository")]
    for key in ("repositories", "repositories_added", "repositories_removed"):
        listed = payload.get(key)
        if isinstance(listed, list):
            repositories += listed
    names = (_field(repository, "full_name") for repository in repositories)
    return [storable(name) for name in names if isinstance(name, str)]


def subject_of(event: str, payload: Json) -> str:
    """Return what a webhook is about, like `run 123` or `issue 45`, or else the name of its event."""
    if event in SUBJECTS:
        kind, part, key = SUBJECTS[event]
        number = _field(payload.get(part), key)
        if isinstance(number, int):
            return f"{kind} {number}"
    return event


def _field(item: Any, key: str) -> Any:
    return item.get(key) if isinstance(item, dict) else None
