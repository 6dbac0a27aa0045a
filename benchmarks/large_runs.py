"""Writes the runs of `large_home`, by COPY."""

import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.models import Model
from django.utils import timezone

from benchmarks.large_rows import GROUP_SIZE, MAX_TOKENS, Author, Row, skill
from webapp.actions.chart_summaries import summarise_run
from webapp.actions.sample import load_sample
from webapp.models import (
    Checkpoint,
    DatasetVersion,
    Group,
    HeldOutScore,
    RewardVersion,
    Role,
    Rollout,
    Run,
    RunState,
    RunTag,
    Split,
    StepMetrics,
    User,
)
from workers.spec import STARTER_MODEL, RunSpec

_OTHER_RUNS, _EVALUATE_EVERY, _HELD_OUT_SHOWN, _ROWS_A_COPY = 300, 100, 24, 20_000
_TOPICS = ("baseline", "longer answers", "higher rate", "no KL", "warm-up", "ablation")


def fill(username: str, name: str, notes: str, steps: int, groups_in_others: int) -> None:
    chance, writer = random.Random(0), _Writer()
    with transaction.atomic(), _indexes_built_afterwards():
        researcher = User(username=username, role=Role.RESEARCHER)
        researcher.set_unusable_password()
        researcher.save()
        load_sample()
        for number in range(_OTHER_RUNS):
            topic = chance.choice(_TOPICS)
            other = _run(researcher, f"Trial {number}: {topic}", chance.choice((30, 60, 200)))
            RunTag.objects.create(run=other, name=topic.split()[0].lower())
            writer.write(other, [0] * (other.step - groups_in_others) + [1] * groups_in_others, held_out_shown=0)
        run = _run(researcher, name, steps, notes)
        writer.write(run, [1 + (step % 5 == 0) for step in range(steps)], _HELD_OUT_SHOWN)
        writer.finish()
        for each in Run.objects.all():
            summarise_run(each)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")  # As autovacuum would have, over the days that such a run takes.


def _run(researcher: User, name: str, steps: int, notes: str = "") -> Run:
    settings = {"steps": steps, "max_new_tokens": MAX_TOKENS, "eval_every": _EVALUATE_EVERY}
    return Run.objects.create(
        name=name,
        notes=notes,
        created_by=researcher,
        definition=RunSpec.model_validate({"model": STARTER_MODEL, **settings}).model_dump(mode="json"),
        dataset_version=DatasetVersion.objects.get(),
        reward_version=RewardVersion.objects.get(),
        state=RunState.SUCCEEDED,
        queued_at=timezone.now(),
        step=steps,
        sequence=steps,
    )


@contextmanager
def _indexes_built_afterwards() -> Iterator[None]:
    """Which is several times faster than adding to them row by row."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = current_schema() "
            "AND tablename IN ('webapp_rollout', 'webapp_group') AND indexdef NOT LIKE 'CREATE UNIQUE%'"
        )
        indexes = cursor.fetchall()
        for name, _ in indexes:
            cursor.execute(f"DROP INDEX {connection.ops.quote_name(name)}")
        yield
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL maintenance_work_mem = '512MB'")
        for _, definition in indexes:
            cursor.execute(definition)


class _Writer:
    def __init__(self) -> None:
        self._author, self._group_ids = Author(), count(1)
        self._waiting: dict[type[Model], list[Row]] = {StepMetrics: [], Group: [], Rollout: []}

    def write(self, run: Run, groups_by_step: list[int], held_out_shown: int) -> None:
        scores = []
        for step, groups in enumerate([0, *groups_by_step]):
            if step:
                values = self._author.metrics(step, run.step)
                seconds = 0.05 + sum(value for name, value in values.items() if name.startswith("seconds_"))
                row = {"run_id": run.pk, "step": step, "sequence": step, "seconds": seconds}
                self._waiting[StepMetrics].append(row | {"values": json.dumps(values)})
            for _ in range(groups):
                self._add_group(run, step, Split.TRAIN, groups / 4)
            if step % _EVALUATE_EVERY == 0 or step == run.step:
                scores.append(_held_out_score(run, step))
                for index in range(held_out_shown):
                    self._add_group(run, step, Split.HELD_OUT, 0.5, example_index=index)
            if len(self._waiting[Rollout]) > _ROWS_A_COPY:
                self._copy()
        HeldOutScore.objects.bulk_create(scores)
        Checkpoint.objects.bulk_create(
            Checkpoint(run=run, step=step, size_bytes=59_000_000, best=step == run.step)
            for step in range(run.step - 20, run.step + 1, 10)
        )

    def finish(self) -> None:
        self._copy()
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), [Group]):
                cursor.execute(statement)

    def _add_group(self, run: Run, step: int, split: Split, probability: float, **fixed: Any) -> None:
        is_training = split == Split.TRAIN
        group, rollouts = self._author.group(step / run.step, GROUP_SIZE if is_training else 1)
        group |= {"id": next(self._group_ids), "run_id": run.pk, "step": step, "split": split.value, **fixed}
        self._waiting[Group].append(group | {"kept_because": "random", "kept_probability": probability})
        shared = {f"group_{name}": group[name] for name in ("id", "run_id", "step", "split", "tied")}
        shared |= {"turns": "[]", "weight_version": step - is_training}
        self._waiting[Rollout] += [rollout | shared for rollout in rollouts]

    def _copy(self) -> None:
        for model, rows in self._waiting.items():
            if not rows:
                continue
            fields = [
                field for field in model._meta.concrete_fields if field.attname in rows[0] or not field.primary_key
            ]
            defaults = {field.attname: field.get_db_prep_save(field.get_default(), connection) for field in fields}
            columns = ", ".join(map(connection.ops.quote_name, defaults))
            with (
                connection.cursor() as cursor,
                cursor.copy(f"COPY {model._meta.db_table} ({columns}) FROM STDIN") as copy,
            ):
                for row in rows:
                    copy.write_row([row.get(column, default) for column, default in defaults.items()])
            rows.clear()


def _held_out_score(run: Run, step: int) -> HeldOutScore:
    right = skill(step / run.step) + random.Random(f"{run.pk}/{step}").gauss(0, 0.02)
    terms = {"exact_match": right, "token_f1": 0.3 + 0.7 * right}
    return HeldOutScore(run=run, step=step, seconds=9, examples=48, unscored=0, reward=0.15 + 0.85 * right, terms=terms)
