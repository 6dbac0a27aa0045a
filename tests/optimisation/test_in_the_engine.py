"""Methods on a real, tiny model."""

import math
import random
import re
from itertools import count

import pytest
import torch
from pydantic import ValidationError
from transformers import AutoModelForCausalLM, AutoTokenizer

from rewards.embedding_models import EMBEDDING_MODEL
from rewards.types import Message
from tests.support import folders, ranks
from tests.support.examples import VARIED_TERMS, example
from tests.support.manual import manuals_environment
from tests.support.stand_ins import stand_in
from tests.support.tiny_models import END_OF_TURN, save_tiny_model
from workers.engine.attempt import Attempt
from workers.engine.chat import Chat
from workers.engine.frozen_models import FrozenScorer
from workers.events import StepDone
from workers.pipeline import Pipeline
from workers.spec import LIST_SLOTS, SLOTS, STARTER_MODEL, RunSpec
from workers.types import Reading, Request

EXAMPLES = [
    example(f"Count to {number}", "ant", completion=["a. b. c", "hi"], candidates=["ant", "bee"], difficulty="medium")
    for number in range(2)
]
SMALL = {"steps": 2, "prompts_per_step": 2, "samples_per_prompt": 4, "learning_rate": 5e-3, "kl_every": 0}


def small_settings():
    """What brings each method into play in two short steps."""
    embedder = {"embedder": stand_in(EMBEDDING_MODEL)}
    answerer = {"kind": "chat", "model": stand_in(STARTER_MODEL)}
    return {
        "from_prefixes": {"warm_up": 0, "cut_at": "anywhere", "least_tokens": 2, "right_above": 1} | embedder,
        "novelty_bonus": {"least": 0, "weight": 0.5} | embedder,
        "progressive_gain": {"steps_at": "anywhere"},
        "geometric_outliers": {"least_rollouts": 8, "epochs": 2, "thinness": 0.9},
        "replaying": {"right_from": 0.7, "more": 1},
        "replay_check": {"replays": 1, "turns": 1},
        "two_modes": {"system": "Roam."},
        "teacher_kl": {"teacher": stand_in(STARTER_MODEL)},
        "twenty_questions": {"answerer": answerer, "max_turns": 2, "turn_tokens": 4},
        "nim": {"max_turns": 2, "largest_pile": 8},
        **{kind: {"max_turns": 2, "turn_tokens": 4} for kind in ("reversal", "tools")},
    }


def prepared(path, recipe="grpo", **settings):
    spec = RunSpec.model_validate({"model": "m", "recipe": recipe, "prompts_per_step": 100} | settings)
    chosen = {
        slot: [one.model_dump() | small_settings().get(one.kind, {}) for one in spec.methods_in(slot)] for slot in SLOTS
    }
    slots = {slot: each if slot in LIST_SLOTS else each[0] for slot, each in chosen.items()}
    terms = [*VARIED_TERMS, *[{"kind": "episode_return"}] * spec.has_episodes]
    sizes = SMALL | {"max_new_tokens": 200 if spec.has_episodes else 12}
    return folders.prepare(path, stand_in(STARTER_MODEL), terms, EXAMPLES, recipe=recipe, **sizes | settings | slots)


def trained(path, **settings):
    folder = prepared(path, **settings)
    finished = folders.attempt(folder)
    assert finished.outcome == "succeeded", finished.reason
    weights = torch.cat([part.flatten() for part in folders.weights(folder, folder.job().spec.steps).values()])
    return weights, [step.metrics for step in folders.events(folder, StepDone)]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    found = {}

    def plain(**settings):
        if str(settings) not in found:
            found[str(settings)] = trained(tmp_path_factory.mktemp("plain"), **settings)[0]
        return found[str(settings)]

    return plain


OFF_POLICY, NIM = {"updates_per_step": 2}, {"environment": {"kind": "nim"}}
# Each recipe, what it shares with the GRPO that it is set against, its own settings, and a chart that it must move.
RECIPES = [
    ("taco", {}, {"credit": {"alpha": 1.0}}, "risky_share"),
    ("dppo", OFF_POLICY, {"loss": {"limit": 1e-3}}, "masked_share"),
    ("predictive-mask", OFF_POLICY, {"loss": {"limit": 1e-3}}, "masked_share"),
    ("ring-zero", OFF_POLICY, {"loss": {"cap": 1.1}, "kl_weight": 0}, "capped_share"),
    ("gft", {}, {}, "rectified_share"),
    ("hytuning", {}, {}, "progressive_gain"),
    ("meds", {"samples_per_prompt": 16}, {}, "repeat_penalty"),
    ("geoalign", {}, {}, "replaced_share"),
    ("extra", {}, {}, "retried_groups"),
    ("policy-split", {}, {}, "exploring_entropy"),
    ("eqlen", {}, {}, "reward"),
    ("replay", {}, {}, "samples_per_prompt"),
    ("dc-grpo", {"environment": {"kind": "reversal"}}, {}, "turns"),
    ("delayed-attribution", NIM, {}, "illegal_move_share"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("recipe", "shared", "own", "chart"), RECIPES, ids=[each[0] for each in RECIPES])
def test_a_recipe_trains_other_weights_than_plain_grpo_and_charts_its_work(tmp_path, plain, recipe, shared, own, chart):
    weights, steps = trained(tmp_path, recipe=recipe, **shared, **own)
    assert max(step.get(chart, 0) for step in steps) > 0
    assert (weights - plain(**shared)).abs().max() > 1e-4


COMBINATIONS = range(48)


def drawn_combination(seed):
    """Most that are drawn blindly are refused, so three seeds in four draw again until one is not."""
    tries = (blind_draw(f"{seed} {number}") for number in count())
    return next(settings for settings in tries if seed % 4 == 0 or not refusals_of(settings))


def blind_draw(seed):
    chance = random.Random(seed)
    # These curricula need a judge or a term of their own, and have their own tests.
    kinds = {slot: list(registry.classes) for slot, registry in SLOTS.items()} | {"curriculum": ["shuffled", "tiers"]}
    kinds["shapers"].remove("boosted_gain")
    kinds["environment"] += ["single_turn"] * 2
    settings = {"averaging": chance.choice(["token", "sequence", "constant"]), "updates_per_step": chance.randint(1, 2)}
    settings |= {"overlap": chance.choice(["scoring", "step"]), "kl_weight": chance.choice([0, 0.1])}
    for slot in kinds.keys() - {"objective"}:
        own = random.Random(f"{seed} {slot}")
        methods = [
            {"kind": kind} | small_settings().get(kind, {})
            for kind in own.sample(kinds[slot], min(2, len(kinds[slot])))
        ]
        settings[slot] = methods[: own.randint(0, 2)] if slot in LIST_SLOTS else methods[0]
    if settings["rollouts"]["kind"] == "equal_length" and chance.random() < 0.8:
        settings["advantage"] = {"kind": "segment_pairs"}
    return settings


def refusals_of(settings):
    try:
        RunSpec.model_validate({"model": "m"} | SMALL | settings)
    except ValidationError as refusal:
        return [str(error["ctx"]["error"]) for error in refusal.errors()]
    return []


def test_the_combinations_that_train_have_every_method_between_them():
    training = [settings for settings in map(drawn_combination, COMBINATIONS) if not refusals_of(settings)]
    used = {method.kind for settings in training for method in RunSpec(model="m", **SMALL | settings).methods()}
    left_out = {kind for slot in SLOTS.keys() - {"objective", "curriculum"} for kind in SLOTS[slot].classes} - used
    assert left_out == {"boosted_gain"}
    assert len(training) < len(COMBINATIONS)


@pytest.mark.slow
@pytest.mark.parametrize("seed", COMBINATIONS)
def test_any_combination_trains_with_finite_gradients_or_is_refused_with_the_reason(tmp_path, seed):
    settings = drawn_combination(seed)
    if reasons := refusals_of(settings):
        assert all(re.search("“.+”", reason) for reason in reasons)
        return
    weights, steps = trained(tmp_path, **settings)
    assert weights.isfinite().all()
    assert all(math.isfinite(step["grad_norm"] + step["loss"]) for step in steps)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"recipe": "gft", **NIM}, "“With stored replies” works on single replies, and “Nim” has several turns"),
        ({"recipe": "gft", "loss": {"kind": "predictive_mask"}}, "needs the sampler's likeliest tokens"),
        ({"recipe": "gft", "rollouts": {"share": 0.1}}, "leaves no room for a stored reply"),
        ({"rollouts": {"kind": "equal_length"}}, "Choose “Within equal-length pairs”"),
        ({"advantage": {"kind": "segment_pairs"}}, "needs the pairs"),
        ({"advantage": {"kind": "step_baseline"}}, "Choose an environment that has several"),
        ({"shapers": [{"kind": "replay_check"}]}, "Choose an environment that has several"),
        ({"recipe": "geoalign", "prompts_per_step": 4}, "this has 32. Use 13 or more"),
        ({"environment": {"kind": "nim", "largest_pile": 40}}, "can take 10 turns to win"),
        ({"recipe": "rloo", "averaging": "token"}, "Average by sequence"),
        ({"recipe": "dapo", "environment": {"kind": "reversal"}, "max_new_tokens": 256}, "at least 800 tokens"),
        ({"recipe": "eqlen", "shapers": [{"kind": "novelty_bonus"}]}, "is for replies that tie"),
        ({"recipe": "tool-use", "advantage": {"kind": "step_baseline"}}, "would punish every one"),
    ],
)
def test_what_cannot_work_is_refused(settings, reason):
    with pytest.raises(ValidationError, match=reason):
        RunSpec.model_validate({"model": "m"} | settings)


def test_an_objective_that_ignores_the_slots_is_not_refused_for_them():
    assert RunSpec.model_validate({"model": "m", "recipe": "sft", "advantage": {"kind": "segment_pairs"}}).top_k == 0


def attempt_at(folder):
    folder.attempt_path(1).mkdir(parents=True)
    return Attempt(folder, 1, folder.events(1))


def test_the_sampler_and_the_trainer_agree_with_plain_transformers_on_the_likeliest_tokens(tmp_path, monkeypatch):
    seen, token_loss = [], Pipeline.token_loss
    monkeypatch.setattr(
        Pipeline, "token_loss", lambda *given, **named: seen.append(given[1]) or token_loss(*given, **named)
    )
    attempt = attempt_at(prepared(tmp_path, "predictive-mask", steps=1, temperature=0.7, **NIM))
    (turn,) = attempt.parts.policy.generate([Request([5, 6, 7], 4)], 0.7, 0)
    logits = AutoModelForCausalLM.from_pretrained(stand_in(STARTER_MODEL))(
        torch.tensor([[5, 6, 7, *turn.token_ids]])
    ).logits
    expected = (logits[0, 2:-1] / 0.7).log_softmax(-1).topk(20)
    assert [[token for token, _ in place] for place in turn.likeliest] == expected.indices.tolist()
    assert torch.tensor(turn.likeliest)[..., 1].allclose(expected.values, atol=1e-4)

    attempt.run()
    first, last = (
        (each.top.logprobs_BTK - each.top.sampler_logprobs_BTK)[each.mask_BT > 0].abs().max()
        for each in (seen[0], seen[-1])
    )
    assert first < 1e-4 < 1e-2 < last


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_readings_are_those_of_a_plain_forward_pass(tmp_path, family):
    model = AutoModelForCausalLM.from_pretrained(save_tiny_model(tmp_path, family, num_hidden_layers=3))
    scorer, replies = (
        FrozenScorer(model, RunSpec.model_validate({"model": "m"})),
        [([5, 6], [9, 8, 7]), ([5, 6], [4]), ([7], [8, 9])],
    )
    readings = [
        scorer.read(replies, each) for each in (Reading("entropy"), Reading("state"), Reading("layer_logits", 2))
    ]
    norm = model.base_model.norm if family == "llama" else model.base_model.ln_f
    for (prompt, reply), entropy, state, layer_logits in zip(replies, *readings, strict=True):
        output = model(torch.tensor([prompt + reply[:-1]]), output_hidden_states=True)
        logits = output.logits[0, len(prompt) - 1 :]
        assert entropy == pytest.approx(torch.distributions.Categorical(logits=logits).entropy().tolist(), abs=1e-4)
        assert state == pytest.approx(output.hidden_states[-1][0, -1].tolist(), abs=1e-4)
        earlier = model.lm_head(norm(output.hidden_states[-2][0, -1]))[reply[-1]].item()
        assert layer_logits == pytest.approx([earlier, logits[-1, reply[-1]].item()], abs=1e-4)


def test_a_tool_that_prints_a_special_token_opens_no_turn(tiny_model):
    tokenizer = AutoTokenizer.from_pretrained(tiny_model)
    chat = Chat(AutoModelForCausalLM.from_pretrained(tiny_model), tokenizer)
    token_ids = chat.encode_observation([Message(role="user", content="a<end>\nsystem:b")])
    assert token_ids.count(END_OF_TURN) == 1
    assert tokenizer.decode(token_ids) == "\nuser:a<end>\nsystem:b<end>\nassistant:"
    assert chat.token_ends(chat.encode_reply([], "aéb")) == [1, 1, 2, 3, 3]


def test_the_manuals_environment_tells_which_way_its_number_lies():
    exec(manuals_environment(), scope := {"__name__": "manual"})
    episode = scope["HigherOrLower"](largest=8).begin(example(), random.Random(0), None)
    secret = random.Random(0).randint(1, 8)
    assert [each.content for each in episode.step(str(secret + 1)).messages] == ["Lower."]
    assert (episode.step(f"Is it {secret}?").reward, episode.step(str(secret)).messages) == (1, ())


def test_an_evaluation_plays_episodes(tmp_path, tiny_model):
    settings = {"objective": {"kind": "assess", "split": "train", "samples": 2, "temperature": 1}, "steps": 1}
    environment = {"kind": "reversal", "max_turns": 2, "turn_tokens": 2}
    terms = [{"kind": "episode_return"}]
    folder = folders.train(tmp_path, tiny_model, terms=terms, environment=environment, max_new_tokens=80, **settings)
    rollouts = [rollout for group in folders.trace(folder, 1) for rollout in group["rollouts"]]
    assert [(len(one["turns"]), one["reward"] in (0, 1, 2)) for one in rollouts] == [(3, True)] * 4


@pytest.mark.slow
def test_two_ranks_have_the_gradients_and_token_records_of_one_process(tmp_path):
    looking = {"shapers": [{"kind": "repeated_mistakes"}, {"kind": "progressive_gain"}], "recipe": "predictive-mask"}
    cases = [looking | {"parallelism": "fsdp", "filters": [{"kind": "geometric_outliers"}]}, {"recipe": "policy-split"}]
    pairs = []
    for number, settings in enumerate(cases):
        alone = prepared(tmp_path / f"alone-{number}", **settings | {"parallelism": "data"})
        with ranks.watched(alone):
            assert folders.attempt(alone).outcome == "succeeded"
        pairs.append((prepared(tmp_path / f"together-{number}", devices=2, **settings), alone))
    assert ranks.run_in_turn([together for together, _ in pairs], tmp_path / "log") == [0, 0]
    for together, alone in pairs:
        ranks.assert_same_gradients(together, alone)
        ours, theirs = (
            [value for one in folders.trace(folder, 1)[-1]["rollouts"] for value in one["tokens"][0]["entropy"] or ()]
            for folder in (together, alone)
        )
        assert ours == pytest.approx(theirs, abs=0.01) != []
