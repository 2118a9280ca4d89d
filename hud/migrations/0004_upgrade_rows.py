"""Brings the rows of version 0.1.0 up to date. PostgreSQL cannot change rows and tables in one migration."""

from collections import defaultdict

from django.db import migrations, models
from django.db.migrations.state import StateApps
from django.utils import timezone

JOBS_PER_WRITE = 500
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


def unconfirm(apps: StateApps, schema_editor: object) -> None:
    """Take back "Confirmed" in repositories without GitHub, whose commits were stored without their parents."""
    incidents = apps.get_model('hud', "Incident").objects.filter(repository__local=True, kind="regression")
    for incident in incidents.exclude(last_good_sha=""):
        if incident.suspects:
            _, _, impact = incident.reason.partition("; ")
            incident.reason = (
                f"It passed at {incident.last_good_sha[:7]} and failed at {incident.first_bad_sha[:7]}, "
                f"and commits that were never reported may lie between; {impact}"
            )
            incident.confirmed = False
            incident.suspects_incomplete = True
            incident.save(update_fields=["reason", "confirmed", "suspects_incomplete"])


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

    dependencies = [('hud', '0003_add_tables_and_fields')]

    operations = [
        migrations.RunPython(move_stale_runs, migrations.RunPython.noop),
        migrations.RunPython(delete_duplicates, migrations.RunPython.noop),
        migrations.RunPython(unconfirm, migrations.RunPython.noop),
        migrations.RunPython(count_monitored_gpus, migrations.RunPython.noop),
        migrations.RunPython(refresh_rollups, migrations.RunPython.noop),
    ]
