from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ("hud", "0013_edited_notes"),
    ]

    operations = [
        migrations.AddField(
            model_name='incident',
            name='unfixed_branches',
            field=models.JSONField(default=list),
        ),
    ]
