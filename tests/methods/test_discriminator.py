"""VARL: a discriminator that learns from demonstrations as the run goes."""

import math
import shutil

import pytest
import torch
from pydantic import ValidationError

from rewards.components.discriminator import Learned
from rewards.context import StepContext
from rewards.edit_shape import described_edit
from rewards.embedding_models import EMBEDDING_MODEL
from rewards.logistic import OnlineLogistic
from rewards.scoring import score_groups
from rewards.spec import RewardSpec
from rewards.types import Completion, CompletionGroup
from tests.support import folders
from tests.support.catalogue import reward_of
from tests.support.examples import example
from tests.support.guessing import save_guessing_model
from tests.support.judge_server import error, judge_server
from tests.support.stand_ins import stand_in

PLAIN, FLORID, WRONG = "Oslo.", "Why, Oslo, of course!!! 1234", "Bergen."


def varl(**settings):
    correct, discriminator = (term.model_dump() for term in reward_of("varl").terms)
    return RewardSpec.model_validate({"combine": "product", "terms": [correct, discriminator | settings]})


def step(spec, context, number, *replies, training=True, **fields):
    context.step, context.training = number, training
    row = example("Capital?", "Oslo", **{"demonstration": PLAIN} | fields)
    (results,) = score_groups(spec, [CompletionGroup(row, [Completion(reply) for reply in replies])], context)
    return [result.value for result in results]


def logit(probability):
    return math.log(probability / (1 - probability))


def test_the_worked_example():
    spec, context = varl(), StepContext()
    learned = context.states.of(spec.terms[1], Learned)
    learned.intercept, learned.step = logit(0.7), 1
    assert step(spec, context, 1, PLAIN, WRONG) == pytest.approx([0.7, 0])
    assert OnlineLogistic(weights=[1]).learn([[logit(0.8)]], [[logit(0.3)]], 1) == pytest.approx(0.579818, abs=1e-6)


def test_an_update_is_torchs_gradient_step():
    theirs, own = torch.randn(2, 3, 4, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    weights = torch.tensor([0.3, -1, 2, 0.5, 0.1], dtype=torch.float64, requires_grad=True)
    chances = [(rows @ weights[:4] + weights[4]).sigmoid() for rows in (theirs, own)]
    (-chances[0].log() - (1 - chances[1]).log()).mean().backward()
    model = OnlineLogistic(weights=weights[:4].tolist(), intercept=0.1)
    model.learn(theirs.tolist(), own.tolist(), 0.7)
    assert [*model.weights, model.intercept] == pytest.approx((weights - 0.7 * weights.grad).tolist())


def test_it_learns_once_a_step_and_only_from_right_training_rollouts_with_a_demonstration():
    spec, context, only_right = varl(), StepContext(), StepContext()
    step(spec, context, 1, WRONG)
    step(spec, context, 1, FLORID, training=False)
    step(spec, context, 1, FLORID, demonstration=" ")
    assert step(spec, context, 1, FLORID, WRONG, WRONG) == [0.5, 0, 0]
    plain, florid = step(spec, context, 1, PLAIN, FLORID)
    assert plain > florid
    step(spec, only_right, 1, FLORID, demonstration=[{"role": "assistant", "content": PLAIN}])
    learned, expected = (each.states.of(spec.terms[1], Learned) for each in (context, only_right))
    assert learned.weights == pytest.approx(expected.weights, abs=1e-5)


def test_what_is_like_a_demonstration_depends_on_the_prompt():
    rows = [example("aaaa", "Oslo", demonstration=PLAIN), example("Z? 98 #", "Oslo", demonstration=FLORID)]
    groups = [CompletionGroup(row, [Completion(PLAIN), Completion(FLORID)]) for row in rows]
    spec, context = varl(), StepContext()
    context.training = True
    for context.step in range(1, 4):
        first, second = ([result.value for result in each] for each in score_groups(spec, groups, context))
    assert logit(first[0]) - logit(first[1]) > logit(second[0]) - logit(second[1]) + 1e-4


def test_it_can_compare_edits():
    assert described_edit("a b c d e", "a x y c e f g").startswith("Keeps 3 of 5 words.\nReplaces “b” with “x y”.")
    assert described_edit("a b c", "a c") == "Keeps 2 of 3 words.\nDeletes “b”."
    spec, context = varl(features="changes"), StepContext()
    for number in (1, 2):
        small, large = step(spec, context, number, PLAIN, FLORID, source=WRONG)
    assert small > large
    assert step(spec, context, 3, PLAIN) == [None]


def test_by_a_judges_description_the_wording_itself_does_not_count():
    def describing(request):
        return error(400) if "?!" in request.replies[0] else {"description": "It names the capital."}

    with judge_server(describing) as server:
        spec, context = varl(features="description", judge=server.settings()), StepContext()
        step(spec, context, 1, FLORID)
        assert step(spec, context, 2, PLAIN, FLORID, "Oslo?!") == [pytest.approx(0.5), pytest.approx(0.5), None]
    with pytest.raises(ValidationError, match="needs a judge that can write"):
        varl(features="description")


def test_a_run_unties_right_replies_and_resumes_with_what_it_learned(tmp_path):
    model = save_guessing_model(tmp_path / "model", (FLORID, PLAIN, WRONG))
    terms = [
        {"kind": "contains"},
        {"kind": "discriminator", "correct": "contains", "model": stand_in(EMBEDDING_MODEL)},
    ]
    sizes = {"steps": 2, "prompts_per_step": 1, "samples_per_prompt": 12, "checkpoint_every": 1}
    rows = [example("Capital?", "Oslo", demonstration=PLAIN)]
    folder = folders.train(tmp_path / "run", model, terms=terms, examples=rows, **sizes)

    def advantages(number):
        return {rollout["text"]: rollout["advantage"] for rollout in folders.trace(folder, number)[0]["rollouts"]}

    untrained, trained = advantages(1), advantages(2)
    assert untrained[PLAIN] == untrained[FLORID]
    assert trained[PLAIN] > trained[FLORID] > trained[WRONG]
    shutil.rmtree(folder.checkpoint_path(2))
    assert folders.attempt(folder).outcome == "succeeded"
    assert advantages(2) == trained
