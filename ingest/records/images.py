"""The Docker images that a job built."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class TagParts:
    """What an image's tag says about it. Every part is None for a tag of no known form."""

    branch: str | None = None
    commit: str | None = None
    rocm: str | None = None
    os: str | None = None
    python: str | None = None
    family: str | None = None
    """As the tag spells it, such as `gfx950-dcgpu`."""


@dataclass(frozen=True)
class ImageRecord:
    """An image that a job built. `ingredients` are what the log says went into it, such as wheels, by name."""

    tag: str
    name: str = ""
    """The registry and repository, if the log gives them."""
    pushed: bool = False
    ingredients: Mapping[str, str] = field(default_factory=dict)
