"""The games that are shipped."""

import re
from random import Random

import pytest

from rewards.context import StepContext
from tests.support.examples import ODD_REPLIES, example
from tests.support.judge_server import error, judge_server
from tests.support.scripted import RETURN, Scripted, Steps, rollouts_of, trained_text
from workers.engine.prompts import fit_examples
from workers.examples import ExampleFile, encode_example
from workers.methods.environments.reversal import Reversal, habits
from workers.methods.environments.twenty_questions import information_gain
from workers.spec import RunSpec
from workers.types import Prompt


def best_move(text):
    return str(int(re.findall(r"left: (\d+)", text)[-1]) % 4 or 1)


def nim(pile=9, **settings):
    return Steps(
        RETURN,
        recipe="delayed-attribution",
        samples_per_prompt=2,
        examples=[example("Play.", pile=pile)],
        environment=settings,
    )


def test_moves_in_nim_earn_the_result_and_an_illegal_one_earns_minus_1():
    (won, _) = rollouts_of(nim(pile=5).take(lambda text: best_move(text) if "Not allowed" in text else "12"))
    assert ([turn.reward for turn in won.replies], won.reward) == ([-1, 1, 1], 1)


def test_legal_moves_of_an_unfinished_game_are_masked():
    (rollout, _) = rollouts_of(nim().take(["One", "1", "no", "no", "4", "4"]))
    assert ([turn.reward for turn in rollout.replies], rollout.reward) == ([None, -1, -1], -1)
    assert trained_text(rollout) == "no$4$"


def test_groups_take_turns_to_move_first_and_a_winner_meets_stronger_opponents():
    steps = nim(games=2, win_rate=0.5, skills=[0.0, 1.0])
    first, second = (steps.take(best_move) for _ in range(2))
    assert [batch.context.recorded["opponent_skill"] for batch in (first, second)] == [[0], [1]]
    assert first.groups[0].prompt.example.prompt[-1].content.endswith("Stones left: 9. How many do you take?")
    assert (
        second.groups[0].prompt.example.prompt[-1].content.endswith("I take 1. Stones left: 8. How many do you take?")
    )
    assert [one.reward for one in rollouts_of(first) + rollouts_of(second)] == [1, 1, -1, -1]


def test_a_loser_stays_with_its_opponent():
    steps = nim(games=2)
    assert [steps.take(lambda _: "0").context.recorded["opponent_skill"] for _ in range(3)] == [[0]] * 3


def test_every_evaluation_plays_the_same_games():
    prompts = [Prompt(index, example("Play.")) for index in range(6)]
    played = [nim().pipeline.answer(prompts, Scripted(lambda _: "1"), StepContext(step, seed=step)) for step in (0, 7)]
    first, second = ([(group.prompt_ids, group.rollouts[0].token_ids) for group in groups] for groups in played)
    assert first == second
    assert len(set(map(str, first))) > 3


def test_reversal_learnings_published_example():
    assert habits("AAABBA", [1, 0, 0, 1, 0, 1]) == pytest.approx((1.0, 0.6667), abs=5e-5)


def rounds(choose, **settings):
    environment = Reversal(pay_rate=1, **settings)
    episode = environment.begin(example(), Random(1), StepContext())
    return [episode.step(choose(at)).note[0] for at in range(environment.max_turns)], episode.settle()


def test_a_state_ends_after_eight_best_choices_or_at_its_limit_and_a_tie_only_at_its_limit():
    best, outcome = rounds(lambda _: "A", max_turns=49)
    assert "".join(best) == "A" * 8 + "B" * 20 + "B" * 20 + "A"  # The tie's note begins with “Both”.
    assert (outcome.metrics["win_stay"], outcome.metrics["lose_shift"]) == (1, 0)
    assert outcome.metrics["perseveration"] == (41 + 0) / 2


@pytest.mark.parametrize(
    ("reply", "is_choice"), [("**B**", True), ("a.", True), ("I pick A", True), ("a door", False), ("", False)]
)
def test_what_counts_as_a_choice(reply, is_choice):
    assert rounds(lambda _: reply, max_turns=1)[1].metrics["no_choice_share"] == (not is_choice)


@pytest.mark.parametrize(("chances", "bits"), [([1, 1, 0, 0], 1), ([1, 0, 0, 0], 0.811278), ([0.9, 0.1], 0.531004)])
def test_asigs_published_example(chances, bits):
    assert information_gain(chances) == pytest.approx(bits, abs=1e-6)


ANIMALS = ["dog: barks", "lion: roars", "sea lion: swims", "cod: swims"]


def twenty_questions(server, candidates=ANIMALS, **settings):
    environment = {"answerer": server.settings(), "max_turns": 3, "information_from": 1} | settings
    examples = [example("An animal.", "Sea lion", candidates=candidates)]
    return Steps(RETURN, recipe="asig", samples_per_prompt=2, examples=examples, environment=environment)


def swimmers(request):
    return {"explanation": "", "answer": "yes" if ": swims" in request.text else "no"}


@pytest.mark.parametrize(
    "candidates", [ANIMALS, "\n".join(ANIMALS), "; ".join(ANIMALS), dict(each.split(": ") for each in ANIMALS)]
)
def test_a_question_earns_its_information_and_the_outcomes_that_follow(candidates):
    with judge_server(swimmers) as server:
        steps = twenty_questions(server, candidates)
        good, poor = rollouts_of(steps.take(["Can it swim?", "A dog?", "Is it a sea lion?", "Dogs?", ""]))
    assert "cod, dog, lion, sea lion." in steps.policy.batches[0][0]
    assert [turn.text for turn in good.turns[1::2] + poor.turns[1::2]] == ["Yes.", "No.", "No."]
    assert [turn.reward for turn in good.replies] == pytest.approx([1 + (-0.05 + 0.9 * 0.95) / 1.9, 1 + 0.95])
    assert [turn.reward for turn in poor.replies] == pytest.approx([0.811278 - 0.05, -0.05, -0.05])
    assert (good.reward, poor.reward, poor.truncated) == (pytest.approx(0.9), pytest.approx(-0.15), False)
    assert len(server.requests) <= 4


@pytest.mark.parametrize(
    ("secret", "asked", "says", "wins"),
    [
        ("cat", "I think it's a CAT!", "no", True),
        ("cat", "Is it bigger than a cat?", "no", False),
        ("elephant", "Is it bigger than a cat?", "yes", False),
        ("elephant", "Is it an ant or an elephant?", "yes", False),
        ("猫", "是猫吗？", "yes", True),
        ("猫", "是熊猫吗？", "yes", False),
        ("고양이", "고양이인가요?", "yes", True),
    ],
)
def test_a_question_that_only_mentions_a_candidate_goes_to_the_answerer(secret, asked, says, wins):
    row = example("An animal.", secret, candidates=["cat", "ant", "elephant", "猫", "熊猫", "고양이"])
    with judge_server({"explanation": "", "answer": says}) as server:
        environment = {"answerer": server.settings(), "max_turns": 2, "penalty": 0}
        steps = Steps(RETURN, recipe="asig", samples_per_prompt=2, examples=[row], environment=environment)
        rollout, _ = rollouts_of(steps.take([asked, asked, "", ""]))
    assert [turn.text for turn in rollout.turns[1::2]] == ([] if wins else [f"{says.capitalize()}."])
    assert rollout.reward == wins


def test_information_earns_nothing_before_its_step():
    with judge_server(swimmers) as server:
        (rollout, _) = rollouts_of(twenty_questions(server, information_from=2, max_turns=1).take(["Can it swim?"] * 2))
    assert rollout.replies[0].reward == pytest.approx(-0.05)


def test_an_answerer_that_fails_leaves_the_episode_unscored():
    with judge_server(error(500, "Overheated")) as server:
        asked, guessed = rollouts_of(twenty_questions(server).take(["Has it fur?", "A sea lion?"]))
    assert (asked.reward, "Overheated" in asked.result.error, guessed.reward) == (None, True, 0.95)


@pytest.mark.parametrize("kind", ["nim", "reversal", "tools"])
def test_any_odd_reply_gets_a_real_reward(kind):
    replies = iter(ODD_REPLIES * 50)
    steps = Steps(
        RETURN, samples_per_prompt=len(ODD_REPLIES), environment={"kind": kind, "max_turns": 3, "turn_tokens": 0}
    )
    assert None not in [one.reward for one in rollouts_of(steps.take(lambda _: next(replies)))]


def test_rambling_to_the_limit_is_no_better_than_an_illegal_move():
    batch = nim(turn_tokens=0, illegal_moves=1).take(["x" * 3000, "9"])
    assert [(one.replies[0].reward, one.advantage) for one in rollouts_of(batch)] == [(-1, 0), (-1, 0)]


def test_a_question_that_rambles_to_the_limit_pays_for_every_turn():
    with judge_server(swimmers) as server:
        (rambled, _) = rollouts_of(twenty_questions(server, turn_tokens=0).take(["x" * 3000, "A sea lion?"]))
    assert (rambled.replies[0].reward, rambled.reward) == pytest.approx((-0.15, -0.15))


@pytest.mark.parametrize(
    ("settings", "held_out_too"),
    [({"recipe": "tool-use"}, True), ({"recipe": "policy-split"}, False), ({"curriculum": {"kind": "tiers"}}, False)],
)
def test_what_methods_add_to_a_prompt_counts_against_the_context(tmp_path, settings, held_out_too):
    path = tmp_path / "rows.jsonl"
    path.write_bytes(b"".join(encode_example(example(text, difficulty="hard")) for text in ("Q", "Q" * 390)))
    spec = RunSpec.model_validate({"model": "m", "skip_long_prompts": True, "max_new_tokens": 100} | settings)
    fitted = (fit_examples(ExampleFile(path), split, Scripted([]), spec, 500) for split in ("training", "held-out"))
    assert [each.skipped for each in fitted] == [1, held_out_too]
