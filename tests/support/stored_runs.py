"""Runs that are trained with an artefact store."""

import torch
from safetensors.torch import load_file

from tests.support.steering import supervised
from webapp import artefacts
from webapp.actions.runs import resume_run, stop_run

EVERY_STEP = {"checkpoint_every": 1, "checkpoints_kept": 1, "keep_best": False, "learning_rate": 0.01}
WEIGHTS = "adapter_model.safetensors"


def weights(run, step):
    return load_file(artefacts.fetch(run.folder.checkpoint_path(step)) / WEIGHTS)


def assert_same(first, second):
    assert first.keys() == second.keys()
    assert all(torch.equal(first[name], second[name]) for name in first)


def steps(run):
    return list(run.checkpoints.values_list("step", flat=True))


def stored_steps(store, run):
    artefacts.sweep()
    return sorted(int(file.parent.name[5:]) for file in store.glob(f"runs/{run.key.hex}/checkpoints/*/{WEIGHTS}.*"))


def stopped_at(step, run):
    supervised(run, {step: lambda: stop_run(run)})
    assert (run.state, run.step) == ("stopped", step), run.reason
    return run


def finished(run):
    if run.can_resume:
        resume_run(run)
    supervised(run)
    assert run.state == "succeeded", run.reason
    return run
