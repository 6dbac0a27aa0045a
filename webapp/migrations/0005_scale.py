from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("webapp", "0004_evaluations"),
    ]

    operations = [
        migrations.AddField(
            model_name="rollout",
            name="weight_version",
            field=models.PositiveIntegerField(help_text="Steps that had trained the weights that wrote it.", null=True),
        ),
    ]
