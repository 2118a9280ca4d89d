"""Reads what a job ran on."""

from dataclasses import replace

from ingest.parsers.logs.markers import Marker
from ingest.parsers.logs.patterns import Pattern
from ingest.parsers.logs.places import Block
from ingest.records.failures import Environment

MAX_GPUS = 64
MAX_IMAGE_LENGTH = 400
REFERENCE = r"""["']?(?P<image>[a-z0-9][\w.:/-]+(?:@sha256:[0-9a-f]+)?)["']? *$"""
PULLED = Pattern(rf"(?:(?P<done>^Status: .* for)|docker pull(?: -\S+)*|(?P<named>(?:image|IMAGE):)) {REFERENCE}")
ROCM_VERSION = Pattern(
    r"(?:(?i:rocm[ _]version|/version)[:= ] *|^)(?P<version>\d{1,2}\.\d{1,3}(?:\.\w{1,20})?)(?:[-+ |]|$)"
)
DRIVER_VERSION = Pattern(r"version:? (?P<version>\d[\w.-]{0,40})")
GFX = Pattern(r"(?P<gfx>gfx[0-9a-f]{3,4})\b")
GPU_UUID = Pattern(r"(?P<uuid>GPU-[0-9a-f]{8,32})\b")
HOSTNAME = Pattern(r"'(?P<name>[\w.-]{1,100})'")
NODE = Pattern(r"""(?:NODE_NAME[=:]|\| Node:) *["']?(?P<name>[A-Za-z0-9][\w.-]{0,252})["']?(?: |$)""")
MERGE = Pattern(r"Merge [0-9a-f]{40} into (?P<base>[0-9a-f]{40})")


class EnvironmentReader:
    """Collects the environment. The first value seen holds, but of several images the job's own is preferred."""

    MARKERS = frozenset(
        {
            Marker.IMAGE,
            Marker.ROCM,
            Marker.DRIVER,
            Marker.GFX,
            Marker.GPU_UUID,
            Marker.HOSTNAME,
            Marker.NODE,
            Marker.MERGE,
        }
    )

    def __init__(self) -> None:
        self.environment = Environment()
        self._image_rank = (False, False)
        self._last_image_line = ""

    def read(self, marker: Marker, block: Block, start: int) -> None:
        """Take in a line that one of `MARKERS` matches."""
        line = block.line(start)
        known = self.environment
        if marker is Marker.IMAGE:
            self._read_image(line)
        elif marker is Marker.ROCM and not known.rocm:
            # `cat` of the version file prints the number on the next line.
            text = block.line(block.text.find(b"\n", start) + 1) if "cat /" in line else line
            self.environment = replace(known, rocm=_group(ROCM_VERSION, text, "version"))
        elif marker is Marker.DRIVER and not known.driver:
            self.environment = replace(known, driver=_group(DRIVER_VERSION, line, "version"))
        elif marker is Marker.GFX and not known.gfx:
            self.environment = replace(known, gfx=_group(GFX, line, "gfx"))
        elif marker is Marker.HOSTNAME and not known.hostname:
            self.environment = replace(known, hostname=_group(HOSTNAME, line, "name"))
        elif marker is Marker.NODE and not known.node:
            self.environment = replace(known, node=_group(NODE, line, "name"))
        elif marker is Marker.MERGE and not known.merged_onto:
            self.environment = replace(known, merged_onto=_group(MERGE, line, "base"))
        elif marker is Marker.GPU_UUID and len(known.gpu_uuids) < MAX_GPUS:
            uuid = _group(GPU_UUID, line, "uuid")
            if uuid and uuid not in known.gpu_uuids:
                self.environment = replace(known, gpu_uuids=(*known.gpu_uuids, uuid))

    def _read_image(self, line: str) -> None:
        # Each step of a job repeats the image among its variables.
        if line == self._last_image_line:
            return
        self._last_image_line = line
        pulled = PULLED.search(line)
        if (
            not pulled
            or len(pulled["image"]) > MAX_IMAGE_LENGTH
            or not any(character in pulled["image"] for character in "/:")
        ):
            return
        # A tag that ends in a hash was resolved for this job; helper images and workflow inputs have none.
        hashed = all(character in "0123456789abcdef" for character in pulled["image"][-12:])
        rank = (hashed, "named" not in pulled)
        if self.environment.image is None or rank > self._image_rank:
            self.environment = replace(self.environment, image=pulled["image"])
            self._image_rank = rank


def _group(pattern: Pattern, line: str, name: str) -> str | None:
    return (pattern.search(line) or {}).get(name)
