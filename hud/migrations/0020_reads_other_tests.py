"""Records which verdicts rest on other tests' failures. Any that is stored already may."""

from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ("hud", "0019_skip_reasons"),
    ]

    operations = [
        migrations.AddField(
            model_name='failureverdict',
            name='reads_other_tests',
            field=models.BooleanField(default=True),
        ),
    ]
