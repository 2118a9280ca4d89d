"""The key that signs sessions and sign-in links, made on first use."""

import functools
import secrets
from pathlib import Path

from filelock import FileLock


@functools.cache
def load_or_create_key(data_dir: Path) -> str:
    """Return the secret key in the data folder, creating it if there is none."""
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = data_dir / "secret-key"
    with FileLock(data_dir / "secret-key.lock"):
        if not path.is_file() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(48))
        # An editor may have added a line end.
        return path.read_text().strip()
