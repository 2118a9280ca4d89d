"""Stores which of its jobs each incident failed."""

from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps
from django.db.models import Exists, OuterRef, Q


def mark_other_jobs(apps: StateApps, editor: BaseDatabaseSchemaEditor) -> None:
    """Mark the jobs that passed, and those in which a retry saved all of the incident's tests."""
    verdicts = apps.get_model("hud", "FailureVerdict").objects
    in_job = verdicts.filter(incident=OuterRef("incident"), failure__job=OuterRef("job"))
    was_saved = Exists(in_job) & ~Exists(in_job.filter(failure__recovered=False))
    members = apps.get_model("hud", "IncidentJob").objects.using(editor.connection.alias)
    members.filter(Q(job__failed=False) | was_saved).update(failed_job=False)


class Migration(migrations.Migration):
    dependencies = [("hud", "0006_index_verdicts")]

    operations = [
        migrations.AddField("incidentjob", "failed_job", models.BooleanField(default=True)),
        migrations.RunPython(mark_other_jobs, migrations.RunPython.noop),
    ]
