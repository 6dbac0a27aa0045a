"""Each template, through the real driver and engine, on a model that is partly right. CoAct has tests of its own."""

from collections import Counter, defaultdict
from pathlib import Path

import pytest

from tests.support.bench import column_of, prompts_of
from tests.support.pipelines import ROWS, launch, rows_of, stage, work
from tests.support.tiny_judges import save_tiny_embedding_model
from workers.records import read_trace

pytestmark = pytest.mark.django_db(transaction=True)

BRIEF_GRPO = {"steps": 1, "prompts_per_step": 4, "samples_per_prompt": 6, "evaluate": False}


def finished(model, template, stages, rows=ROWS, oracle=False, **settings):
    pipeline = work(launch(model, {"template": template, "score": "never", "stages": stages, **settings}, rows), oracle)
    assert pipeline.state == "succeeded", pipeline.reason
    return pipeline


def made_by(pipeline, name, round_number=1):
    return rows_of(stage(pipeline, name, round_number).dataset_version)


def first_step(run):
    """Each group's prompt and rollouts."""
    prompts = prompts_of(rows_of(run.dataset_version))
    return [(prompts[group["example_index"]], group["rollouts"]) for group in read_trace(run.folder.trace_path(1))]


def right_answers(sampled):
    """Counted from the text, and not from the reward."""
    counts = defaultdict(int)
    for row in sampled:
        counts[row.prompt[-1].content] += row.value("completion") == row.reference
    return counts


def follows(later, earlier):
    return Path(later.spec.model) == earlier.folder.output_path()


def test_grpo_samples_from_the_model_that_sft_trained(guessing_model):
    rows = [{"prompt": f"Riddle {number}", "answer": "3"} for number in range(10)]
    sft = {"learning_rate": 1e-2, "objective": {"epochs": 6}}
    pipeline = finished(guessing_model, "sft-then-grpo", {"sft": sft, "grpo": BRIEF_GRPO}, rows)
    grpo = stage(pipeline, "grpo").run
    replies = [rollout["text"][:1] for _, rollouts in first_step(grpo) for rollout in rollouts]
    assert follows(grpo, stage(pipeline, "sft").run)
    assert replies.count("3") >= 20  # Of 24. The starting model would say it about 6 times.


def test_after_the_pass_rate_filter_grpo_sees_only_the_mixed_prompts(guessing_model):
    pipeline = finished(guessing_model, "pass-rate-filter", {"sample": {"samples": 3}, "grpo": BRIEF_GRPO})
    counts = right_answers(made_by(pipeline, "sample"))
    mixed = {prompt for prompt, right in counts.items() if right in (1, 2)}
    grpo = stage(pipeline, "grpo").run
    assert 0 < len(mixed) < len(counts)
    assert sorted(prompts_of(rows_of(grpo.dataset_version))) == sorted(mixed)
    assert {prompt for prompt, _ in first_step(grpo)} <= mixed


def test_grpo_is_scored_by_the_reward_model_that_experts_labels_trained(guessing_model):
    rows = [{"prompt": f"Riddle {number}", "answer": "2"} for number in range(30)]
    stages = {
        "ask": {"budget": 16},
        "reward-model": {"learning_rate": 1e-2, "objective": {"epochs": 4}},
        "grpo": BRIEF_GRPO,
    }
    pipeline = finished(guessing_model, "labels-to-reward-to-grpo", stages, rows, oracle=True)
    pairs, grpo = made_by(pipeline, "pairs"), stage(pipeline, "grpo").run
    assert stage(pipeline, "ask").queue.items.count() == 16
    assert set(column_of(pairs, "chosen")) == {"2"}
    assert (grpo.spec.model, grpo.dataset_version) == (str(guessing_model), pipeline.dataset_version)
    (term,) = grpo.reward_version.spec.terms
    assert Path(term.model) == stage(pipeline, "reward-model").run.folder.output_path()

    rewards = defaultdict(set)
    for rollout in (rollout for _, rollouts in first_step(grpo) for rollout in rollouts):
        rewards[rollout["text"] == "2"].add(rollout["reward"])
    assert min(rewards[True]) > max(rewards[False])
    assert rewards[True] != {1}  # As the pipeline's own reward would have it.


def test_isopros_buffer_only_grows_and_its_weaker_tier_counts_for_more(guessing_model):
    # Greedily the model says 1, so it starts at 1/2 on the mixed tier and at 0 on the weak one.
    kinds = [("1", "mixed"), ("2", "mixed"), ("2", "weak"), ("1", "unseen")]
    rows = [{"prompt": f"Riddle {at}", "answer": answer, "tier": tier} for at, (answer, tier) in enumerate(kinds * 20)]
    stages = {"draw": {"leave_out": ["unseen"]}, "sample": {"samples": 6}, "train": {"kl_weight": 0.1}}
    pipeline = finished(guessing_model, "isopro", stages, rows, rounds=2, score="ends")
    first, second = (Counter(prompts_of(made_by(pipeline, "buffer", number))) for number in (1, 2))
    assert first == +Counter(right_answers(made_by(pipeline, "sample", 1)))
    assert second == first + Counter(right_answers(made_by(pipeline, "sample", 2))) != first

    train, baseline = stage(pipeline, "train", 2).run, pipeline.stages.first().score["by"]
    trained_on = rows_of(train.dataset_version)
    weights = dict(zip(column_of(trained_on, "tier"), column_of(trained_on, "weight"), strict=True))
    assert Counter(prompts_of(trained_on)) == second
    assert (weights.keys(), baseline["unseen"], baseline["weak"]) == ({"mixed", "weak"}, 1, 0)
    assert weights["mixed"] / weights["weak"] == pytest.approx(1 - baseline["mixed"])
    assert 0 < baseline["mixed"] < 1
    assert follows(train, stage(pipeline, "train", 1).run)
    # The KL is from the starting model, and not from where the round began.
    first_kl, second_kl = (run.metrics.first().values["kl"] for run in (stage(pipeline, "train", 1).run, train))
    assert abs(first_kl) < second_kl / 10


def test_nebula_narrows_its_supervised_stages_then_takes_medium_prompts_then_distils(guessing_model, tmp_path):
    teacher = tmp_path / "teacher"
    teacher.symlink_to(guessing_model)
    rows = [row | {"domain": "sums" if at % 3 else "words"} for at, row in enumerate(ROWS)]
    stages = {
        "grade": {"low": 0.3},
        "deduplicate": {"near": False},
        "select": {"count": 10, "embedder": str(save_tiny_embedding_model(tmp_path / "embedder"))},
        "grpo": BRIEF_GRPO,
        "distil": {"steps": 1, "evaluate": False, "objective": {"teachers": {"words": "sft-all"}}},
    }
    pipeline = finished(guessing_model, "nebula", stages, rows, models={"teacher": str(teacher)})
    runs = [stage(pipeline, name).run for name in ("sft-all", "sft-harder", "sft-hardest", "grpo", "distil")]
    selected, _, hardest, medium, _ = (rows_of(run.dataset_version) for run in runs)
    assert all(map(follows, runs[1:], runs))
    assert stage(pipeline, "responses").run.spec.model == runs[-1].spec.objective.teacher == str(teacher)
    assert runs[-1].spec.objective.teachers == {"words": str(runs[0].folder.output_path())}

    assert Counter(column_of(selected, "domain")) == {"sums": 5, "words": 5}
    assert column_of(selected, "completion") == column_of(selected, "reference")
    by_teacher, by_student = (right_answers(made_by(pipeline, name)) for name in ("responses", "sample"))
    assert set(prompts_of(hardest)) == {prompt for prompt in prompts_of(selected) if by_teacher[prompt] <= 2}
    assert set(prompts_of(medium)) == {prompt for prompt, right in by_student.items() if 2 <= right <= 6}
    assert follows(stage(pipeline, "sample").run, runs[2])
