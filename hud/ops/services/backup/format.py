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
"""These are made again when they are needed. Sessions would also let whoever holds a backup sign in."""


class BackupError(Exception):
    """The message names the cause and the remedy."""


@dataclass(frozen=True)
class Manifest:
    version: int
    made_at: str
    key_mark: str
    migrations: list[list[str]]
    columns: dict[str, list[str]]


@dataclass
class BackupTotals:
    rows: int = 0
    files: int = 0
    by_table: dict[str, int] = field(default_factory=dict)

    def add_rows(self, table: str, count: int) -> None:
        self.rows += count
        self.by_table[table] = self.by_table.get(table, 0) + count
