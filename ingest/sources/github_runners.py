"""Reads and changes the labels of self-hosted runners."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from ingest.parsers.github_values import as_id
from ingest.parsers.text import storable
from ingest.sources.errors import MissingError, SourceError
from ingest.sources.github import GitHub


@dataclass(frozen=True)
class Runner:
    """A self-hosted runner. GitHub's own labels, such as `self-hosted`, cannot be removed and are left out."""

    name: str
    labels_path: str
    custom_labels: list[str]


class GitHubRunners:
    """The runners that serve one repository: its own, and its organization's. Every write is safe to repeat.

    Each write is sent inside the context that `pace` returns.
    """

    def __init__(self, github: GitHub, pace: Callable[[bool], AbstractContextManager[object]]) -> None:
        self._github = github
        self._pace = pace

    def find(self, names: Sequence[str]) -> list[Runner]:
        """Return the runners that have these names. Raise SourceError if there is none, and a list was refused.

        A token may well see only the repository's runners, or only the organization's.
        """
        organization = self._github.root.split("/")[2]
        found: dict[str, Runner] = {}
        refusal = None
        for root in (self._github.root, f"/orgs/{organization}"):
            try:
                for name in names:
                    runner = found.get(name) or self._find_under(f"{root}/actions/runners", name)
                    if runner:
                        found[name] = runner
            except MissingError:
                continue
            except SourceError as error:
                if error.status != 403:
                    raise
                refusal = error
        if refusal and not found:
            raise refusal
        return list(found.values())

    def _find_under(self, path: str, name: str) -> Runner | None:
        def read(page: Any) -> Runner | None:
            for item in page["runners"]:
                if item["name"] == name:
                    labels = [storable(label["name"]) for label in item["labels"] if label.get("type") == "custom"]
                    return Runner(name, f"{path}/{as_id(item['id'])}/labels", labels)
            return None

        return self._github.one(read, path, {"name": name, "per_page": 100})

    def set_labels(self, runner: Runner, labels: Sequence[str]) -> None:
        """Replace the runner's custom labels."""
        with self._pace(False):
            self._github.transport.send("PUT", runner.labels_path, {"labels": list(labels)})
