"""Everything that ingest has stored and concluded, without the ids that depend on the order of work."""

import hashlib
import json
from functools import partial

from django.apps import apps
from django.core.files.storage import default_storage

from hud.ci.models import JobLog, Pack
from hud.ci.queries.results import read_pack
from hud.core.services.storage import stored_names
from hud.triage.models import Incident

TABLES = """Run Job Lane Artifact JobLog Failure UsageLog Report ReportedError Test Commit TrunkCommit PullRequest
    PullHead Notice JobVerdict FailureVerdict Incident IncidentJob MachineFinding FileDay JobGpuTime DayGpuTime LaneRun
    PoolDay""".split()  # noqa: SIM905
NATURAL_KEYS = {
    "Lane": ("digest",),
    "Failure": ("job_id", "position"),
    "Incident": ("problem", "first_seen"),
    "Report": ("job_id",),
    "TestFile": ("path",),
    "Commit": ("sha",),
    "PullRequest": ("number",),
}
LEFT_OUT = {
    # The bot's comment moves the one. The other is trunk's tip when it was read, and trunk grows with each wave.
    "PullRequest": {"updated_at", "base_sha"},
    # Fetched only while a commit is one of several suspects, as it may be on part of the evidence.
    "Commit": {"files"},
    # Tests are numbered as they are first seen.
    "FileDay": {"ids_digest", "packed_ids"},
    # How many passing logs had been read before this one.
    "JobLog": {"baseline_size"},
}


def print_snapshot():
    tables = {name: _rows(apps.get_model("hud", name)) for name in TABLES}
    tables["Pack"] = [{"job": pack.report.job_id, "results": repr(read_pack(pack))} for pack in Pack.objects.all()]
    names = {*stored_names(), *JobLog.objects.exclude(stored_as="").values_list("stored_as", flat=True)}
    tables["files"] = [{name: hashlib.sha256(default_storage.open(name).read()).hexdigest()} for name in names]
    as_text = partial(json.dumps, default=_text, sort_keys=True)
    print(json.dumps({name: sorted(map(as_text, rows)) for name, rows in tables.items()}))


def _rows(model):
    # One that part of the evidence opened is kept as withdrawn, so that links to it still lead somewhere.
    rows = model.objects.filter(withdrawn=False) if model is Incident else model.objects.all()
    left_out = LEFT_OUT.get(model.__name__, ())
    fields = [field for field in model._meta.fields if not field.auto_created and field.name not in left_out]
    return [{field.name: _value(row, field) for field in fields} for row in rows]


def _value(row, field):
    value = getattr(row, field.name)
    if field.is_relation and value:
        return [getattr(value, name) for name in NATURAL_KEYS.get(type(value).__name__, ("pk",))]
    return value


def _text(value):
    return bytes(value).hex() if isinstance(value, bytes | memoryview) else str(value)
