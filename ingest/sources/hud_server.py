"""Sends an upload to a GPU HUD server."""

from collections.abc import Mapping, Sequence
from typing import Any

import orjson
from urllib3 import encode_multipart_formdata

from ingest.limits import size_text
from ingest.parsers.upload_files import NamedFile
from ingest.sources.errors import SourceError, TemporaryError, UnavailableError
from ingest.sources.http import Http, host_of, with_retries

TIMEOUT_SECONDS = (10, 300)


def send_upload(
    server: str, repository: str, token: str, facts: Mapping[str, str], files: Sequence[NamedFile]
) -> dict[str, Any]:
    """Send a job's fields and files to a server, and return its JSON response, or raise SourceError.

    Sending twice stores once, so a broken connection is simply retried.
    """
    http = Http(TIMEOUT_SECONDS, "the server's address")
    url = f"{server}/api/v1/repos/{repository}/uploads"

    def request_json(method: str, body: bytes | None = None, content_type: str = "application/json") -> dict[str, Any]:
        try:
            response = http.request(
                method, url, {"Authorization": f"Bearer {token}", "Content-Type": content_type}, body
            )
        except UnavailableError as error:
            raise SourceError(str(error)) from None
        status = response.status_code
        if response.is_redirect:
            raise SourceError(f"{server} redirects to {response.headers['Location']}. Give the server's final address.")
        try:
            answer = dict(orjson.loads(response.content))
        except (ValueError, TypeError):
            answer = {"detail": "Check that it is the address of a GPU HUD server, and any proxy before it."}
        if status == 200 and "detail" not in answer:
            return answer
        kind = TemporaryError if status >= 500 else SourceError
        raise kind(f"{host_of(url)} answered {status}. {answer.get('detail', '')}", status)

    # Asked first, since a server that refuses a large body may hang up before its answer can be read.
    limit = with_retries(lambda: request_json("GET")).get("max_bytes", 0)
    size = sum(path.stat().st_size for _, path in files)
    if size > limit:
        raise SourceError(
            f"the files take {size_text(size)} compressed, above the server's limit of {size_text(limit)} (413). "
            "Send fewer at a time under one --run, or raise HUD_MAX_UPLOAD_BYTES on the server.",
            413,
        )
    parts = [*facts.items(), *(("files", (name, path.read_bytes())) for name, path in files)]
    body, content_type = encode_multipart_formdata(parts)  # type: ignore[arg-type]
    return with_retries(lambda: request_json("POST", body, content_type))
