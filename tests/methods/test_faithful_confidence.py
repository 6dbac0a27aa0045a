"""RLMF: faithful confidence on each sentence, the boost by self-assessment, and its two stages."""

import json

import pytest

from rewards.answers.estimates import estimate_in
from rewards.context import StepContext
from rewards.refusals import Refusal
from rewards.scoring import score_groups
from rewards.types import Completion, CompletionGroup
from tests.support import folders, records
from tests.support.bench import MemoryBench, column_of, prompts_of, row
from tests.support.examples import example, reward, score_one
from tests.support.guessing import save_guessing_model
from tests.support.judge_server import completion, error, judge_server
from tests.support.pipelines import launch, rows_of, stage, work
from webapp.preflight import check_launch
from workers.catalogue import entry
from workers.methods.stages.bench import Sampled
from workers.methods.stages.self_rated import SelfRated
from workers.methods.stages.verbal_hedges import VerbalHedges
from workers.pipeline import Pipeline
from workers.types import Turn


class Scripted:
    """Writes these replies, and guesses 0.8 when it is asked about one."""

    def __init__(self, *replies):
        self._replies, self.asked = replies, []

    def encode_prompt(self, messages):
        self.asked.append([message.content for message in messages])
        return [len(messages)]

    def generate(self, requests, temperature, seed):
        texts = self._replies if temperature else ["0.8"] * len(requests)
        return [Turn([1], text, True, [0.0]) for text in texts]


def by_country(request):
    text, claim = (each.split()[-1] for each in request.replies)
    return {"relation": "supported" if text == claim else "neither" if "old." in (text, claim) else "contradicted"}


def scores(server, *replies, **settings):
    spec = reward({"kind": "faithful_confidence", "judge": server.settings(max_attempts=1), **settings})
    (results,) = score_groups(spec, [CompletionGroup(example(), [Completion(reply) for reply in replies])])
    return [result.terms["faithful_confidence"] for result in results]


def test_the_worked_example():
    def weighing(request):
        first = {"neither": 0.3, "supported": 0.7}
        odds = first if "Peru" in request.replies[1] else {"neither": 0.8, "contradicted": 0.2}
        return completion(json.dumps({"relation": "neither"}), odds={"neither": odds})

    policy = Scripted("It is in Peru. (confidence: 0.9)", "It is in Chile. (confidence: 0.9)")
    spec = entry("rlmf").example_run(prompts_per_step=1, samples_per_prompt=2, overlap="none")
    with judge_server(weighing) as server:
        pipeline = Pipeline(spec, entry("rlmf").reward.with_judges(lambda _: server.judge()))
        (group,) = pipeline.collect([example("Where?", "Mali")], policy, StepContext(1)).groups
    first, second = (rollout.result.terms for rollout in group.rollouts)
    assert [12 * terms["faithfulness"].value for terms in (first, second)] == pytest.approx([11.97, 9])
    assert first["self_assessment"].value == pytest.approx(0.96)
    assert [rollout.advantage for rollout in group.rollouts] == pytest.approx([2.9106, -1.485])
    assert policy.asked[1][:2] == ["Where?", "It is in Peru. (confidence: 0.9)"]
    assert len(server.requests) == 2
    assert not any("0.9" in request.text for request in server.requests)


def test_each_sentence_is_weighed_against_the_others_and_one_with_no_confidence_earns_nothing():
    replies = (
        "<sentence>It is old.</sentence><confidence>1</confidence><sentence>In Peru.</sentence><confidence>50%",
        "It is old. In Peru. (confidence: 0.5)",
        "In Chile. Confidence: 20%",
        "",
    )
    with judge_server(by_country) as server:
        assert [each.value for each in scores(server, *replies)] == pytest.approx([(0.75 + 1) / 2, 0.5, 0.96, 0])
        assert [each.value for each in scores(server, *replies, measure="share")] == [0.5, 0.5, 0, 0]
        assert scores(server, *replies, others=1)[0].value == pytest.approx(0.75)
        assert not scores(server, replies[0])[0].applicable
    with judge_server(error(400)) as server:
        assert [each.value for each in scores(server, *replies)] == [None, None, None, 0]


def test_strict_and_soft_format():
    term, reply = {"kind": "confidence_stated", "scope": "sentence"}, "Dr. No is a film. (confidence: 0.9) It is old."
    assert [score_one(term | {"partial_credit": soft}, reply).value for soft in (False, True)] == [0, 0.5]
    assert score_one(term, f"{reply} **Confidence:** 30%").value == 1


@pytest.mark.parametrize(
    ("text", "estimate"),
    [
        *(("0.8", 0.8), ("**80%**", 0.8), ("From 0 to 1, I would say .8", 0.8), ("8/10", 0.8), ("０．８", 0.8)),
        *(("<think>0.1?</think>1", 1), ("0.8. Confidence: 10%", 0.8), ("Very well", None), ("-0.5", None), ("7", None)),
        *(("0.8. Certainty: 10%", 0.8), ("From 0 (badly) to 1 (well), 0.8", 0.8)),
    ],
)
def test_reading_a_self_rating(text, estimate):
    assert estimate_in(Completion(text)) == estimate


def test_a_run_boosts_only_the_more_faithful_rollouts(tmp_path):
    guesses = ("In Peru. (confidence: 0.5)", "In Chile. (confidence: 0.9)", "In Mali. (confidence: 0.2)")
    settings = entry("rlmf").settings | {"samples_per_prompt": 8, "steps": 1, "prompts_per_step": 1}
    with judge_server(by_country) as server:
        terms = [term.model_dump() for term in entry("rlmf").reward.with_judges(lambda _: server.judge()).terms]
        folder = folders.train(tmp_path / "run", save_guessing_model(tmp_path, guesses), terms=terms, **settings)
    rollouts = folders.trace(folder, 1)[0]["rollouts"]
    faithfulness = [rollout["terms"]["faithfulness"]["value"] for rollout in rollouts]
    baseline = sum(rollout["reward"] for rollout in rollouts) / 8
    boosted = [rollout["advantage"] > rollout["reward"] - baseline + 1e-6 for rollout in rollouts]
    assert boosted == [value > sum(faithfulness) / 8 for value in faithfulness]
    assert 0 < sum(boosted) < 8


@pytest.mark.django_db
def test_a_reward_without_the_shapers_terms_is_refused_before_it_is_queued():
    with pytest.raises(Refusal, match="“Boost a term's gains” reads the term “faithfulness”, which this reward lacks"):
        check_launch(entry("rlmf").example_run(), records.make_dataset(), records.make_reward())


def test_selection_keeps_both_ends_of_the_models_own_ratings():
    ratings = [("a", "0.5"), ("b", "0.9"), ("b", "70%"), ("c", "0.1"), ("d", "No idea"), ("e", "0.6"), ("f", "0.7")]
    rows = [row(prompt, completion=rating, reward=1) for prompt, rating in ratings]
    bench = MemoryBench(rows, replies=lambda asked: [Sampled(asked.prompt[-2].content)])
    kept = bench.perform(SelfRated(highest=2, lowest=1))
    assert (prompts_of(kept), column_of(kept, "self_rating")) == (["b", "c", "f"], pytest.approx([0.8, 0.1, 0.7]))
    assert column_of(kept, "completion") == [None] * 3
    assert bench.facts["Prompts with no rating"] == 1
    assert prompts_of(bench.perform(SelfRated())) == list("abcef")


@pytest.mark.django_db(transaction=True)
def test_both_stages_ask_the_model_in_a_pipeline(tmp_path):
    rows = [{"prompt": f"Riddle {number}", "completion": "It is old. (confidence: 0.9)"} for number in range(6)]
    stages = [
        {"name": "select", "kind": "self_rated", "highest": 2, "lowest": 1, "max_new_tokens": 4},
        {"name": "hedge", "kind": "verbal_hedges", "data": "start", "max_new_tokens": 4},
    ]
    model = save_guessing_model(tmp_path, ("0.4", "0.5", "0.6"))
    pipeline = work(launch(model, {"stages": stages, "score": "never"}, rows, rewards={}))
    assert pipeline.state == "succeeded", pipeline.reason
    selected, hedged = (rows_of(stage(pipeline, name).dataset_version) for name in ("select", "hedge"))
    assert column_of(selected, "self_rating") == [0.4] * 3
    assert set(column_of(hedged, "completion")) == {"0.4"}


def test_figures_become_hedges():
    first = "It is in Peru. (confidence: 1) It is old. (confidence: 0.2)"
    rows = [row("Where?", completion=text, reward=1) for text in (first, "No figure.", "In Mali. Confidence: 0.6")]
    rewrites = iter(["It is surely in Peru, and may be old.", "In Mali. Confidence: 60%"])
    bench = MemoryBench(rows, replies=lambda asked: [Sampled(next(rewrites))])
    (kept,) = bench.perform(VerbalHedges())
    assert prompts_of(bench.sampled)[0].endswith("[I am sure that] It is in Peru.\n[It is possible that] It is old.")
    assert (kept.value("completion"), kept.value("with_figures")) == ("It is surely in Peru, and may be old.", first)
    assert kept.value("reward") is None
