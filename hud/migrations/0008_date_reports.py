"""Gives each report the time of its job, by which a period's reports are found without reading its jobs."""

from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps
from django.db.models import OuterRef


def copy_times(apps: StateApps, editor: BaseDatabaseSchemaEditor) -> None:
    times = apps.get_model("hud", "Job").objects.filter(pk=OuterRef("job")).values("created_at")
    apps.get_model("hud", "Report").objects.using(editor.connection.alias).update(happened_at=times)


class Migration(migrations.Migration):
    dependencies = [("hud", "0007_mark_failed_jobs")]

    operations = [
        migrations.AddField("report", "happened_at", models.DateTimeField(null=True)),
        migrations.AddIndex("report", models.Index(fields=["happened_at"], name="report_times")),
        migrations.RunPython(copy_times, migrations.RunPython.noop),
    ]
