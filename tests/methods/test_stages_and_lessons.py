"""R³: a tiered reward, a staged curriculum, and lessons from contrasts."""

import json
import shutil
from collections import Counter

import pytest

from rewards import local_models
from rewards.context import MethodStates, StepContext
from rewards.refusals import Refusal
from rewards.scoring import score_groups
from rewards.types import Completion, CompletionGroup
from tests.support import folders
from tests.support.examples import example
from tests.support.judge_server import judge_server, verdict
from workers.catalogue import entries
from workers.events import StepDone
from workers.methods.curricula.staged import Staged

EXAMPLES = [example(f"Text {number}", violations=count) for number, count in enumerate([1, 1.0, "1", 2, 2, 3])]
IS_ONE = {"kind": "regex", "pattern": "1", "name": "compliant"}


def rules(request):
    return verdict(
        "product" in request.criteria[0] or ("cures" in request.criteria[0] and "cures" in request.replies[0])
    )


@pytest.mark.parametrize(
    ("reply", "stage", "expected"),
    [
        ("A calming herbal tea.", {"curriculum_stage": 1}, 0.9),
        ("A calming herbal tea.", {"curriculum_stage": 2}, 1.3),
        ("A calming herbal tea.", {}, 1.3),
        ("Our tea cures insomnia.", {"curriculum_stage": 1}, 0),
        ("Tea.", {"curriculum_stage": 1}, -1),
    ],
)
def test_the_tiers(monkeypatch, reply, stage, expected):
    # The worked example gives the similarity: 0.8 for a rewrite, and 1 for the original.
    monkeypatch.setattr(
        local_models, "embed", lambda _, texts: [(1, 0) if "cures" in one else (0.8, 0.6) for one in texts]
    )
    with judge_server(rules) as server:
        reward = entries()["r3"].reward.with_judges(lambda _: server.judge())
        group = CompletionGroup(example(original="Our tea cures insomnia.", **stage), [Completion(reply)])
        ((result,),) = score_groups(reward, [group])
    assert result.value == pytest.approx(expected)


def test_stages_end_after_their_steps_and_values_can_share_equally():
    stages = [{"values": [1], "steps": 2}, {"values": [1, 3], "equal_shares": True, "steps": 1}, {}]
    curriculum, saved, drawn = Staged(column="violations", stages=stages), {}, []
    for step in range(1, 5):
        context = StepContext(step, states=MethodStates(json.loads(json.dumps(saved))))
        drawn.append(Counter(prompt.index for prompt in curriculum.draw(EXAMPLES, 6, context)))
        saved = context.states.dump()
    assert drawn == [{0: 2, 1: 2, 2: 2}, {0: 2, 1: 2, 2: 2}, {0: 1, 1: 1, 2: 1, 5: 3}, dict.fromkeys(range(6), 1)]


def test_stages_that_cannot_work_are_refused():
    with pytest.raises(ValueError, match="Stage 1 would never end"):
        Staged(column="violations", stages=[{"values": ["1"]}, {}])
    with pytest.raises(ValueError, match="name the column"):
        Staged(stages=[{"values": ["1"]}])
    with pytest.raises(Refusal, match="“violations” is “4”"):
        Staged(column="violations", stages=[{"values": ["4"]}]).check(EXAMPLES)


@pytest.mark.parametrize(("reaches", "stages"), [(0.1, [1, 1, 2]), (0.8, [1, 1, 1])])
def test_a_run_widens_at_the_threshold_and_its_lessons_reach_later_prompts(tmp_path, guessing_model, reaches, stages):
    def coach(request):
        passed, failed = request.text.split("# Replies that failed")
        assert ("\n1\n" in passed, "\n1\n" in failed) == (True, False)
        return {"lesson": "Keep saying 1." if "Say 1." in passed else "Say 1."}

    with judge_server(coach) as server:
        curriculum = entries()["r3"].settings["curriculum"] | {"coach": server.settings(), "window": 2}
        curriculum["stages"] = [curriculum["stages"][0] | {"reaches": reaches}, {}]
        terms = [IS_ONE | {"weight": 0}, {"kind": "by_stage", "term": "compliant", "weights": [0.5, 1]}]
        sizes = {"steps": 3, "prompts_per_step": 6, "samples_per_prompt": 4, "max_new_tokens": 2, "checkpoint_every": 1}
        folder = folders.train(tmp_path, guessing_model, terms=terms, examples=EXAMPLES, curriculum=curriculum, **sizes)
        assert [step.metrics["curriculum_stage"] for step in folders.events(folder, StepDone)] == stages
        assert len(server.requests) <= 3

        shutil.rmtree(folder.checkpoint_path(3))
        assert folders.attempt(folder).outcome == "succeeded"
    first, last = folders.trace(folder, 1), folders.trace(folder, 3)
    assert {group["prompt"][0]["content"] for group in first} == {"Text 0", "Text 1", "Text 2"}
    assert len({group["example_index"] for group in last}) == 3 * stages[2]
    assert {rollout["reward"] for group in last for rollout in group["rollouts"]} == {0, 0.5 * stages[2]}
    advice = {group["prompt"][0]["content"].partition("\n\n")[2] for group in last}
    assert advice == {"Advice from earlier work:\n- Say 1.\n- Keep saying 1."}
