"""Gives each lease an owner."""

from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('hud', '0004_pace_writes'),
    ]

    operations = [
        migrations.AddField(
            model_name='work',
            name='leased_by',
            field=models.BigIntegerField(null=True),
        ),
    ]
