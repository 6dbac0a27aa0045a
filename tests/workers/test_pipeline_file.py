"""A pipeline's file, and the wiring that it may and may not have."""

import pytest
import tomli_w

from rewards.refusals import Refusal
from tests.support.examples import reward
from workers.methods.stages.slot import Shape
from workers.run_file import RunFile
from workers.staging.file import PipelineFile, is_pipeline, spec_from
from workers.staging.templates import templates
from workers.staging.wiring import Given, Miswired, check_wiring, sources

COLUMNS = frozenset({"prompt", "reference", "tier"})
EXACT = {"start": reward({"kind": "exact_match"})}
SAMPLE, VOTE, DPO = {"kind": "sample"}, {"kind": "vote"}, {"recipe": "dpo"}


def parsed(**values):
    return PipelineFile.from_toml(tomli_w.dumps({"model": "a/b", "dataset": "train.jsonl", **values}).encode())


def check(stages, rewards=EXACT, held_out=COLUMNS, **settings):
    spec = spec_from({"model": "a/b", "stages": stages, **settings}, "test")
    check_wiring(spec, Given({"start": Shape(COLUMNS)}, rewards, held_out))
    return spec


@pytest.mark.parametrize("name", templates())
def test_a_template_written_out_reads_back_the_same(name):
    others = {
        "datasets": {"demos": {"dataset": "demos.csv", "columns": {"prompt": "q"}}},
        "rewards": {"kind": "k.toml"},
    }
    file = parsed(template=name, seed=7, **others)
    assert PipelineFile.from_toml(file.to_toml().encode()) == file
    assert file.spec.base_run.seed == 7


def test_a_templates_stages_are_changed_by_name():
    spec = parsed(recipe="coact", stages={"review": {"budget": 5}, "train": {"objective": {"epochs": 2}}}).spec
    review, train = spec.stages[3], spec.stages[-1].objective
    assert (review.budget, train.epochs, train.beta, train.nll_weight) == (5, 2, 0.5, 1)
    assert [is_pipeline({"recipe": recipe}) for recipe in ("coact", "dpo")] == [True, False]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"template": "coact", "round": 2}, "round: There is no such setting. Did you mean “rounds”?"),
        ({"template": "coact", "learning_rate": 1e-4}, "set this on each stage"),
        ({"template": "coact", "stages": {"reviews": {}}}, "stages.reviews: The template's stages are"),
        ({"template": "coatc"}, "Did you mean “coact”?"),
        (
            {"stages": [{"kind": "draw", "cont": 2}]},
            r"stages\[1\]: cont: There is no such setting. Did you mean “count”?",
        ),
        ({"stages": [{"recipe": "sft", "lerning_rate": 1}]}, "Did you mean “learning_rate”?"),
        ({"stages": [{"kind": "sft"}]}, 'Write kind = "train" and recipe = "sft"'),
        ({"stages": [{"kind": "shuffle"}]}, "There is no kind “shuffle”"),
        ({"stages": [{"kind": "draw", "name": "start"}]}, "Choose another name"),
        ({"stages": {"review": {"budget": 5}}}, "name the `template` that these change"),
        ({"stages": []}, "from 1 to 40 stages"),
    ],
)
def test_a_mistake_in_the_file_is_named(values, cause):
    with pytest.raises(Refusal, match=cause):
        parsed(**values)


def test_a_pipelines_file_is_not_taken_for_a_runs():
    with pytest.raises(Refusal, match="is a pipeline's file"):
        RunFile.from_toml(parsed(template="coact").to_toml().encode())


def test_a_wire_left_alone_comes_from_the_nearest_stage_above_that_makes_it():
    spec = check([SAMPLE, VOTE, {"recipe": "reward-model"}, {"recipe": "grpo", "data": "start"}], rewards=EXACT)
    assert [sources(spec, at, "data") for at in range(4)] == [("start",), ("sample",), ("vote",), ("start",)]
    assert [sources(spec, at, "reward") for at in (0, 3)] == [("start",), ("reward-model",)]


@pytest.mark.parametrize(
    ("stages", "position", "field", "cause"),
    [
        ([SAMPLE, DPO], 1, "data", "needs a “chosen” .* but the data from “sample” has"),
        ([SAMPLE | {"samples": 1}, VOTE], 1, "data", "needs several replies"),
        ([VOTE | {"data": "sample"}, SAMPLE], 0, "data", "“sample” has not run yet"),
        ([SAMPLE, VOTE | {"data": "sampel"}], 1, "data", "Did you mean “sample”?"),
        ([SAMPLE, SAMPLE | {"name": "again", "model": "sample"}], 1, "model", "“sample” makes data, not a model"),
        ([{"kind": "draw", "column": "task"}], 0, "column", "Name a column that it has"),
        ([SAMPLE, SAMPLE], 1, "name", "Another stage or input has this name"),
        (
            [{"kind": "generate_prompts", "verified_only": False}, SAMPLE],
            1,
            "data",
            "“exact_match” needs a “reference”",
        ),
        ([{"recipe": "sft"}, {"recipe": "on-policy-distillation", "objective": {"teacher": "stf"}}], 1, None, "“sft”"),
        ([{"recipe": "on-policy-distillation"}], 0, "teacher", "needs a teacher"),
        (
            [{"recipe": "on-policy-distillation", "objective": {"teacher": "sft"}}, {"recipe": "sft"}],
            0,
            None,
            "not run yet",
        ),
    ],
)
def test_wiring_that_cannot_work_is_refused_at_its_stage_and_field(stages, position, field, cause):
    with pytest.raises(Miswired, match=cause) as refused:
        check(stages)
    assert (refused.value.position, refused.value.field) == (position, field)


def test_one_reply_from_each_of_two_sources_is_enough_to_compare():
    one = SAMPLE | {"samples": 1, "data": "start"}
    assert check([one, one | {"name": "other"}, VOTE | {"data": ["sample", "other"]}]).stages[2].data == (
        "sample",
        "other",
    )


def test_what_needs_a_reward_or_a_held_out_score_is_refused_without_one():
    with pytest.raises(Miswired, match="It needs a reward"):
        check([{"recipe": "grpo"}], rewards={})
    with pytest.raises(Refusal, match="A stall is judged by the held-out score"):
        check([{"recipe": "grpo"}], held_out=None, rounds=3, patience=1)
    assert check([SAMPLE | {"score": False}, VOTE, DPO], rewards={}).rounds == 1


@pytest.mark.parametrize(
    ("scores", "stalled"),
    [([0.2], False), ([0.2, 0.1], False), ([0.2, 0.1, 0.2], True), ([0.2, 0.1, 0.3], False), ([0.2, 0.21, 0.24], True)],
)
def test_a_stall_is_so_many_rounds_that_do_not_beat_the_best_by_enough(scores, stalled):
    assert check([{"recipe": "grpo"}], rounds=9, patience=2, min_gain=0.05).has_stalled(scores) == stalled
