"""Lets excerpts and tracebacks share their common lines. Stored ones stay whole in their rows."""

import django.db.models.deletion
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from hud.migrations._postgres import create_shared_text_index


def index_for_search(apps: object, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Add the search index on PostgreSQL."""
    if schema_editor.connection.vendor == 'postgresql':
        create_shared_text_index(schema_editor.connection)


class Migration(migrations.Migration):

    dependencies = [
        ('hud', '0009_distribute_triage'),
    ]

    operations = [
        migrations.CreateModel(
            name='SharedText',
            fields=[
                ('id', models.BigIntegerField(primary_key=True, serialize=False)),
                ('text', models.TextField()),
                ('repository', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='hud.repository')),
            ],
        ),
        migrations.AddField(
            model_name='failure',
            name='shared_text',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='hud.sharedtext'),
        ),
        migrations.AddField(
            model_name='reportederror',
            name='shared_text',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='hud.sharedtext'),
        ),
        migrations.RunPython(index_for_search, migrations.RunPython.noop),
    ]
