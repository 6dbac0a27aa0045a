"""Runs that train nothing: sampling, embedding and held-out scoring."""

from unittest import mock

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from rewards.types import RewardResult
from tests.support.examples import example
from tests.support.folders import EXAMPLES, attempt, events, prepare, trace, train
from workers.commands import Stop
from workers.engine.course import Course
from workers.events import Started
from workers.pipeline import Pipeline

SAMPLE = {"kind": "sample", "samples": 3}


def replies(folder, steps=4):
    groups = (group for step in range(1, steps + 1) for group in trace(folder, step))
    return {group["example_index"]: [each["text"] for each in group["rollouts"]] for group in groups}


def stopping_after(folder, step):
    report = Course._report_step

    def then_stop(course, *arguments):
        report(course, *arguments)
        if course._step == step:
            folder.commands().append(Stop(attempt=1))

    return mock.patch.object(Course, "_report_step", then_stop)


def failing_to_score(steps):
    score = Pipeline.score

    def or_fail(pipeline, groups, context):
        score(pipeline, groups, context)
        for rollout in (rollout for group in groups for rollout in group.rollouts if context.step in steps):
            rollout.result = RewardResult(None, {}, "The judge is down.")

    return mock.patch.object(Pipeline, "score", or_fail)


def test_sampling_that_is_stopped_and_resumed_gives_the_same_replies(tiny_model, tmp_path):
    whole = replies(train(tmp_path / "whole", tiny_model, objective=SAMPLE))
    folder = prepare(tmp_path / "stopped", tiny_model, objective=SAMPLE)
    with stopping_after(folder, 2):
        assert attempt(folder).outcome == "stopped"
    assert attempt(folder).outcome == "succeeded"
    assert events(folder, Started)[0].from_step == 2
    assert (replies(folder), [len(set(texts)) for texts in whole.values()]) == (whole, [3] * 7)


def test_each_sample_has_its_temperature_and_a_skipped_prompt_leaves_the_others_in_their_places(tiny_model, tmp_path):
    long = example("word " * 5000)
    settings = {"examples": [long, long, long, *EXAMPLES[:3]], "steps": 3, "skip_long_prompts": True, "seed": 1}
    greedy = replies(train(tmp_path / "greedy", tiny_model, objective=SAMPLE | {"temperature": 0}, **settings), 3)
    rising = SAMPLE | {"samples": 2, "temperature": 0, "top_temperature": 5}
    found = replies(train(tmp_path / "rising", tiny_model, objective=rising, **settings), 3)
    is_greedy = {at: [text == greedy[at][0] for text in texts] for at, texts in found.items()}
    assert is_greedy == {at: [True, False] for at in (3, 4, 5)}


@pytest.mark.parametrize(("stop_after", "outcome"), [(0, "failed"), (3, "stopped")])
def test_steps_that_a_failing_reward_left_unscored_are_done_again(tiny_model, tmp_path, stop_after, outcome):
    folder = prepare(tmp_path, tiny_model, objective=SAMPLE)
    with failing_to_score({2, 3, 4}), stopping_after(folder, stop_after):
        assert attempt(folder).outcome == outcome
    assert attempt(folder).outcome == "succeeded"
    assert events(folder, Started)[0].from_step == 1
    assert None not in [each["reward"] for step in (2, 3, 4) for one in trace(folder, step) for each in one["rollouts"]]


def test_vectors_are_each_prompts_mean_hidden_state_whatever_it_is_batched_with(tiny_model, tmp_path):
    folder = train(tmp_path, tiny_model, objective={"kind": "embed"}, prompts_per_step=4, steps=2)
    vectors = np.concatenate([np.load(folder.vectors_path(step)) for step in (1, 2)])
    model, tokenizer = AutoModel.from_pretrained(tiny_model), AutoTokenizer.from_pretrained(tiny_model)
    for vector, each in zip(vectors, EXAMPLES, strict=True):
        mean = model(torch.tensor([tokenizer.encode(each.prompt[0].content)])).last_hidden_state[0].mean(0).detach()
        assert vector == pytest.approx((mean / mean.norm()).numpy(), abs=1e-5)


def test_a_held_out_score_that_the_reward_could_not_give_fails_and_is_taken_again(tiny_model, tmp_path):
    folder = prepare(tmp_path, tiny_model, held_out=EXAMPLES, objective={"kind": "evaluate"}, steps=1)
    with failing_to_score({0}):
        assert attempt(folder).reason.startswith("The reward could not score 7 of the 7 held-out examples. The judge")
    assert attempt(folder).outcome == "succeeded"
    assert [group["rollouts"][0]["reward"] is None for group in trace(folder, 0, held_out=True)] == [False] * 7
