"""Finds the images that a job built in its log, and takes their tags apart."""

import re
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import cache
from typing import IO

from ingest.limits import DEFAULT_LIMITS, Limits
from ingest.parsers.conventions import ImageConventions
from ingest.parsers.logs.blocks import BlockReader
from ingest.parsers.logs.patterns import BufferScanner
from ingest.parsers.text import storable
from ingest.records.images import ImageRecord, TagParts

MAX_IMAGES = 20
MAX_INGREDIENTS = 20
MAX_LINE_LENGTH = 1000
MAX_TAG_LENGTH = 200
NAME = r"[a-zA-Z0-9][\w.-]*(?::\d+(?=/))?(?:/[\w.-]+)*"
NAMED = re.compile(rf"(?P<name>{NAME}):(?P<tag>[^/]+)", re.ASCII)
REFERENCE = re.compile(rf"(?<![\w./:-])(?P<name>{NAME}):(?P<tag>\w[\w.-]{{0,127}})", re.ASCII)


def parse_tag(tag: str, rules: ImageConventions) -> TagParts:
    """Split an image's tag into its branch, commit and versions."""
    match = rules.tags.search(tag)
    groups = match.groupdict() if match else {}
    parts = TagParts(**{part.name: groups.get(part.name) for part in fields(TagParts)})
    # A tag cannot contain a slash, so it spells the branch `release/2.9` as `release-2.9`.
    folder, _, rest = (parts.branch or "").partition("-")
    return replace(parts, branch=f"{folder}/{rest}") if rest and folder in rules.branch_folders else parts


def is_reference(text: str) -> bool:
    """Return whether `docker pull` accepts the text, which also makes it safe in a shell."""
    return bool(REFERENCE.fullmatch(text))


def read_images(stream: IO[bytes], rules: ImageConventions, limits: Limits = DEFAULT_LIMITS) -> list[ImageRecord]:
    """Return the images that a job's log shows it building, in order.

    A build that failed has a tag too, if the log announced it.
    """
    images: dict[str, ImageRecord] = {}
    ingredients: dict[str, str] = {}
    for line in _candidate_lines(stream, limits):
        pushed = rules.pushed.search(line)
        match = pushed or rules.built.search(line)
        if match:
            _record_image(images, match["image"] or "", pushed=bool(pushed))
            continue
        match = rules.ingredients.search(line)
        if match and len(ingredients) < MAX_INGREDIENTS:
            ingredients[match.groupdict().get("name") or "ingredient"] = match["value"] or ""
        elif any(not image.name for image in images.values()):
            # A tag that was announced alone gets its repository from the script that uses it.
            for used in REFERENCE.finditer(line):
                if used["tag"] in images and not images[used["tag"]].name:
                    _record_image(images, used[0], pushed=False)
    return [replace(image, ingredients=ingredients) for image in images.values()]


def _record_image(images: dict[str, ImageRecord], text: str, *, pushed: bool) -> None:
    """Add the image that `text` names, as `name:tag` or a bare tag, or update the one with that tag."""
    # A script that was echoed still has its variables.
    if not text or "$" in text:
        return
    named = NAMED.fullmatch(text)
    name = named["name"] if named else ""
    tag = (named["tag"] if named else text)[:MAX_TAG_LENGTH]
    known = images.get(tag)
    if known:
        # The name that it was pushed under is the one to pull.
        if known.name and (known.pushed or not name):
            name = known.name
        images[tag] = ImageRecord(tag, name, pushed or known.pushed)
    elif len(images) < MAX_IMAGES:
        images[tag] = ImageRecord(tag, name, pushed)


def _candidate_lines(stream: IO[bytes], limits: Limits) -> Iterator[str]:
    """Yield the lines of a log that contain a word to do with images."""
    for block in BlockReader(stream, limits):
        for start, _ in _scanner().scan(block.text, block.start, block.end):
            yield storable(block.line(start)[:MAX_LINE_LENGTH])


@cache
def _scanner() -> BufferScanner:
    return BufferScanner(["(?i:image|docker|naming|tag|push|digest|wheel)"])
