"""What every entry of the catalogue, and every method of every slot, must do."""

import shutil

import pytest

from rewards.component import COMPONENTS
from rewards.scoring import score_groups
from rewards.spec import RewardSpec
from rewards.types import Completion, CompletionGroup
from tests.support import folders
from tests.support.catalogue import briefly, examples_of, reward_of, train_example
from tests.support.examples import ODD_REPLIES
from workers.catalogue import PROBLEMS, entries
from workers.methods.advantages.turns import ByTurn
from workers.methods.credit.slot import Credit
from workers.methods.credit.uniform import Uniform
from workers.methods.stages.slot import STAGES
from workers.spec import SLOTS

REWARDS = [name for name, entry in entries().items() if entry.kind == "reward" and not entry.template]
OPTIMISATION = [name for name, entry in entries().items() if entry.kind == "optimisation" and not entry.template]
METHODS = {
    f"{registry.base.__name__}:{kind}": method
    for registry in (COMPONENTS, STAGES, *SLOTS.values())
    for kind, method in registry.classes.items()
}


@pytest.mark.parametrize("name", METHODS)
def test_a_form_can_be_derived(name):
    method = METHODS[name]
    assert method.title
    assert method.summary()
    assert [name for name, setting in method.model_fields.items() if not setting.title] == ["kind"]


@pytest.mark.parametrize("method", entries())
def test_an_entry_says_what_it_is_for_and_comes_back_from_toml(method):
    entry = entries()[method]
    assert entry.problems
    assert set(entry.problems) <= PROBLEMS.keys()
    if entry.reward:
        assert RewardSpec.from_toml(entry.reward.to_toml().encode()) == entry.reward


@pytest.mark.parametrize("method", REWARDS)
def test_any_odd_reply_gets_a_real_reward_and_an_explanation(method):
    group = CompletionGroup(examples_of(method)[0], [Completion(text) for text in ODD_REPLIES])
    (results,) = score_groups(reward_of(method), [group])
    for result in results:
        applies = any(score.applicable for score in result.terms.values())
        assert result.value is not None or not applies, result.error
        assert all(0 < len(score.explanation) < 5000 for score in result.terms.values())


@pytest.mark.slow
@pytest.mark.parametrize("method", REWARDS + OPTIMISATION)
def test_an_example_is_scored_in_a_run_and_resumes_exactly(method, tmp_path):
    def outcome():
        rollouts = [rollout for group in folders.trace(folder, 2) for rollout in group["rollouts"]]
        weights = {name: tensor.tolist() for name, tensor in folders.weights(folder, 2).items()}
        return [rollout["reward"] for rollout in rollouts], folder.last_checkpoint().method_states, weights

    folder = train_example(method, tmp_path, steps=2, checkpoint_every=1, learning_rate=1e-3, **briefly(method))
    uninterrupted = outcome()
    assert None not in uninterrupted[0]

    shutil.rmtree(folder.checkpoint_path(2))
    assert folders.attempt(folder).outcome == "succeeded"
    assert outcome() == uninterrupted


def test_every_method_that_tells_turns_or_tokens_apart_says_what_its_credit_claims():
    crediting = [method for method in METHODS.values() if issubclass(method, Credit | ByTurn) and method is not Uniform]
    assert {method.title for method in crediting} >= {"Tail-aware", "Credit for each turn"}
    assert all(all(method.card.lines().values()) for method in crediting)
