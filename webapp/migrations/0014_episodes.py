from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("webapp", "0013_additions"),
    ]

    operations = [
        migrations.AddField(
            model_name="item",
            name="turn",
            field=models.PositiveIntegerField(
                help_text="Where it is one turn of an episode: which, from 1.", null=True
            ),
        ),
        migrations.AddField(
            model_name="rollout",
            name="origin",
            field=models.CharField(help_text="Empty unless a method added it.", max_length=20, null=True),
        ),
    ]
