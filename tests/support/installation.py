"""An installation in use, with a little of everything. `python -m tests.operations.make_fixture` stores one."""

from rewards.rubric import Rubric
from tests.support import records, review
from tests.support.evaluations import finished_evaluation
from tests.support.pipelines import NO_SCORE, launch
from tests.support.steering import supervised
from tests.support.tiny_models import save_tiny_model
from webapp.actions.accounts import invite
from webapp.actions.rubrics import save_rubric
from webapp.actions.runs import stop_run
from webapp.models import Role, Rollout

PASSWORD = "a long enough phrase"
ROWS = [{"prompt": f'{n} + 1 = ? «{n}» 数\n"quoted"', "answer": str(n + 1), "tags": ["sums"]} for n in range(10)]
_SMALLEST = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "head_dim": 4}


def fill_installation(home):
    """Returns a run that was stopped after step 2 of 4, and that began from the checkpoint of one that has finished."""
    boss, ada = records.make_user("boss", Role.ADMIN, PASSWORD), review.make_expert()
    invite(boss, Role.EXPERT, "For Bo")
    records.make_dataset(ROWS, "Sums, in any script")
    save_rubric(Rubric(guidelines="Be fair.", criteria=review.CRITERIA), "Sums", boss)

    model = save_tiny_model(home / "models" / "smallest", **_SMALLEST)
    finished = records.make_run(model, "Finished", steps=2, lora_rank=2)
    supervised(finished)
    stopped = records.make_run(finished.folder.output_path(), "Stopped", lora_rank=2)
    supervised(stopped, {2: lambda: stop_run(stopped)})

    queue = review.make_queue(finished, [ada])
    first, second = (review.queued(queue, rollout) for rollout in Rollout.objects.filter(group__run=finished)[:2])
    review.label(first, ada, correct=True)
    review.label(first, ada, correct=False)
    review.label(second, "scripted oracle", correct=True)
    finished_evaluation([[1.0], [0.0], [None]])
    launch(model, {"stages": [{"kind": "draw", "count": 2}], **NO_SCORE})
    return stopped
