"""Figures that sum the default window's jobs, which a worker caches with the lists.

A feature names its figures in `CACHED_FIGURES`, in its `tasks`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, TypeVar, get_type_hints

from pydantic import TypeAdapter

from hud.ci.queries.distinct import distinct_values
from hud.ci.queries.selections import Selection
from hud.triage.queries.cached_lists import cached_json

T = TypeVar("T")


def each_gpu_family(window: Selection) -> list[Selection]:
    """Return the window for all jobs, and for each GPU family."""
    return [replace(window, gpu=gpu) for gpu in ("", *distinct_values(window.repository, "gpu"))]


def all_jobs(window: Selection) -> list[Selection]:
    """Return only the window for all jobs."""
    return [window]


def all_and_trunk(window: Selection) -> list[Selection]:
    """Return the window for all jobs, and for those of the default branch."""
    return [window, replace(window, branch=window.repository.default_branch)]


@dataclass(frozen=True)
class CachedFigure(Generic[T]):
    """A function of a selection. Its return annotation says how its result is stored."""

    name: str
    compute: Callable[[Selection], T]
    selections: Callable[[Selection], list[Selection]] = each_gpu_family
    """Returns the parts of a window that are cached. They may differ in their GPU family, branch and pool."""

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(get_type_hints(self.compute)["return"])

    def _key(self, selection: Selection) -> str:
        return f"{self.name} {selection.gpu} {selection.branch} {selection.pool}"

    def encode(self, window: Selection) -> dict[str, bytes]:
        """Compute the figure for each part of the window, and return its JSON by the name to cache it under."""
        return {self._key(part): self._adapter.dump_json(self.compute(part)) for part in self.selections(window)}

    def cached(self, selection: Selection) -> T | None:
        """Return the cached figure, or None if there is none for this selection."""
        has_other_filters = replace(selection, gpu="", branch="", pool="").filters() or selection.owner
        text = None if has_other_filters or selection.pinned else cached_json(selection, self._key(selection))
        return None if text is None else self._adapter.validate_json(text)

    def get(self, selection: Selection) -> T:
        """Return the figure, from the cache if it can."""
        figure = self.cached(selection)
        return self.compute(selection) if figure is None else figure
