"""A run of any objective, as its engine would have reported it."""

import json

from django.conf import settings as django_settings

from tests.support import records
from webapp.actions.runs import launch_run
from webapp.models import Run, RunState
from workers.events import CheckpointSaved, StepDone
from workers.spec import RunSpec

# With the columns of every objective.
ROWS = [
    {"prompt": f"What is {number} + 1?", "answer": str(number + 1), "completion": f"It is {number + 1}."}
    | {"chosen": "One more.", "rejected": "No idea.", "reward": number % 2}
    for number in range(10)
]


def queued_run(kind, reward=None, dataset=None, model="some/model", objective=None, **settings):
    teacher = {"teacher": "some/teacher"} if kind == "distillation" else {}
    compared = {name: _adapter_of(model, name) for name in ("first", "second")} if kind == "weight_geometry" else {}
    chosen = {"kind": kind, **teacher, **compared, **(objective or {})}
    spec = RunSpec.model_validate({"model": str(model), "steps": 2, "objective": chosen, **settings})
    return launch_run(spec, dataset or records.make_dataset(ROWS), reward, f"The {kind} run", wake=False)


def _adapter_of(model, name):
    folder = django_settings.ENV.folder("models") / name
    folder.mkdir(exist_ok=True)
    (folder / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": str(model)}))
    return str(folder)


def finished_run(kind, reward=None, steps_done=None, metrics=None, **settings):
    run = queued_run(kind, reward, **settings)
    last, attempt = steps_done or run.spec.steps, records.claimed(run)
    rollout = records.rollout_record()
    if reward is None:
        rollout = rollout.model_copy(update={"reward": None, "terms": {}})
    groups = [records.group_record(rollout)] if run.objective.has_rollouts else []
    for step in range(1, last + 1):
        records.report(attempt, StepDone(step=step, seconds=1, metrics=metrics or {"loss": 1 / step}, groups=groups))
    if reward:
        records.report(attempt, records.evaluated(last))
    records.report(attempt, CheckpointSaved(step=last, size_bytes=1, kept_steps=[last]))
    attempt.devices.all().delete()

    written = run.folder.path / "written"
    written.mkdir(parents=True)
    (written / "config.json").write_text("{}")
    run.folder.publish_checkpoint(written, run.folder.last_checkpoint().model_copy(update={"step": last}), keep=1)
    if run.objective.makes == "reward":
        run.folder.model_path.mkdir()
    Run.objects.filter(pk=run.pk).update(state=RunState.SUCCEEDED)
    return Run.objects.get(pk=run.pk)
