import django.db.models.deletion
from django.db import migrations, models

import webapp.models.copied
import webapp.models.queues


class Migration(migrations.Migration):
    dependencies = [
        ("webapp", "0004_evaluations"),
    ]

    operations = [
        migrations.CreateModel(
            name="ChartSummary",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("width", models.PositiveIntegerField()),
                ("last_step", models.PositiveIntegerField()),
                ("spreads", models.JSONField(help_text="A Spread for each metric and held-out score.")),
            ],
        ),
        migrations.CreateModel(
            name="Follower",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField(help_text="From 1. The attempt's own worker has node 0.")),
                ("worker", models.CharField(max_length=255)),
                ("address", models.CharField(help_text="Of node 0.", max_length=255)),
                ("port", models.PositiveIntegerField()),
                ("lease_expires_at", models.DateTimeField()),
                ("started", models.BooleanField(default=False)),
                (
                    "leaving",
                    models.BooleanField(
                        default=False, help_text="Its worker is shutting down, and asks for a checkpoint."
                    ),
                ),
                ("ended", models.BooleanField(default=False)),
                ("fault", models.TextField(blank=True)),
                ("out_of_memory", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="GapAlert",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("step", models.PositiveIntegerField()),
                ("gap", models.FloatField()),
                ("grown_from", models.FloatField(help_text="Null if it was large from the start.", null=True)),
                ("lags", models.BooleanField(help_text="Whether the run samples a step behind its training.")),
                ("recovered_step", models.PositiveIntegerField(null=True)),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Standing",
            fields=[
                (
                    "item",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="standing",
                        serialize=False,
                        to="webapp.item",
                    ),
                ),
                (
                    "stream",
                    models.CharField(
                        choices=[
                            ("audit", "Random audit"),
                            ("targeted", "Targeted"),
                            ("manual", "Chosen by a researcher"),
                            ("imported", "Imported"),
                        ],
                        max_length=20,
                    ),
                ),
                ("step", models.PositiveIntegerField(null=True)),
                (
                    "lot",
                    models.PositiveIntegerField(
                        default=webapp.models.queues.random_seed, help_text="Its place in a random order."
                    ),
                ),
                (
                    "labels",
                    models.PositiveIntegerField(
                        default=0, help_text="Those that count towards overlap. None of a gold item."
                    ),
                ),
                (
                    "seen_by",
                    models.TextField(blank=True, help_text="A `mark` for each expert who has answered or skipped it."),
                ),
                ("unfinished", models.BooleanField(help_text="Short of the overlap, not adjudicated and not gold.")),
                ("begun", models.BooleanField(help_text="Unfinished, but labelled or seen by someone.")),
            ],
        ),
        migrations.CreateModel(
            name="Stock",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "stream",
                    models.CharField(
                        choices=[
                            ("audit", "Random audit"),
                            ("targeted", "Targeted"),
                            ("manual", "Chosen by a researcher"),
                            ("imported", "Imported"),
                        ],
                        max_length=20,
                    ),
                ),
                ("items", models.IntegerField(default=0)),
                ("unfinished", models.IntegerField(default=0)),
                ("labels", models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("name", models.CharField(max_length=255, primary_key=True, serialize=False)),
                ("host", models.CharField(max_length=255)),
                (
                    "address",
                    models.CharField(
                        blank=True, help_text="By which other hosts reach it, if they can.", max_length=255
                    ),
                ),
                (
                    "reported",
                    models.JSONField(
                        default=list, help_text="A DeviceReport for each device, the most preferred first."
                    ),
                ),
                (
                    "leaving",
                    models.BooleanField(default=False, help_text="It is shutting down, and takes nothing new."),
                ),
                ("heard_at", models.DateTimeField()),
                ("silent_from", models.DateTimeField()),
            ],
        ),
        migrations.AddField(
            model_name="assignment",
            name="queue",
            field=models.ForeignKey(
                db_index=False,
                help_text="Its item's, for the indexes.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="webapp.queue",
            ),
        ),
        migrations.AddField(
            model_name="rollout",
            name="group_run_id",
            field=webapp.models.copied.CopiedInteger(null=True),
        ),
        migrations.AddField(
            model_name="rollout",
            name="group_split",
            field=webapp.models.copied.CopiedText(null=True),
        ),
        migrations.AddField(
            model_name="rollout",
            name="group_step",
            field=webapp.models.copied.CopiedInteger(null=True),
        ),
        migrations.AddField(
            model_name="rollout",
            name="group_tied",
            field=webapp.models.copied.CopiedBoolean(null=True),
        ),
        migrations.AddField(
            model_name="rollout",
            name="weight_version",
            field=models.PositiveIntegerField(help_text="Steps that had trained the weights that wrote it.", null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="priority",
            field=models.SmallIntegerField(default=0, help_text="Higher is nearer the head of the queue."),
        ),
        migrations.AddIndex(
            model_name="assignment",
            index=models.Index(
                fields=["queue", "expert", "state", "answered_at", "is_repeat"], name="experts_assignments"
            ),
        ),
        migrations.AddIndex(
            model_name="assignment",
            index=models.Index(condition=models.Q(("state", "leased")), fields=["queue"], name="leased_assignments"),
        ),
        migrations.AddIndex(
            model_name="group",
            index=models.Index(
                condition=models.Q(("superseded", True)), fields=["run", "id"], name="superseded_groups"
            ),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(condition=models.Q(("gold__isnull", False)), fields=["queue"], name="gold_items"),
        ),
        migrations.AddIndex(
            model_name="rollout",
            index=models.Index(
                fields=[
                    "group_run_id",
                    "-group_step",
                    "-group",
                    "position",
                    "reward",
                    "advantage",
                    "truncated",
                    "group_tied",
                    "group_split",
                    "token_count",
                    "id",
                ],
                name="newest_rollouts",
            ),
        ),
        migrations.AddIndex(
            model_name="rollout",
            index=models.Index(
                fields=[
                    "group_run_id",
                    "-reward",
                    "-group_step",
                    "-group",
                    "position",
                    "advantage",
                    "truncated",
                    "group_tied",
                    "group_split",
                    "token_count",
                    "id",
                ],
                name="best_rollouts",
            ),
        ),
        migrations.AddIndex(
            model_name="rollout",
            index=models.Index(
                fields=[
                    "group_run_id",
                    "reward",
                    "-group_step",
                    "-group",
                    "position",
                    "advantage",
                    "truncated",
                    "group_tied",
                    "group_split",
                    "token_count",
                    "id",
                ],
                name="worst_rollouts",
            ),
        ),
        migrations.AddIndex(
            model_name="rollout",
            index=models.Index(
                fields=[
                    "group_run_id",
                    "-token_count",
                    "-group_step",
                    "-group",
                    "position",
                    "reward",
                    "advantage",
                    "truncated",
                    "group_tied",
                    "group_split",
                    "id",
                ],
                name="longest_rollouts",
            ),
        ),
        migrations.AddIndex(
            model_name="rollout",
            index=models.Index(
                condition=models.Q(("truncated", True)),
                fields=[
                    "group_run_id",
                    "-group_step",
                    "-group",
                    "position",
                    "reward",
                    "advantage",
                    "truncated",
                    "group_tied",
                    "group_split",
                    "token_count",
                    "id",
                ],
                name="truncated_rollouts",
            ),
        ),
        migrations.AddIndex(
            model_name="rollout",
            index=models.Index(
                condition=models.Q(("reward", None)),
                fields=[
                    "group_run_id",
                    "-group_step",
                    "-group",
                    "position",
                    "reward",
                    "advantage",
                    "truncated",
                    "group_tied",
                    "group_split",
                    "token_count",
                    "id",
                ],
                name="unscored_rollouts",
            ),
        ),
        migrations.AddIndex(
            model_name="rollout",
            index=models.Index(
                condition=models.Q(("group_split", "held_out")),
                fields=[
                    "group_run_id",
                    "-group_step",
                    "-group",
                    "position",
                    "reward",
                    "advantage",
                    "truncated",
                    "group_tied",
                    "group_split",
                    "token_count",
                    "id",
                ],
                name="held_out_rollouts",
            ),
        ),
        migrations.AddField(
            model_name="chartsummary",
            name="run",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="chart_summaries",
                to="webapp.run",
            ),
        ),
        migrations.AddField(
            model_name="follower",
            name="attempt",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="followers", to="webapp.attempt"
            ),
        ),
        migrations.AddField(
            model_name="devicelease",
            name="follower",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="devices", to="webapp.follower"
            ),
        ),
        migrations.AddField(
            model_name="gapalert",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="gap_alerts", to="webapp.run"
            ),
        ),
        migrations.AddField(
            model_name="standing",
            name="queue",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="standings", to="webapp.queue"
            ),
        ),
        migrations.AddField(
            model_name="stock",
            name="queue",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="stocks", to="webapp.queue"
            ),
        ),
        migrations.AddField(
            model_name="worker",
            name="only_run",
            field=models.ForeignKey(
                help_text="For `gradeloop train`.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="webapp.run",
            ),
        ),
        migrations.AddConstraint(
            model_name="chartsummary",
            constraint=models.UniqueConstraint(fields=("run", "width", "last_step"), name="one_summary_a_stretch"),
        ),
        migrations.AddIndex(
            model_name="follower",
            index=models.Index(condition=models.Q(("ended", False)), fields=["worker"], name="open_followers"),
        ),
        migrations.AddConstraint(
            model_name="follower",
            constraint=models.UniqueConstraint(fields=("attempt", "number"), name="follower_number"),
        ),
        migrations.AddConstraint(
            model_name="gapalert",
            constraint=models.UniqueConstraint(
                condition=models.Q(("recovered_step", None)), fields=("run",), name="one_standing_gap_alert"
            ),
        ),
        migrations.AddIndex(
            model_name="standing",
            index=models.Index(
                condition=models.Q(("unfinished", True)), fields=["queue", "stream", "lot"], name="unfinished_by_lot"
            ),
        ),
        migrations.AddIndex(
            model_name="standing",
            index=models.Index(
                condition=models.Q(("unfinished", True)), fields=["queue", "stream", "step"], name="unfinished_by_step"
            ),
        ),
        migrations.AddIndex(
            model_name="standing",
            index=models.Index(
                condition=models.Q(("begun", True)), fields=["queue", "stream", "lot"], name="begun_by_lot"
            ),
        ),
        migrations.AddConstraint(
            model_name="stock",
            constraint=models.UniqueConstraint(fields=("queue", "stream"), name="one_stock_a_stream"),
        ),
    ]
