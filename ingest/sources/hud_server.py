"""The client of a GPU HUD server, for the commands that run on a CI machine."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import orjson
from urllib3 import encode_multipart_formdata

from ingest.limits import size_text
from ingest.parsers.upload_files import NamedFile
from ingest.sources.errors import SourceError, TemporaryError, UnavailableError
from ingest.sources.http import Http, host_of, with_retries

TIMEOUT_SECONDS = (10, 300)
TOKEN = re.compile(r"[!-~]+")


def server_url(text: str) -> str:
    """Return a server's address as a URL without a final slash, or "" for none."""
    server = text.strip().rstrip("/")
    return server if "://" in server or not server else f"https://{server}"


class HudServer:
    """One repository's API on a server. A request returns the JSON response, or raises SourceError."""

    def __init__(self, url: str, repository: str, token: str) -> None:
        self.url = url
        self._prefix = f"{url}/api/v1/repos/{repository}"
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http = Http(TIMEOUT_SECONDS, "the server's address")

    def send_json(self, method: str, path: str, fields: Mapping[str, object] | None = None) -> dict[str, Any]:
        """Send one request, with any fields as JSON."""
        return self.send(method, path, None if fields is None else orjson.dumps(fields), "application/json")

    def send(self, method: str, path: str, body: bytes | None, content_type: str) -> dict[str, Any]:
        """Send one request with this body."""
        url = f"{self._prefix}/{path}"
        try:
            response = self._http.request(method, url, self._headers | {"Content-Type": content_type}, body)
        except UnavailableError as error:
            raise SourceError(str(error)) from None
        status = response.status_code
        if response.is_redirect:
            location = response.headers["Location"]
            raise SourceError(f"{self.url} redirects to {location}. Give the server's final address.")
        try:
            answer = dict(orjson.loads(response.content))
        except (ValueError, TypeError):
            answer = {"detail": "Check that it is the address of a GPU HUD server, and any proxy before it."}
        if status in (200, 201) and "detail" not in answer:
            return answer
        kind = TemporaryError if status >= 500 else SourceError
        raise kind(f"{host_of(url)} answered {status}. {answer.get('detail', '')}", status)


def send_upload(
    server: str, repository: str, token: str, facts: Mapping[str, str], files: Sequence[NamedFile]
) -> dict[str, Any]:
    """Send a job's fields and files to a server, and return its JSON response, or raise SourceError.

    Sending twice stores once, so a broken connection is simply retried.
    """
    api = HudServer(server, repository, token)
    # Asked first, since a server that refuses a large body may hang up before its answer can be read.
    limit = with_retries(lambda: api.send_json("GET", "uploads")).get("max_bytes", 0)
    size = sum(path.stat().st_size for _, path in files)
    if size > limit:
        raise SourceError(
            f"the files take {size_text(size)} compressed, above the server's limit of {size_text(limit)} (413). "
            "Send fewer at a time under one --run, or raise HUD_MAX_UPLOAD_BYTES on the server.",
            413,
        )
    parts = [*facts.items(), *(("files", (name, path.read_bytes())) for name, path in files)]
    body, content_type = encode_multipart_formdata(parts)  # type: ignore[arg-type]
    return with_retries(lambda: api.send("POST", "uploads", body, content_type))
