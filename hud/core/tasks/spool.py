"""The embedded broker: kombu's folder of messages, made safe against a crash in mid-write."""

import time
import uuid
from pathlib import Path
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps

MAX_MESSAGES = 200
"""Each read lists the whole folder, and a message is only a notification."""


class Channel(filesystem.Channel):
    """A channel that writes each message atomically, and drops it if the folder is full."""

    def _put(self, queue: str, payload: Any, **options: Any) -> None:  # type: ignore[override]
        # kombu creates the file and then fills it, and an empty one kills the worker that reads it.
        folder = Path(self.data_folder_out)
        name = f"{time.time_ns()}_{uuid.uuid4()}"
        if sum(1 for _ in folder.iterdir()) < MAX_MESSAGES:
            draft = folder / f"{name}.draft"
            draft.write_text(dumps(payload))
            draft.rename(folder / f"{name}.{queue}.msg")


class Transport(filesystem.Transport):
    """kombu's filesystem transport, with that channel."""

    Channel = Channel


def spool_options(data_dir: Path) -> dict[str, Any]:
    """Return the transport's options for a spool in the data folder."""
    messages = str(data_dir / "spool" / "messages")
    return {
        "data_folder_in": messages,
        "data_folder_out": messages,
        "control_folder": str(data_dir / "spool" / "control"),
        "polling_interval": 0.2,
    }


def empty_spool(data_dir: Path) -> None:
    """Create the folder of messages, or delete those left in it.

    Nothing is lost, since the database knows what is left to do.
    """
    messages = Path(spool_options(data_dir)["data_folder_in"])
    messages.mkdir(parents=True, exist_ok=True)
    for file in messages.iterdir():
        file.unlink(missing_ok=True)
