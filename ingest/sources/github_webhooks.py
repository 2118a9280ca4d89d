"""The envelope of a GitHub webhook: its signature, its two encodings, and what it is about."""

import hashlib
import hmac
from typing import Any
from urllib.parse import unquote_to_bytes

import orjson

from ingest.errors import UnreadableError
from ingest.parsers.github_replies import Json
from ingest.parsers.text import storable

FORM_FIELD = b"payload="
SUBJECTS = {
    "workflow_job": ("run", "workflow_job", "run_id"),
    "workflow_run": ("run", "workflow_run", "id"),
    "pull_request": ("issue", "pull_request", "number"),
    "issue_comment": ("issue", "issue", "number"),
    "issues": ("issue", "issue", "number"),
}
"""By event, the kind of thing that it is about, and the keys that lead to its number."""


def signature_of(body: bytes, secret: str) -> str:
    return "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()


def has_valid_signature(body: bytes, signature: str, secret: str) -> bool:
    return signature.isascii() and hmac.compare_digest(signature_of(body, secret), signature)


def extract_json(body: bytes) -> bytes:
    """The body tells its encoding, since JSON cannot begin as a form does."""
    if not body.startswith(FORM_FIELD):
        return body
    return unquote_to_bytes(body.removeprefix(FORM_FIELD).partition(b"&")[0].replace(b"+", b" "))


def read_payload(document: bytes) -> Json:
    try:
        payload = orjson.loads(document)
    except orjson.JSONDecodeError:
        payload = None
    if not isinstance(payload, dict):
        raise UnreadableError("the payload is not a JSON object")
    return payload


def repository_names(payload: Json) -> list[str]:
    """An installation's events name many repositories, and the others one."""
    lists = (payload.get(key) for key in ("repositories", "repositories_added", "repositories_removed"))
    items = [payload.get("repository"), *(item for items in lists if isinstance(items, list) for item in items)]
    return [storable(name) for item in items if isinstance(name := _field(item, "full_name"), str)]


def subject_of(event: str, payload: Json) -> str:
    if event in SUBJECTS:
        kind, part, key = SUBJECTS[event]
        number = _field(payload.get(part), key)
        if isinstance(number, int):
            return f"{kind} {number}"
    return event


def _field(item: Any, key: str) -> Any:
    return item.get(key) if isinstance(item, dict) else None
