"""A backup is a zstandard-compressed tar file, whose members come in this order:

manifest.json             what made it, and each table's columns
secret-key                if it was asked for
tables/LABEL/N.jsonl      a few megabytes of rows, each a JSON array
files/NAME                the stored logs and other files
end.json                  how many rows and files came before
"""

from dataclasses import dataclass, field

VERSION = 1
MANIFEST = "manifest.json"
SECRET_KEY = "secret-key"
TABLES = "tables/"
FILES = "files/"
END = "end.json"
EXCLUDED_TABLES = ("sessions.session", "hud.attempts", "hud.heartbeat", "hud.cachedreply", "hud.installationtoken")
"""These are recreated when they are needed. Sessions would also let whoever holds a backup sign in."""


class BackupError(Exception):
    """A backup cannot be written or restored. The message names the cause and the remedy."""


@dataclass(frozen=True)
class Manifest:
    """The first member of a backup: its format version, the applied migrations, and each table's columns."""

    version: int
    made_at: str
    key_mark: str
    """The fingerprint of the secret key that its secrets are encrypted with."""
    migrations: list[list[str]]
    columns: dict[str, list[str]]


@dataclass
class BackupTotals:
    """The counts of rows and files, which a backup stores last and a restore checks."""

    rows: int = 0
    files: int = 0
    by_table: dict[str, int] = field(default_factory=dict)

    def add_rows(self, table: str, count: int) -> None:
        """Count more rows of one table."""
        self.rows += count
        self.by_table[table] = self.by_table.get(table, 0) + count
