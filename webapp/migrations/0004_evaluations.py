import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("webapp", "0003_pipelines"),
    ]

    operations = [
        migrations.AddField(
            model_name="checkpoint",
            name="best",
            field=models.BooleanField(
                default=False, help_text="No other that the same reward scored did better held out."
            ),
        ),
        migrations.AddField(
            model_name="checkpoint",
            name="pinned",
            field=models.BooleanField(default=False, help_text="It is kept, however many come after it."),
        ),
        migrations.AddField(
            model_name="run",
            name="notes",
            field=models.TextField(blank=True),
        ),
        migrations.CreateModel(
            name="Announcement",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("text", models.TextField(help_text="Plain text. It is escaped as it is sent.")),
                ("path", models.TextField(blank=True, help_text="Of the page that it is about.")),
                (
                    "state",
                    models.CharField(
                        choices=[("pending", "Waiting"), ("sent", "Sent"), ("failed", "Failed")],
                        default="pending",
                        max_length=20,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("due_at", models.DateTimeField(help_text="Nobody may try it before then.")),
                (
                    "tries",
                    models.PositiveIntegerField(
                        default=0, help_text="Also the fencing token of whoever is sending it."
                    ),
                ),
                (
                    "error",
                    models.TextField(blank=True, help_text="Of its last try. It never holds the webhook's address."),
                ),
            ],
            options={
                "ordering": ["-pk"],
                "indexes": [models.Index(fields=["state", "due_at"], name="webapp_anno_state_6cc03b_idx")],
            },
        ),
        migrations.CreateModel(
            name="BlindTest",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("first", models.CharField(db_index=True, help_text="The key of its answer set.", max_length=40)),
                ("second", models.CharField(max_length=40)),
                ("first_label", models.TextField()),
                ("second_label", models.TextField()),
                ("paired", models.PositiveIntegerField(help_text="How many examples both models answered.")),
                (
                    "identical",
                    models.PositiveIntegerField(help_text="Of those, how many they answered in the same words."),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "queue",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="blind_test", to="webapp.queue"
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="Chat",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("title", models.CharField(max_length=120)),
                (
                    "opening",
                    models.JSONField(default=list, help_text="The earlier messages of the example that it began from."),
                ),
                ("source_split", models.CharField(blank=True, max_length=20)),
                (
                    "source_place",
                    models.PositiveIntegerField(help_text="Of that example in its split, counted from 1.", null=True),
                ),
                (
                    "sequence",
                    models.PositiveIntegerField(default=0, help_text="Raised whenever its owner changes its turns."),
                ),
                ("used_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "reward_version",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="webapp.rewardversion",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="webapp.datasetversion",
                    ),
                ),
            ],
            options={
                "ordering": ["-used_at", "-pk"],
            },
        ),
        migrations.CreateModel(
            name="ChatTurn",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("asked", models.JSONField(help_text="An example whose prompt is this turn's one message.")),
                ("chosen", models.JSONField(help_text="The ChatSettings that it was answered with.")),
                ("scoring_error", models.TextField(blank=True)),
                (
                    "chat",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="turns", to="webapp.chat"
                    ),
                ),
                (
                    "scoring",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="webapp.errand"
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="ChatReply",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("side", models.PositiveSmallIntegerField()),
                ("key", models.TextField(help_text="Names its model, as webapp/candidates.py reads it.")),
                ("label", models.TextField()),
                ("text", models.TextField(blank=True)),
                (
                    "ending",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("ended", "Ended"),
                            ("cut_off", "Cut Off"),
                            ("stopped", "Stopped"),
                            ("failed", "Failed"),
                        ],
                        max_length=20,
                    ),
                ),
                ("error", models.TextField(blank=True)),
                ("token_count", models.PositiveIntegerField(null=True)),
                ("seconds", models.FloatField(null=True)),
                ("score", models.JSONField(help_text="A RewardResult, by the chat's reward.", null=True)),
                (
                    "errand",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="webapp.errand"
                    ),
                ),
                (
                    "turn",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="replies", to="webapp.chatturn"
                    ),
                ),
            ],
            options={
                "ordering": ["side"],
            },
        ),
        migrations.CreateModel(
            name="Evaluation",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="evaluation",
                        serialize=False,
                        to="webapp.run",
                    ),
                ),
                ("candidate", models.TextField(help_text="What answered, as it was called at the launch.")),
                ("source_step", models.PositiveIntegerField(null=True)),
                (
                    "summary",
                    models.JSONField(help_text="Worked out from its answers each time that it ends.", null=True),
                ),
                (
                    "overlap",
                    models.JSONField(help_text="With the model's training data. Stored with the summary.", null=True),
                ),
                (
                    "summarised_attempt",
                    models.PositiveIntegerField(help_text="The last whose answers they cover.", null=True),
                ),
                (
                    "source",
                    models.ForeignKey(
                        help_text="The run that trained it, if any.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="evaluations",
                        to="webapp.run",
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="Export",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("step", models.PositiveIntegerField()),
                ("form", models.CharField(choices=[("adapter", "Adapter"), ("merged", "Whole model")], max_length=20)),
                ("key", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("size_bytes", models.PositiveBigIntegerField(default=0)),
                (
                    "contents",
                    models.JSONField(help_text="An ExportContents: what it takes to load the files.", null=True),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "errand",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="webapp.errand"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="exports", to="webapp.run"
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="HubPush",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("repository", models.CharField(max_length=200)),
                (
                    "private",
                    models.BooleanField(help_text="As asked for, and once it is finished, as the repository is."),
                ),
                ("overwrite", models.BooleanField(help_text="Whether a repository's files may be replaced.")),
                ("url", models.URLField(blank=True, max_length=500)),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "errand",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="webapp.errand"
                    ),
                ),
                (
                    "export",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="pushes", to="webapp.export"
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="IdempotencyKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=255)),
                ("request_digest", models.CharField(max_length=64)),
                (
                    "run",
                    models.ForeignKey(
                        help_text="Set before it is committed.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="webapp.run",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RunTag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(db_index=True, max_length=40)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tags", to="webapp.run"
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Sweep",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("name", models.CharField(max_length=120)),
                ("archived", models.BooleanField(default=False)),
                ("axes", models.JSONField(help_text="Pairs of a setting's name and its values.")),
                ("seeds", models.JSONField()),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.AddField(
            model_name="run",
            name="sweep",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="runs", to="webapp.sweep"
            ),
        ),
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=80)),
                ("token_hash", models.CharField(max_length=64, unique=True)),
                ("ending", models.CharField(help_text="Its last characters, to know it by.", max_length=4)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField(null=True)),
                ("last_used_at", models.DateTimeField(null=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tokens", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
                "constraints": [models.UniqueConstraint(fields=("user", "name"), name="token_name_once_a_user")],
            },
        ),
        migrations.AddConstraint(
            model_name="chatturn",
            constraint=models.UniqueConstraint(fields=("chat", "number"), name="chat_turn_number"),
        ),
        migrations.AddConstraint(
            model_name="chatreply",
            constraint=models.UniqueConstraint(fields=("turn", "side"), name="chat_reply_side"),
        ),
        migrations.AddConstraint(
            model_name="export",
            constraint=models.UniqueConstraint(fields=("run", "step", "form"), name="one_export_a_step_and_form"),
        ),
        migrations.AddConstraint(
            model_name="idempotencykey",
            constraint=models.UniqueConstraint(fields=("user", "key"), name="idempotency_key_once_a_user"),
        ),
        migrations.AddConstraint(
            model_name="runtag",
            constraint=models.UniqueConstraint(fields=("run", "name"), name="tag_once_a_run"),
        ),
    ]
