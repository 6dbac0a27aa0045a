"""Methods beside those of other slots, and beside terms that remember."""

import numpy
import pytest
from pydantic import ValidationError

from rewards import local_models
from rewards.components.confidence_gap import Accuracies
from rewards.components.discriminator import Learned
from rewards.context import MethodStates, StepContext
from tests.support.catalogue import reward_of
from tests.support.examples import example
from tests.support.scripted import EXACT, Scripted, Steps
from webapp.purging.run_folders import Reading, scrub_run_folder
from webapp.purging.wanted import Wanted
from workers.folder import RunFolder
from workers.methods.rollouts.from_prefixes import PrefixQueue
from workers.metrics import rollout_metrics

RETRYING = {"kind": "from_prefixes", "warm_up": 0, "least_tokens": 1, "retries": 1}
STAGED = {"kind": "staged", "window": 1, "stages": [{"term": "exact_match", "reaches": 0.5}, {}]}
DEMONSTRATED = [example("Q", "yes", completion=["yes", "yes"], demonstration="yes")]


@pytest.fixture(autouse=True)
def embedder(monkeypatch):
    monkeypatch.setattr(local_models, "embed", lambda _, texts: numpy.ones((len(texts), 4)).tolist())


def failing():
    return Scripted(lambda _: "a\nb", reading=lambda _, length: [1.0] * length)


def test_stored_replies_do_not_end_a_stage():
    steps = Steps(recipe="gft", samples_per_prompt=4, curriculum=STAGED, examples=DEMONSTRATED)
    assert [steps.take(lambda _: "no").context.recorded["curriculum_stage"] for _ in range(2)] == [[1], [1]]


def test_terms_learn_nothing_from_stored_replies():
    gap = {"kind": "confidence_gap", "correct": "correct"}
    terms = [*(term.model_dump() for term in reward_of("varl").terms), gap]
    steps = Steps(*terms, recipe="gft", samples_per_prompt=4, examples=DEMONSTRATED)
    states = steps.take(lambda _: "no").context.states
    _, discriminator, confidence = steps.pipeline.reward.terms
    assert list(states.of(confidence, Accuracies).measured.values()) == [0]
    assert states.of(discriminator, Learned) == Learned()


def test_a_retry_has_the_prompt_and_the_length_that_its_prefix_was_written_under():
    tiers = {"kind": "tiers", "tiers": [{"name": "easy", "share": 0.5, "system": "Short"}]}
    examples = [example("Q", "yes", difficulty="easy")]
    steps = Steps(samples_per_prompt=2, rollouts=RETRYING, curriculum=tiers, examples=examples, max_new_tokens=16)
    steps.take(failing())
    batch = steps.take(lambda _: "x" * 99, reading=lambda _, length: [1.0] * length)
    assert steps.policy.batches[1] == ["Short|Q|a\n"] * 2
    assert [one.policy_token_count for one in batch.groups[1].rollouts] == [8, 8]


def test_retries_work_in_a_staged_run_and_are_charted_apart():
    steps = Steps({"kind": "regex", "pattern": "!$", "name": "exact_match"}, rollouts=RETRYING, curriculum=STAGED)
    steps.take(failing())
    batch = steps.take(lambda text: "!" if text.endswith("\n") else "no", reading=lambda _, length: [1.0] * length)
    assert batch.groups[1].prompt.example.fields["curriculum_stage"] == 1
    assert (rollout_metrics(batch.groups)["reward"], set(batch.context.recorded["retried_reward"])) == (0, {1})


def test_the_queue_of_retries_is_bounded_and_serves_a_step_once_under_overlap():
    examples, states = [example(f"Q{n}", "yes") for n in range(40)], MethodStates()
    pipeline = Steps(EXACT, samples_per_prompt=2, prompts_per_step=40, rollouts=RETRYING).pipeline
    pipeline.collect(examples, failing(), StepContext(1, 0, states))
    assert len(states.of(pipeline.spec.rollouts, PrefixQueue).waiting) == 32
    # Step 3 is drawn ahead, and then steps 2 and 3 refill.
    draws = [pipeline.draw(examples, 1, failing(), StepContext(step, 0, states), 0) for step in (2, 3, 2, 3)]
    assert [len(draw.groups) for draw in draws] == [2, 2, 1, 1]


def test_a_mirrored_group_does_not_dilute_the_share_of_ties():
    steps = Steps(recipe="policy-split", samples_per_prompt=2, prompts_per_step=2)
    batch = steps.take(["yes", "no", "no", "no"], logprob=lambda *_: -1)
    assert (len(batch.groups), rollout_metrics(batch.groups)["tied_share"]) == (3, 0.5)


def test_outliers_must_be_sought_before_tied_groups_are_dropped():
    filters = [{"kind": "geometric_outliers"}, {"kind": "drop_tied"}]
    assert Steps(recipe="geoalign", prompts_per_step=16, filters=filters)
    with pytest.raises(ValidationError, match="Put it first"):
        Steps(recipe="geoalign", prompts_per_step=16, filters=filters[::-1])


def test_a_purge_takes_a_kept_reply_whatever_place_its_method_knows_it_by(tmp_path):
    state = tmp_path / "checkpoints" / "step-1" / "gradeloop.json"
    state.parent.mkdir(parents=True)
    state.write_text('{"entries": [{"example": 2, "text": "Secret", "token_ids": [7]}]}')
    scrub_run_folder(RunFolder(tmp_path), Wanted(), Reading({"train": {5}}), lambda: None)
    assert state.read_text() == '{"entries": []}\n'
