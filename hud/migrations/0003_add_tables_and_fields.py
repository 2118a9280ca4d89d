"""Adds the tables and fields that version 0.1.0 lacks."""

import django.db.models.deletion
from django.db import migrations, models

import hud.bisection.models
import hud.bot.models
from hud.migrations._operations import AlterChoices, CreateModels, in_few_steps

TABLES = [
    migrations.CreateModel(
        name='BacktestJob',
        fields=[
            ('job', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='backtest', serialize=False, to='hud.job')),
            ('failures', models.JSONField(default=list)),
            ('whole', models.JSONField(null=True)),
            ('made_at', models.DateTimeField()),
        ],
    ),
    migrations.CreateModel(
        name='Bisection',
        fields=[
            ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ('actor', models.TextField()),
            ('state', models.TextField(choices=[('running', 'Running'), ('by_hand', 'By Hand'), ('finished', 'Finished'), ('stopped', 'Stopped')])),
            ('reason', models.TextField(default='')),
            ('cause', models.TextField(default='')),
            ('culprit_sha', models.CharField(default='', max_length=64)),
            ('budget_gpu_hours', models.FloatField()),
            ('gpu_hours', models.FloatField(default=0)),
            ('steps', models.JSONField(default=list)),
            ('likeliest', models.JSONField(default=list)),
            ('started_at', models.DateTimeField()),
            ('ended_at', models.DateTimeField(null=True)),
            ('comment', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='hud.botaction')),
            ('incident', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='bisections', to='hud.incident')),
            ('job', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='hud.job')),
            ('repository', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='hud.repository')),
        ],
        options={
            'constraints': [models.UniqueConstraint(condition=models.Q(('ended_at', None)), fields=('incident',), name='one_active_bisection')],
        },
    ),
    migrations.CreateModel(
        name='BisectionSettings',
        fields=[
            ('repository', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='hud.repository')),
            ('mode', models.TextField(choices=[('off', 'Off: show the plan and the commands to run by hand'), ('on_request', 'On request: a button or the API starts it'), ('automatic', 'Automatic: also each new regression, while the bot is on')], default='off')),
            ('automatic_since', models.DateTimeField(null=True)),
            ('budget_gpu_hours', models.PositiveIntegerField(default=24)),
            ('runs_per_day', models.PositiveIntegerField(default=30)),
            ('tells_culprit', models.BooleanField(default=True)),
            ('inputs', models.JSONField(default=hud.bisection.models.default_inputs)),
        ],
    ),
    migrations.CreateModel(
        name='Dispatch',
        fields=[
            ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ('workflow_key', models.BigIntegerField()),
            ('sha', models.CharField(max_length=64)),
            ('branch', models.TextField()),
            ('tests', models.JSONField(default=list)),
            ('job_name', models.TextField()),
            ('inputs', models.JSONField(default=dict)),
            ('sends', models.IntegerField(default=0)),
            ('sent_at', models.DateTimeField(null=True)),
            ('accepted', models.BooleanField(default=False)),
            ('problem', models.TextField(default='')),
            ('action', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='dispatch', to='hud.botaction')),
            ('bisection', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='dispatches', to='hud.bisection')),
            ('repository', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='hud.repository')),
            ('run', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='hud.run')),
        ],
    ),
    migrations.CreateModel(
        name='Drain',
        fields=[
            ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ('host', models.TextField()),
            ('node', models.TextField(null=True)),
            ('gpu_uuids', models.JSONField(default=list)),
            ('pool', models.TextField(null=True)),
            ('gpu_count', models.IntegerField(null=True)),
            ('pool_share', models.FloatField(null=True)),
            ('reason', models.TextField(default='')),
            ('method', models.TextField(choices=[('labels', 'runner labels'), ('webhook', 'webhook'), ('manual', 'by hand')])),
            ('runner_labels', models.JSONField(default=dict)),
            ('requested_at', models.DateTimeField()),
            ('drained_at', models.DateTimeField(null=True)),
            ('drained_by', models.TextField(default='')),
            ('burn_in_at', models.DateTimeField(null=True)),
            ('burn_in_by', models.TextField(default='')),
            ('returned_at', models.DateTimeField(null=True)),
            ('returned_by', models.TextField(default='')),
            ('tests', models.JSONField(default=list)),
            ('passes_needed', models.PositiveIntegerField(default=0)),
            ('dispatch_problem', models.TextField(default='')),
            ('repository', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='hud.repository')),
        ],
        options={
            'ordering': ['-requested_at', '-id'],
            'constraints': [models.UniqueConstraint(condition=models.Q(('returned_at', None)), fields=('repository', 'host'), name='one_open_drain')],
        },
    ),
    migrations.CreateModel(
        name='DrainSettings',
        fields=[
            ('repository', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='hud.repository')),
            ('removes_labels', models.BooleanField(default=False)),
            ('dispatches_burn_in', models.BooleanField(default=False)),
            ('encrypted_webhook_url', models.TextField(default='')),
            ('drains_per_day', models.PositiveIntegerField(default=3)),
        ],
    ),
    migrations.CreateModel(
        name='DrCiVerdict',
        fields=[
            ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ('pull', models.IntegerField()),
            ('job_id', models.BigIntegerField()),
            ('verdict', models.TextField()),
            ('said_at', models.DateTimeField()),
            ('repository', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='hud.repository')),
        ],
        options={
            'constraints': [models.UniqueConstraint(fields=('repository', 'job_id', 'pull'), name='one_dr_ci_verdict')],
        },
    ),
    migrations.CreateModel(
        name='IncidentIssue',
        fields=[
            ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ('key', models.CharField(max_length=16)),
            ('number', models.IntegerField(null=True)),
            ('text_digest', models.CharField(default='', max_length=32)),
            ('findings_digest', models.CharField(default='', max_length=32)),
            ('written_at', models.DateTimeField()),
            ('closed_at', models.DateTimeField(null=True)),
            ('closed_on_passes', models.BooleanField(default=False)),
            ('incident', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='hud.incident')),
            ('repository', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='hud.repository')),
        ],
    ),
    migrations.CreateModel(
        name='LinkedIssue',
        fields=[
            ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ('name', models.TextField()),
            ('number', models.IntegerField()),
            ('closed_at', models.DateTimeField(null=True)),
            ('checked_at', models.DateTimeField(null=True)),
            ('repository', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='hud.repository')),
        ],
        options={
            'constraints': [models.UniqueConstraint(fields=('repository', 'name', 'number'), name='one_linked_issue')],
        },
    ),
    migrations.CreateModel(
        name='OwnedFile',
        fields=[
            ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ('file', models.TextField()),
            ('has_failed', models.BooleanField(default=False)),
            ('path', models.TextField(null=True)),
            ('blob', models.CharField(default='', max_length=64)),
            ('code_owners', models.JSONField(default=list)),
            ('labels', models.JSONField(null=True)),
            ('read_blob', models.CharField(default='', max_length=64)),
            ('read_at', models.DateTimeField(null=True)),
            ('repository', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='hud.repository')),
        ],
        options={
            'constraints': [models.UniqueConstraint(fields=('repository', 'file'), name='one_owned_file')],
        },
    ),
    migrations.CreateModel(
        name='OwnerSource',
        fields=[
            ('repository', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='hud.repository')),
            ('codeowners', models.TextField(default='')),
            ('codeowners_blob', models.CharField(default='', max_length=64)),
            ('listed_at', models.DateTimeField(null=True)),
            ('next_read_at', models.DateTimeField(null=True)),
        ],
    ),
    migrations.CreateModel(
        name='ParityComparison',
        fields=[
            ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ('gpu', models.TextField()),
            ('baseline', models.TextField()),
            ('day', models.DateField()),
            ('sha', models.CharField(max_length=64)),
            ('digest', models.CharField(max_length=32)),
            ('config_counts', models.JSONField()),
            ('not_compared', models.JSONField(default=dict)),
            ('left_out', models.IntegerField(default=0)),
            ('has_reasons', models.BooleanField()),
            ('earlier_day', models.DateField(null=True)),
            ('agree_change', models.FloatField(null=True)),
            ('gained', models.IntegerField(default=0)),
            ('lost', models.IntegerField(default=0)),
            ('details', models.JSONField(null=True)),
            ('repository', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='hud.repository')),
        ],
        options={
            'constraints': [models.UniqueConstraint(fields=('repository', 'baseline', 'gpu', 'day'), name='one_parity_day')],
        },
    ),
    migrations.CreateModel(
        name='SharedText',
        fields=[
            ('id', models.BigIntegerField(primary_key=True, serialize=False)),
            ('text', models.TextField()),
            ('repository', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='hud.repository')),
        ],
    ),
    migrations.CreateModel(
        name='SkipReason',
        fields=[
            ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ('digest', models.CharField(max_length=32)),
            ('text', models.TextField()),
            ('last_seen', models.DateField()),
            ('last_run_id', models.BigIntegerField()),
            ('repository', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='hud.repository')),
        ],
        options={
            'constraints': [models.UniqueConstraint(fields=('repository', 'digest'), name='one_skip_reason')],
        },
    ),
    migrations.CreateModel(
        name='StaleInput',
        fields=[
            ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ('kind', models.TextField()),
            ('key', models.TextField()),
            ('input_id', models.BigIntegerField()),
            ('repository', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='hud.repository')),
        ],
        options={
            'indexes': [models.Index(fields=['repository', 'kind', 'key'], name='stale_inputs')],
        },
    ),
    migrations.CreateModel(
        name='UntrustedComment',
        fields=[
            ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ('comment_id', models.BigIntegerField()),
            ('pull', models.IntegerField()),
            ('author', models.TextField()),
            ('ignored', models.BooleanField(default=False)),
            ('repository', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='hud.repository')),
        ],
        options={
            'constraints': [models.UniqueConstraint(fields=('repository', 'comment_id'), name='one_untrusted_comment')],
        },
    ),
    migrations.CreateModel(
        name='WorkflowTrigger',
        fields=[
            ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ('workflow_key', models.BigIntegerField()),
            ('sha', models.CharField(max_length=64)),
            ('trigger', models.JSONField()),
            ('repository', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='hud.repository')),
        ],
        options={
            'constraints': [models.UniqueConstraint(fields=('repository', 'workflow_key', 'sha'), name='one_trigger')],
        },
    ),
]

FIELDS = [
    migrations.AddField(
        model_name='activity',
        name='edited_at',
        field=models.DateTimeField(null=True),
    ),
    migrations.AddField(
        model_name='activity',
        name='edited_by',
        field=models.TextField(default=''),
    ),
    migrations.AddField(
        model_name='alertchannel',
        name='test_owner',
        field=models.TextField(default=''),
    ),
    migrations.AddField(
        model_name='botaction',
        name='host',
        field=models.TextField(default=''),
    ),
    migrations.AddField(
        model_name='botaction',
        name='incident',
        field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='hud.incident'),
    ),
    migrations.AddField(
        model_name='botcommand',
        name='account',
        field=models.TextField(default=''),
    ),
    migrations.AddField(
        model_name='botcommand',
        name='arguments',
        field=models.TextField(default=''),
    ),
    migrations.AddField(
        model_name='botcommand',
        name='cancelled',
        field=models.BooleanField(default=False),
    ),
    migrations.AddField(
        model_name='botcommand',
        name='progress',
        field=models.JSONField(default=dict),
    ),
    migrations.AddField(
        model_name='botcommand',
        name='refused',
        field=models.BooleanField(default=False),
    ),
    migrations.AddField(
        model_name='botcommand',
        name='waits_for',
        field=models.TextField(default=''),
    ),
    migrations.AddField(
        model_name='botsettings',
        name='commands',
        field=models.JSONField(default=list),
    ),
    migrations.AddField(
        model_name='botsettings',
        name='incident_issues',
        field=models.TextField(choices=[('off', 'Off'), ('on_request', 'On request'), ('automatic', 'Automatic, while the bot is on')], default='off'),
    ),
    migrations.AddField(
        model_name='botsettings',
        name='incident_issues_per_day',
        field=models.PositiveIntegerField(default=10),
    ),
    migrations.AddField(
        model_name='botsettings',
        name='merge_method',
        field=models.TextField(default='squash'),
    ),
    migrations.AddField(
        model_name='botsettings',
        name='other_bot_commands',
        field=models.JSONField(null=True),
    ),
    migrations.AddField(
        model_name='branchsummary',
        name='excused_lanes',
        field=models.IntegerField(default=0),
    ),
    migrations.AddField(
        model_name='budget',
        name='creation_times',
        field=models.JSONField(default=list),
    ),
    migrations.AddField(
        model_name='budget',
        name='write_locked_until',
        field=models.DateTimeField(null=True),
    ),
    migrations.AddField(
        model_name='budget',
        name='writes_paused_until',
        field=models.DateTimeField(null=True),
    ),
    migrations.AddField(
        model_name='budget',
        name='written_at',
        field=models.DateTimeField(null=True),
    ),
    migrations.AddField(
        model_name='failure',
        name='shared_text',
        field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='hud.sharedtext'),
    ),
    migrations.AddField(
        model_name='failureverdict',
        name='reads_other_tests',
        field=models.BooleanField(default=True),
    ),
    migrations.AddField(
        model_name='incident',
        name='bisected_cause',
        field=models.TextField(default=''),
    ),
    migrations.AddField(
        model_name='incident',
        name='bisected_sha',
        field=models.CharField(default='', max_length=64),
    ),
    migrations.AddField(
        model_name='incident',
        name='drain_state',
        field=models.TextField(default=''),
    ),
    migrations.AddField(
        model_name='incident',
        name='merged_via',
        field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='hud.incident'),
    ),
    migrations.AddField(
        model_name='incident',
        name='suspects_incomplete',
        field=models.BooleanField(default=False),
    ),
    migrations.AddField(
        model_name='incident',
        name='unfixed_branches',
        field=models.JSONField(default=list),
    ),
    migrations.AddField(
        model_name='jenkinsbuild',
        name='failed_tries',
        field=models.IntegerField(default=0),
    ),
    migrations.AddField(
        model_name='job',
        name='monitored_gpus',
        field=models.IntegerField(null=True),
    ),
    migrations.AddField(
        model_name='job',
        name='node',
        field=models.TextField(null=True),
    ),
    migrations.AddField(
        model_name='pack',
        name='packed_reasons',
        field=models.BinaryField(null=True),
    ),
    migrations.AddField(
        model_name='pullthread',
        name='group_check',
        field=models.JSONField(default=dict),
    ),
    migrations.AddField(
        model_name='pullthread',
        name='group_seen_at',
        field=models.DateTimeField(null=True),
    ),
    migrations.AddField(
        model_name='pullthread',
        name='group_sha',
        field=models.CharField(default='', max_length=64),
    ),
    migrations.AddField(
        model_name='report',
        name='damaged',
        field=models.BooleanField(default=False),
    ),
    migrations.AddField(
        model_name='report',
        name='has_skip_reasons',
        field=models.BooleanField(default=False),
    ),
    migrations.AddField(
        model_name='reportederror',
        name='shared_text',
        field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='hud.sharedtext'),
    ),
    migrations.AddField(
        model_name='repository',
        name='baseline_jobs',
        field=models.JSONField(blank=True, default=list),
    ),
    migrations.AddField(
        model_name='repository',
        name='former_branches',
        field=models.JSONField(default=dict),
    ),
    migrations.AddField(
        model_name='repository',
        name='hidden',
        field=models.BooleanField(default=False),
    ),
    migrations.AddField(
        model_name='repository',
        name='missing_since',
        field=models.DateTimeField(null=True),
    ),
    migrations.AddField(
        model_name='repository',
        name='workflow_files',
        field=models.JSONField(default=dict),
    ),
    migrations.AddField(
        model_name='run',
        name='deleted',
        field=models.BooleanField(default=False),
    ),
    migrations.AddField(
        model_name='run',
        name='is_baseline',
        field=models.BooleanField(default=False),
    ),
    migrations.AddField(
        model_name='run',
        name='is_variant',
        field=models.BooleanField(default=False),
    ),
    migrations.AddField(
        model_name='run',
        name='parameters',
        field=models.TextField(null=True),
    ),
    migrations.AddField(
        model_name='subscription',
        name='test_owner',
        field=models.TextField(default=''),
    ),
    migrations.AddField(
        model_name='waiver',
        name='end_reason',
        field=models.TextField(default=''),
    ),
    migrations.AddField(
        model_name='waiver',
        name='signatures',
        field=models.JSONField(default=list),
    ),
    migrations.AddField(
        model_name='waiver',
        name='warned',
        field=models.BooleanField(default=False),
    ),
    migrations.AddField(
        model_name='weeklyreport',
        name='test_owner',
        field=models.TextField(default=''),
    ),
    migrations.AddField(
        model_name='work',
        name='leased_by',
        field=models.BigIntegerField(null=True),
    ),
]

CHOICES = [
    migrations.AlterField(
        model_name='activity',
        name='action',
        field=models.TextField(choices=[('note', 'Note'), ('delete_note', 'Delete Note'), ('assign', 'Assign'), ('link', 'Link'), ('merge', 'Merge'), ('unmerge', 'Unmerge'), ('overrule', 'Overrule'), ('restore', 'Restore'), ('waive', 'Waive'), ('end_waiver', 'End Waiver'), ('host', 'Host')]),
    ),
    migrations.AlterField(
        model_name='alert',
        name='topic',
        field=models.TextField(choices=[('regression', 'Trunk regression'), ('host', 'Suspect host'), ('infra', 'Outage'), ('queue', 'Queue growth'), ('stalled', 'Syncing stalled'), ('waiver', 'Expiring waiver')]),
    ),
    migrations.AlterField(
        model_name='apitoken',
        name='scope',
        field=models.TextField(choices=[('upload', 'Upload results'), ('read', 'Read the API'), ('triage', 'Read the API and triage')]),
    ),
    migrations.AlterField(
        model_name='botaction',
        name='kind',
        field=models.TextField(choices=hud.bot.models.action_kind_choices),
    ),
    migrations.AlterField(
        model_name='change',
        name='kind',
        field=models.TextField(choices=[('job', 'Job'), ('verdict', 'Verdict'), ('rebuild', 'Rebuild'), ('trunk', 'Trunk'), ('problem', 'Problem'), ('everything', 'Everything'), ('blame', 'Blame'), ('job_verdict', 'Job Verdict'), ('resolution', 'Resolution'), ('left_over', 'Left Over')]),
    ),
    migrations.AlterField(
        model_name='message',
        name='kind',
        field=models.TextField(choices=[('report', 'Report'), ('test', 'Test'), ('on_request', 'On Request'), ('confirmation', 'Confirmation'), ('alert', 'Alert'), ('waiver', 'Waiver')]),
    ),
]


class Migration(migrations.Migration):

    dependencies = [('hud', '0002_choices_and_search_indexes')]

    operations = [AlterChoices(state_operations=CHOICES), CreateModels(TABLES), *in_few_steps(FIELDS)]
