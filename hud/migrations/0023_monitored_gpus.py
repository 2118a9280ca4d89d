"""Copies the number of GPUs in each usage log to its job, so that every count of GPU-hours can use it."""

from collections import defaultdict

from django.db import migrations, models
from django.db.migrations.state import StateApps
from django.utils import timezone

JOBS_PER_WRITE = 500


def count_monitored_gpus(apps: StateApps, schema_editor: object) -> None:
    """Fill `Job.monitored_gpus`."""
    by_count = defaultdict(list)
    for job_id, summary in apps.get_model('hud', 'UsageLog').objects.values_list('job_id', 'summary').iterator():
        if summary.get('gpus'):
            by_count[len(summary['gpus'])].append(job_id)
    jobs = apps.get_model('hud', 'Job').objects
    for count, ids in by_count.items():
        for first in range(0, len(ids), JOBS_PER_WRITE):
            jobs.filter(id__in=ids[first : first + JOBS_PER_WRITE]).update(monitored_gpus=count)


def refresh_rollups(apps: StateApps, schema_editor: object) -> None:
    """Queue the jobs whose GPU-hours have changed for triage, which refreshes their rollups and incidents."""
    jobs = apps.get_model('hud', 'Job').objects.filter(monitored_gpus__isnull=False).exclude(gpu_count__gt=0)
    changed = list(jobs.exclude(monitored_gpus=1, gpu__isnull=False).values_list('repository_id', 'id'))
    model = apps.get_model('hud', 'Change')
    rows = (model(repository_id=repository_id, kind='rebuild', key=str(job_id)) for repository_id, job_id in changed)
    model.objects.bulk_create(rows, batch_size=JOBS_PER_WRITE)
    now = timezone.now()
    fields = {'priority': 200, 'happened_at': now, 'due_at': now, 'needs_github': False, 'stamp': 0}
    for repository_id in {repository_id for repository_id, _ in changed}:
        work = apps.get_model('hud', 'Work').objects
        work.get_or_create(fields, repository_id=repository_id, kind='triage', key='changes')


class Migration(migrations.Migration):

    dependencies = [
        ("hud", "0022_waivers_of_errors"),
    ]

    operations = [
        migrations.AddField(
            model_name='job',
            name='monitored_gpus',
            field=models.IntegerField(null=True),
        ),
        migrations.RunPython(count_monitored_gpus, migrations.RunPython.noop),
        migrations.RunPython(refresh_rollups, migrations.RunPython.noop),
    ]
