"""Whole pipelines, through the real actions, errands, supervisor and engine, in this process."""

import threading

from benchmarks.warm_engine import warm_engine
from jobs.errands import perform_next_stage
from jobs.reconciler import reconcile
from jobs.stages.following import work_until_at_rest
from jobs.stages.oracle import ScriptedOracle
from tests.support import records
from webapp.actions.labels import record_label
from webapp.actions.pipelines import launch_pipeline
from webapp.models import Split
from webapp.review.answers import Answers
from workers.examples import ExampleFile
from workers.staging.file import spec_from

# For the `guessing_model` fixture, which can be right about the first two tiers and never about the third.
ROWS = [
    {"prompt": f"Riddle {number}", "answer": answer, "tier": tier}
    for number, (answer, tier) in enumerate([("1", "easy"), ("2", "medium"), ("3", "medium"), ("7", "hard")] * 10)
]
BRIEF_COACT = {
    "template": "coact",
    "rounds": 2,
    "max_new_tokens": 4,
    "stages": {
        "draw": {"count": 12},
        "review": {"budget": 4},
        "generate": {"count": 4, "max_new_tokens": 4},
        "train": {"learning_rate": 1e-3, "objective": {"epochs": 1}},
    },
}
PAIRS = [
    {"prompt": f"Riddle {number}", "answer": "2", "chosen": "1", "rejected": "2", "consistency": number / 10}
    for number in range(1, 11)
]
REVIEW = {"name": "review", "kind": "coact_review", "budget": 3, "unfamiliar_share": 0}
SECOND_IS_RIGHT = Answers(correct_replies=(False, True), ranks=(2, 1))
NO_SCORE = {"score": "never"}


def launch(model, settings, rows=ROWS, datasets=None, rewards=None, user=None, name="Riddles"):
    """`settings` are as in a pipeline's file. The main reward is exact match, unless `rewards` is given."""
    spec = spec_from({"model": str(model), "max_new_tokens": 4, **settings}, "test")
    datasets = {"start": records.make_dataset(rows, "Riddles"), **(datasets or {})}
    rewards = {"start": records.make_reward({"kind": "exact_match"}, name="Exact")} if rewards is None else rewards
    return launch_pipeline(spec, datasets, rewards, name, user)


def work(pipeline, oracle=False):
    """Until it ends or waits. Needs `django_db(transaction=True)`, since errands keep their leases on a thread."""
    with warm_engine():
        work_until_at_rest(pipeline, ScriptedOracle(pipeline.reward_version.spec) if oracle else None)
    return pipeline


def stage(pipeline, name, round_number=1):
    return pipeline.stages.get(name=name, round=round_number)


def rows_of(version):
    return list(ExampleFile(version.path(Split.TRAIN)))


def label(items):
    for item in items:
        record_label(item, "ada", SECOND_IS_RIGHT, blind=True)


def as_a_worker(pipeline):
    """Only what a worker does by itself: its reconciler, and the errands that this starts."""
    reconcile()
    while perform_next_stage(threading.Event()):
        pass
    pipeline.refresh_from_db()
    return pipeline.state


def by_experts(made):
    return [row for row in rows_of(made.dataset_version) if row.fields.get("labelled_by") == "experts"]
