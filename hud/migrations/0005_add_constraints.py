"""Makes rollups unique, and adds indexes."""

import django.db.models.functions.comparison
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from hud.migrations._operations import in_few_steps
from hud.migrations._postgres import create_shared_text_index

CONSTRAINTS = [
    migrations.RemoveIndex(
        model_name='machinefinding',
        name='hud_machine_reposit_78ebc2_idx',
    ),
    migrations.RemoveIndex(
        model_name='poolday',
        name='hud_poolday_reposit_9d0a68_idx',
    ),
    migrations.AddIndex(
        model_name='botcommand',
        index=models.Index(fields=['repository', 'pull'], name='hud_botcomm_reposit_f66e8e_idx'),
    ),
    migrations.AddIndex(
        model_name='job',
        index=models.Index(condition=models.Q(('completed_at__lt', models.F('started_at'))), fields=['repository', 'created_at'], name='backwards_jobs'),
    ),
    migrations.AddIndex(
        model_name='run',
        index=models.Index(condition=models.Q(('parameters__isnull', False)), fields=['workflow_key', 'is_variant', 'created_at'], name='parameterized_runs'),
    ),
    migrations.AddConstraint(
        model_name='daygputime',
        constraint=models.UniqueConstraint(models.F('lane'), models.F('day'), django.db.models.functions.comparison.Coalesce('pool', models.Value('\n'), output_field=models.TextField()), django.db.models.functions.comparison.Coalesce('gpu', models.Value('\n'), output_field=models.TextField()), models.F('branch'), name='one_day_gpu_time'),
    ),
    migrations.AddConstraint(
        model_name='incidentjob',
        constraint=models.UniqueConstraint(fields=('incident', 'job'), name='one_incident_job'),
    ),
    migrations.AddConstraint(
        model_name='machinefinding',
        constraint=models.UniqueConstraint(fields=('repository', 'week', 'is_pool', 'name'), name='one_machine_finding'),
    ),
    migrations.AddConstraint(
        model_name='poolday',
        constraint=models.UniqueConstraint(fields=('repository', 'day', 'pool'), name='one_pool_day'),
    ),
]


def index_for_search(apps: object, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Add the search index on PostgreSQL."""
    if schema_editor.connection.vendor == 'postgresql':
        create_shared_text_index(schema_editor.connection)


class Migration(migrations.Migration):

    dependencies = [('hud', '0004_upgrade_rows')]

    operations = [migrations.RunPython(index_for_search, migrations.RunPython.noop), *in_few_steps(CONSTRAINTS)]
