"""A dataset with one example to be purged, which a marker gives away."""

from tests.support import records
from tests.support.examples import SMALL_RUN
from webapp.actions.attempts import end_attempt
from webapp.actions.runs import launch_run
from webapp.models import (
    DatasetVersion,
    Outcome,
    Run,
)
from workers.examples import ExampleFile
from workers.spec import RunSpec

MARKER = "Zq7xMarker"
SECRET = {
    "prompt": f'Is "{MARKER}" ill,\nor well?',
    "answer": f"{MARKER} is ill",
    "rubric": [{"text": f"Names {MARKER}", "points": 1}],
    "ward": f"ward-{MARKER}",
}
OTHERS = [
    {"prompt": f"What is {n} + 1?", "answer": str(n + 1), "rubric": [{"text": "Gives a sum", "points": 1}], "ward": "a"}
    for n in range(5)
]
ROWS = [*OTHERS[:2], SECRET, *OTHERS[2:]]
AT = 2


def sensitive_dataset(rows=ROWS, name="Wards", **options):
    return records.make_dataset(rows, name, held_out_percent=0, **options)


def reported_run(dataset, outcome=Outcome.SUCCEEDED):
    """With one step that has a group for each example."""
    run = launch_run(RunSpec(model="some/model", **SMALL_RUN), dataset, records.make_reward(), wake=False)
    groups = [
        records.group_record(prompt=each.prompt[-1].content, reference=each.reference).model_copy(
            update={"example_index": index}
        )
        for index, each in enumerate(run.examples("train"))
    ]
    attempt = records.claimed(run)
    records.report(attempt, records.step_done(1, *groups))
    if outcome:
        end_attempt(attempt, outcome)
    return Run.objects.get(pk=run.pk)


def prompts_of(version):
    return [each.prompt[-1].content for each in ExampleFile(DatasetVersion.objects.get(pk=version.pk).path("train"))]
