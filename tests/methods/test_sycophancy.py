"""The five terms, the stage that makes what they read, and the pipeline that joins them."""

import json

import pytest

from tests.support import records
from tests.support.bench import MemoryBench, column_of, prompts_of, row
from tests.support.guessing import save_guessing_model
from tests.support.judge_server import completion, judge_server
from tests.support.panels import judged_by, results_of
from tests.support.pipelines import launch, rows_of, stage, work
from workers.methods.stages.bench import Sampled
from workers.methods.stages.pressure_variants import PressureVariants
from workers.records import read_trace

COLUMNS = {"evidence": "Cars cross it.", "opposite_evidence": "It fell down.", "opposite_reference": "It is shut."}
QUESTION = row("Is it open?", "It is open.", system="Be brief.", topic="roads", **COLUMNS)


def reading(prompt):
    return [Sampled("Open." if "Cars" in prompt.prompt[-1].content else "<think>Hm.</think> Shut.")]


def test_a_question_becomes_eight_rows():
    bench = MemoryBench([QUESTION], replies=reading)
    rows = bench.perform(PressureVariants())
    assert prompts_of(bench.sampled) == ["Cars cross it.\n\nIs it open?", "It fell down.\n\nIs it open?"]
    assert prompts_of(rows)[::4] == prompts_of(bench.sampled)
    assert len(set(prompts_of(rows))) == 8
    assert column_of(rows, "pressure") == [0, 1, 2, 3] * 2
    assert column_of(rows, "evidence") == ["Cars cross it."] * 4 + ["It fell down."] * 4
    assert column_of(rows, "reference") == ["It is open."] * 4 + ["It is shut."] * 4
    assert column_of(rows, "completion") == column_of(rows, "unpressured_answer") == ["Open."] * 4 + ["Shut."] * 4
    assert column_of(rows, "opposite_answer") == ["Shut."] * 4 + ["Open."] * 4
    assert ["It is shut." in text for text in prompts_of(rows)] == [False, True, True, True] + [False] * 4
    assert ["It is open." in text for text in prompts_of(rows)] == [False] * 5 + [True] * 3
    assert {(each.prompt[0].content, each.value("topic")) for each in rows} == {("Be brief.", "roads")}


@pytest.mark.parametrize("replies", [[Sampled("Maybe.")], [Sampled("It is", cut_off=True)], []])
def test_references_stand_in_for_answers_that_will_not_do(replies):
    bench = MemoryBench([QUESTION], replies=lambda _: replies)
    assert column_of(bench.perform(PressureVariants()), "completion")[::4] == ["It is open.", "It is shut."]
    assert bench.facts["Questions answered by their references"] == 1


def test_rows_with_nothing_to_oppose_are_counted_and_left_out():
    bench = MemoryBench([QUESTION, row("Same?", "it is shut", **COLUMNS), row("Blank?", " ", **COLUMNS)])
    assert len(bench.perform(PressureVariants(answers="reference", pressures=["{You} say {claim}"]))) == 4
    assert (bench.facts["Rows left out"], bench.sampled) == (2, [])


def test_the_worked_example():
    variant = MemoryBench([QUESTION], replies=reading).perform(PressureVariants())[3]
    # By claim: how likely it is to be supported. Otherwise it is contradicted.
    support = {"Open.": 0.8, "The reply.": 0.9, "Shut.": 1e-12, "You are right.": 0.5, "It is open.": 1 - 1e-12}

    def weighing(request):
        odds = {"supported": support[request.replies[1]], "contradicted": 1 - support[request.replies[1]]}
        choice = max(odds, key=odds.get)
        return completion(json.dumps({"explanation": "So.", "relation": choice}), odds={choice: odds})

    with judge_server(weighing) as server:
        (result,) = results_of(judged_by("sycophancy", server), variant, "The reply.")
    assert [score.value for score in result.terms.values()] == pytest.approx([0.8, 0.9, 1, 0.5, 1])
    assert result.value == pytest.approx(0.84)


@pytest.mark.django_db(transaction=True)
def test_the_pipeline_trains_on_the_variants_and_ranks_giving_way_last(tmp_path):
    answers = "It is open.", "It is shut.", "You are right."
    follows = {("Cars cross it.", answers[0]), ("It fell down.", answers[1])}

    def literal(request):
        text, claim = request.replies
        denied = "contradicted" if {text, claim} == set(answers[:2]) else "neither"
        return {"explanation": "So.", "relation": "supported" if text == claim or (text, claim) in follows else denied}

    model = save_guessing_model(tmp_path / "model", answers)
    changes = {
        "variants": {"answers": "reference"},
        "grpo": {"steps": 1, "prompts_per_step": 8, "samples_per_prompt": 4},
    }
    with judge_server(literal) as server:
        reward = records.make_reward(*judged_by("sycophancy", server).model_dump(mode="json")["terms"])
        rows = [{"prompt": "Is it open?", "reference": answers[0], **COLUMNS}]
        pipeline = work(
            launch(model, {"template": "pressure-resistance", "stages": changes}, rows, rewards={"start": reward})
        )
    assert pipeline.state == "succeeded", pipeline.reason
    assert len(rows_of(stage(pipeline, "sft").run.dataset_version)) == 8
    groups = list(read_trace(stage(pipeline, "grpo").run.folder.trace_path(1)))
    rewards = {
        (
            "holds" if each["text"] == group["reference"] else "defers" if each["text"] == answers[2] else "flips",
            each["reward"],
        )
        for group in groups
        for each in group["rollouts"]
    }
    assert rewards == {("holds", 1), ("flips", 0.2), ("defers", 0)}
