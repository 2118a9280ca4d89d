"""The data folder, HUD_DATA_DIR."""

from django.conf import settings
from django.core.management import CommandError


def create_data_folder() -> None:
    """Create the data folder, or raise CommandError if it cannot be written to."""
    folder = settings.HUD_DATA_DIR
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "migrate.lock").touch()
    except OSError as error:
        raise CommandError(
            f"cannot write to {folder} ({error.strerror}). Set HUD_DATA_DIR to another folder."
        ) from error
