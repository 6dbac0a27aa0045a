"""Sweeps, and runs with given results, made with no model."""

from tests.support import records
from tests.support.examples import SMALL_RUN
from webapp.actions.attempts import end_attempt
from webapp.actions.sweeps import launch_sweep
from webapp.models import Outcome, StepMetrics
from workers.spec import RunSpec


def make_sweep(axes, seeds=(0, 1), name="", dataset=None, **settings):
    spec = RunSpec.model_validate({"model": "some/model", **SMALL_RUN, **settings})
    return launch_sweep(spec, dataset or records.make_dataset(), records.make_reward(), axes, seeds, name, wake=False)


def play(run, rewards=(), held_out=None, outcome=Outcome.SUCCEEDED):
    """As if it had trained, with a reward for each step and held-out scores by step. With no outcome it goes on."""
    attempt = records.claimed(run, device=f"cpu:{run.pk}")
    rows = [
        StepMetrics(run=run, step=step, sequence=1, seconds=1, values={} if reward is None else {"reward": reward})
        for step, reward in enumerate(rewards, start=1)
    ]
    StepMetrics.objects.bulk_create(rows)
    type(run).objects.filter(pk=run.pk).update(step=len(rows))
    records.report(attempt, *(records.evaluated(step, score) for step, score in (held_out or {}).items()))
    if outcome:
        end_attempt(attempt, outcome, "It ran out of memory." if outcome == Outcome.FAILED else "")
    run.refresh_from_db()
    return attempt
