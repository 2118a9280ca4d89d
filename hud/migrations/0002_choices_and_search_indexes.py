"""Gives fields their choices, which changes no table, and tunes PostgreSQL's tables for search."""

from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import hud.core.models.work
from hud.migrations._operations import AlterChoices
from hud.migrations._postgres import create_search_indexes, store_long_values_apart


def tune_postgres(apps: object, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Add the search indexes and storage settings. A database that already has them is left as it is."""
    if schema_editor.connection.vendor == 'postgresql':
        store_long_values_apart(schema_editor.connection)
        create_search_indexes(schema_editor.connection)


class Migration(migrations.Migration):

    # It changes no column and no row, so `hud restore` can load a backup from before it as it is.
    accepts_older_backups = True

    dependencies = [
        ('hud', '0001_initial'),
    ]

    choices = [
        migrations.AlterField(
            model_name='activity',
            name='action',
            field=models.TextField(choices=[('note', 'Note'), ('assign', 'Assign'), ('link', 'Link'), ('merge', 'Merge'), ('unmerge', 'Unmerge'), ('overrule', 'Overrule'), ('restore', 'Restore'), ('waive', 'Waive'), ('end_waiver', 'End Waiver')]),
        ),
        migrations.AlterField(
            model_name='alert',
            name='topic',
            field=models.TextField(choices=[('regression', 'Trunk regression'), ('host', 'Suspect host'), ('infra', 'Outage'), ('queue', 'Queue growth'), ('stalled', 'Syncing stalled')]),
        ),
        migrations.AlterField(
            model_name='botaction',
            name='kind',
            field=models.TextField(choices=[('rerun', 'Re-run'), ('open_issue', 'Open an issue'), ('update_issue', 'Update an issue'), ('close_issue', 'Close an issue')]),
        ),
        migrations.AlterField(
            model_name='botaction',
            name='state',
            field=models.TextField(choices=[('waiting', 'Waiting'), ('done', 'Done'), ('dropped', 'Dropped'), ('capped', 'Capped')], default='waiting'),
        ),
        migrations.AlterField(
            model_name='botsettings',
            name='mode',
            field=models.TextField(choices=[('off', 'Off'), ('preview', 'Preview'), ('on', 'On')], default='preview'),
        ),
        migrations.AlterField(
            model_name='change',
            name='kind',
            field=models.TextField(choices=[('job', 'Job'), ('verdict', 'Verdict'), ('rebuild', 'Rebuild'), ('trunk', 'Trunk'), ('problem', 'Problem'), ('everything', 'Everything')]),
        ),
        migrations.AlterField(
            model_name='message',
            name='kind',
            field=models.TextField(choices=[('report', 'Report'), ('test', 'Test'), ('on_request', 'On Request'), ('confirmation', 'Confirmation'), ('alert', 'Alert')]),
        ),
        migrations.AlterField(
            model_name='weeklyreport',
            name='purpose',
            field=models.TextField(choices=[('weekly', 'Weekly'), ('on_request', 'On Request'), ('preview', 'Preview')]),
        ),
        migrations.AlterField(
            model_name='work',
            name='kind',
            field=models.TextField(choices=hud.core.models.work.work_kind_choices),
        ),
    ]

    operations = [
        migrations.RunPython(tune_postgres, migrations.RunPython.noop),
        AlterChoices(state_operations=choices),
    ]
