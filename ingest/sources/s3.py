"""Public copies of logs and artifacts in S3, laid out as PyTorch's CI does. Reading them costs no GitHub request."""

from pathlib import Path
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from ingest.parsers.numbers import parse_small_int
from ingest.sources.errors import SourceError
from ingest.sources.http import Http, host_of, raise_for_storage, with_retries


class S3Copies:
    """Reads one repository's logs and artifacts from two public buckets."""

    def __init__(self, http: Http, full_name: str, logs_url: str, artifacts_url: str) -> None:
        self._http = http
        self._full_name = full_name
        self._logs_url = logs_url.rstrip("/")
        self._artifacts_url = artifacts_url.rstrip("/")

    def download_log(self, job_id: int, target: Path, max_bytes: int) -> None:
        """Save a job's log as `target`."""
        with_retries(lambda: self._http.download(f"{self._logs_url}/{job_id}", target, "the log", max_bytes))

    def download_artifact(self, key: str, target: Path, max_bytes: int) -> None:
        """Save the artifact with this S3 key as `target`."""
        url = f"{self._artifacts_url}/{quote(key)}"
        name = key.rpartition("/")[2]
        with_retries(lambda: self._http.download(url, target, name, max_bytes))

    def artifact_keys(self, run_id: int) -> list[str]:
        """List the S3 keys of a run's artifacts. Raise MissingError if the bucket may not be listed."""
        query = {"list-type": "2", "prefix": f"{self._full_name}/{run_id}/"}
        keys: list[str] = []
        while True:
            page = with_retries(lambda: self._list(query))
            keys += [key.text for key in page.iterfind("{*}Contents/{*}Key") if key.text and "/artifact/" in key.text]
            token = page.findtext("{*}NextContinuationToken")
            if page.findtext("{*}IsTruncated") != "true" or not token:
                return keys
            query["continuation-token"] = token

    def _list(self, query: dict[str, str]) -> ElementTree.Element:
        """Fetch one page of the bucket's listing, as XML."""
        response = self._http.get(f"{self._artifacts_url}/?{urlencode(query)}")
        raise_for_storage(response, "a list of artifacts")
        try:
            return ElementTree.fromstring(response.content)
        except (ElementTree.ParseError, LookupError, ValueError):  # the last two for its encoding
            raise SourceError(f"{host_of(self._artifacts_url)} did not answer with a list of files") from None


def attempt_from_key(key: str) -> int:
    """Return the attempt in a key like `OWNER/NAME/RUN/ATTEMPT/artifact/FILE`, or 1 if it has none."""
    return parse_small_int(key.partition("/artifact/")[0].rpartition("/")[2]) or 1
