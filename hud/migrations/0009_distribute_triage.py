"""Makes rollups unique, after deleting their duplicates, and keeps all their stale inputs in one table."""

import django.db.models.deletion
import django.db.models.functions.comparison
from django.db import migrations, models
from django.db.migrations.state import StateApps

from hud.migrations._operations import AlterChoices

UNIQUE_FIELDS = {
    'DayGpuTime': ('lane', 'day', 'pool', 'gpu', 'branch'),
    'IncidentJob': ('incident', 'job'),
    'MachineFinding': ('repository', 'week', 'is_pool', 'name'),
    'PoolDay': ('repository', 'day', 'pool'),
}


def move_stale_runs(apps: StateApps, schema_editor: object) -> None:
    """Move the runs that wait for their lanes' rollups. Their work item stays as it is."""
    stale_runs = apps.get_model('hud', 'StaleRun').objects.all()
    model = apps.get_model('hud', 'StaleInput')
    rows = (model(repository_id=run.repository_id, kind='lanes', key='runs', input_id=run.run_id) for run in stale_runs)
    model.objects.bulk_create(rows, batch_size=1000)
    stale_runs.delete()


def delete_duplicates(apps: StateApps, schema_editor: object) -> None:
    """Keep the newest row of each key. Two workers could each store one."""
    for name, fields in UNIQUE_FIELDS.items():
        rows = apps.get_model('hud', name).objects.all()
        keys = rows.values(*fields).annotate(newest=models.Max('id'), copies=models.Count('id'))
        for key in keys.filter(copies__gt=1):
            rows.filter(id__lt=key['newest'], **{field: key[field] for field in fields}).delete()


class Migration(migrations.Migration):

    dependencies = [
        ('hud', '0008_cancel_commands'),
    ]

    operations = [
        migrations.CreateModel(
            name='StaleInput',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.TextField()),
                ('key', models.TextField()),
                ('input_id', models.BigIntegerField()),
                ('repository', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='hud.repository')),
            ],
            options={'indexes': [models.Index(fields=['repository', 'kind', 'key'], name='stale_inputs')]},
        ),
        migrations.RunPython(move_stale_runs, migrations.RunPython.noop),
        migrations.RunPython(delete_duplicates, migrations.RunPython.noop),
        migrations.RemoveIndex(
            model_name='machinefinding',
            name='hud_machine_reposit_78ebc2_idx',
        ),
        migrations.RemoveIndex(
            model_name='poolday',
            name='hud_poolday_reposit_9d0a68_idx',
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
        AlterChoices(state_operations=[
            migrations.AlterField(
                model_name='change',
                name='kind',
                field=models.TextField(choices=[('job', 'Job'), ('verdict', 'Verdict'), ('rebuild', 'Rebuild'), ('trunk', 'Trunk'), ('problem', 'Problem'), ('everything', 'Everything'), ('blame', 'Blame'), ('job_verdict', 'Job Verdict'), ('resolution', 'Resolution'), ('left_over', 'Left Over')]),
            ),
        ]),
    ]
