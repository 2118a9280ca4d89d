"""Lets the tests of a file that start from the same history compute it once."""

import hashlib
import io
import itertools
import pickle
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import time_machine
from django.apps import apps
from django.conf import settings
from django.db import connection
from django.utils import timezone

from hud.simulator.entities import Workflow
from hud.simulator.objects import ObjectStore
from tests.support.clock import is_set_by_test


class _Fingerprinter(pickle.Pickler):
    def persistent_id(self, value):
        match value:
            case Path():
                # Each test has its own temporary folder.
                return value.name
            case ObjectStore():
                # Its trees are a cache, which reading a pull request fills.
                return list(value.commits)
            case Workflow():
                # This leaves out `on_dispatch`, which only acts by changing the world.
                return repr(value)
            case itertools.count():
                # Python 3.14 no longer pickles these.
                return repr(value)
        return None


def fingerprint(value):
    """Return a digest of all that the value holds, or None if that includes a local function."""
    pickled = io.BytesIO()
    try:
        _Fingerprinter(pickled).dump(value)
    except (pickle.PicklingError, AttributeError, TypeError):
        return None
    return hashlib.sha1(pickled.getvalue()).digest()


def stored_rows():
    """Return the product's rows as SQLite holds them, by table and columns."""
    rows = {}
    connection.ensure_connection()
    for model in apps.get_app_config("hud").get_models(include_auto_created=True):
        table = model._meta.db_table
        columns = tuple(f'"{column.column}"' for column in model._meta.concrete_fields)
        # The plus sign keeps the driver from converting the values.
        query = f"SELECT +{', +'.join(columns)} FROM {table} ORDER BY rowid"
        rows[table, columns] = connection.connection.execute(query).fetchall()
    return rows


def stored_files():
    root = Path(settings.MEDIA_ROOT)
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def product_settings():
    """Return the settings that a test may have changed, except for its own folder."""
    names = (name for name in dir(settings) if name.startswith(("HUD_", "GITHUB_", "REDIS_", "STORAGES", "SECRET_")))
    return {name: getattr(settings, name) for name in names if name != "HUD_DATA_DIR"}


@dataclass
class Snapshot:
    """The rows and files that are stored now, and the time."""

    rows: dict = field(default_factory=stored_rows)
    files: dict = field(default_factory=stored_files)
    taken_at: datetime = field(default_factory=lambda: timezone.now())

    def restore(self, stack):
        """Store them again. A running clock is set back until `stack` closes, so that nothing has aged."""
        for (table, columns), rows in self.rows.items():
            connection.connection.execute(f"DELETE FROM {table}")
            insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
            connection.connection.executemany(insert, rows)
        for name, content in self.files.items():
            path = Path(settings.MEDIA_ROOT, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        if not is_set_by_test():
            stack.enter_context(time_machine.travel(self.taken_at))


class Snapshots:
    """What each computation has stored, by all that it read."""

    def __init__(self):
        self._results = {}

    def run(self, compute, inputs, stack):
        """Call `compute` and return its result, or restore what it stored before with the same inputs.

        Besides `inputs`, it may read the database, the settings and the clock. One that changes its inputs is
        always called.
        """
        set_time = timezone.now() if is_set_by_test() else None
        before = fingerprint(inputs)
        key = before, fingerprint([stored_rows(), product_settings(), set_time])
        if key in self._results:
            snapshot, result = self._results[key]
            snapshot.restore(stack)
            return pickle.loads(result)
        result = compute()
        if all(key) and fingerprint(inputs) == before:
            self._results[key] = Snapshot(), pickle.dumps(result)
        return result
