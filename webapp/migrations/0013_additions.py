import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

CASCADE, PROTECT = django.db.models.deletion.CASCADE, django.db.models.deletion.PROTECT


class Migration(migrations.Migration):
    dependencies = [
        ("webapp", "0012_stored_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="group",
            name="changes",
            field=models.JSONField(
                help_text="What the curriculum changed of its example's criteria and columns.", null=True
            ),
        ),
        migrations.CreateModel(
            name="Addition",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "key",
                    models.CharField(
                        help_text="Of its example and content. The engine knows it by this.", max_length=32
                    ),
                ),
                ("example_index", models.PositiveIntegerField()),
                ("version", models.PositiveIntegerField(help_text="From 1, for each example.")),
                ("step", models.PositiveIntegerField()),
                ("kind", models.CharField(max_length=20)),
                ("definition", models.JSONField(help_text="Its Content.")),
                ("held", models.BooleanField(help_text="It has no effect unless it is approved.")),
                (
                    "superseded",
                    models.BooleanField(default=False, help_text="Its step was done again, and did not make it again."),
                ),
                ("approved", models.BooleanField(help_text="Empty until someone decides.", null=True)),
                ("decided_at", models.DateTimeField(null=True)),
                (
                    "unsent",
                    models.BooleanField(default=False, help_text="The decision is not yet among the run's commands."),
                ),
                (
                    "from_step",
                    models.PositiveIntegerField(help_text="The first step that heeded the decision.", null=True),
                ),
                (
                    "decided_by",
                    models.ForeignKey(null=True, on_delete=PROTECT, related_name="+", to=settings.AUTH_USER_MODEL),
                ),
                ("run", models.ForeignKey(on_delete=CASCADE, related_name="additions", to="webapp.run")),
            ],
            options={
                "ordering": ["pk"],
                "indexes": [
                    models.Index(fields=["run", "example_index"], name="additions_of_an_example"),
                    models.Index(condition=models.Q(("unsent", True)), fields=["run"], name="unsent_decisions"),
                ],
                "constraints": [models.UniqueConstraint(fields=("run", "key"), name="addition_stored_once")],
            },
        ),
        migrations.CreateModel(
            name="Approver",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("run", models.ForeignKey(on_delete=CASCADE, related_name="approvers", to="webapp.run")),
                ("user", models.ForeignKey(on_delete=CASCADE, related_name="+", to=settings.AUTH_USER_MODEL)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("run", "user"), name="approver_named_once")],
            },
        ),
    ]
