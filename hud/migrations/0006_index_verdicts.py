"""Adds the columns and indexes by which a round of triage finds and compares verdicts."""

from datetime import timedelta

from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps

LONGEST_USUAL_PERIOD = timedelta(days=60)
"""A verdict reads at most 56 days, or 91 on a sparse trunk."""


def mark_sparse_readers(apps: StateApps, editor: BaseDatabaseSchemaEditor) -> None:
    verdicts = apps.get_model("hud", "FailureVerdict").objects.using(editor.connection.alias)
    verdicts.filter(reads_until__gt=models.F("reads_from") + LONGEST_USUAL_PERIOD).update(reads_sparse_trunk=True)


def partial_index(name: str, fields: list[str], **condition: bool) -> migrations.AddIndex:
    index = models.Index(fields=fields, condition=models.Q(**condition), name=name)
    return migrations.AddIndex("failureverdict", index)


class Migration(migrations.Migration):
    dependencies = [("hud", "0005_add_constraints")]

    operations = [
        migrations.AddField("failureverdict", "reads_sparse_trunk", models.BooleanField(default=False)),
        migrations.AddField("failureverdict", "checksum", models.BigIntegerField(null=True)),
        partial_index("error_readers", ["repository", "reads_until"], reads_other_tests=True),
        partial_index("sparse_readers", ["repository", "reads_until"], reads_sparse_trunk=True),
        partial_index("verdicts_after_pass", ["good_job"], good_job__isnull=False),
        # Last, since PostgreSQL cannot change a table whose updated rows await their foreign keys' checks.
        migrations.RunPython(mark_sparse_readers, migrations.RunPython.noop),
    ]
