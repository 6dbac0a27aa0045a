"""What changes under a pipeline that is under way: its settings, its labels, its experts, or the code that it names."""

import pytest

from rewards.refusals import Refusal
from tests.support import records
from tests.support.pipelines import NO_SCORE, PAIRS, REVIEW, as_a_worker, by_experts, label, launch, stage
from webapp.actions.attempts import end_attempt
from webapp.actions.labels import withdraw_label
from webapp.actions.pipelines import amend_pipeline, go_on_early, stop_pipeline
from webapp.models import Label, Outcome, Pipeline, Role, Run, User
from workers.staging.file import spec_from

pytestmark = pytest.mark.django_db(transaction=True)

AT_RANDOM = REVIEW | {"selection": "random"}


def waiting(rows=PAIRS, **settings):
    pipeline = launch("a/model", {"stages": [AT_RANDOM], "rounds": 2, **NO_SCORE, **settings}, rows)
    assert as_a_worker(pipeline) == "waiting"
    return pipeline


def amend(pipeline, **settings):
    stop_pipeline(pipeline)
    given = {"model": "a/model", "max_new_tokens": 4, "stages": [AT_RANDOM], "rounds": 2, **NO_SCORE, **settings}
    amend_pipeline(pipeline, spec_from(given, "test"))


def items(pipeline, round_number=1):
    return list(stage(pipeline, "review", round_number).queue.items.all())


def experts_of(pipeline, round_number):
    return sorted(stage(pipeline, "review", round_number).queue.experts.values_list("username", flat=True))


def test_a_pipeline_that_cannot_be_moved_on_fails_and_holds_up_no_other():
    sound, broken = waiting(rounds=1), waiting()
    Pipeline.objects.filter(pk=broken.pk).update(definition=broken.definition | {"stages": [{"kind": "uninstalled"}]})
    broken.stages.update(state="done")
    label(items(sound))
    assert (as_a_worker(sound), as_a_worker(broken)) == ("succeeded", "failed")
    assert "uninstalled" in broken.reason


def test_changes_to_an_earlier_rounds_labels_do_not_cost_this_round_its_own():
    pipeline = waiting()
    first, *late = items(pipeline)
    label([first])
    go_on_early(stage(pipeline, "review"))
    assert as_a_worker(pipeline) == "waiting"
    withdraw_label(Label.objects.get())
    label([*late, *items(pipeline, 2)])
    assert as_a_worker(pipeline) == "succeeded"
    assert len(by_experts(stage(pipeline, "review", 2))) == 3


def test_a_stage_that_has_asked_experts_finishes_its_round_with_the_settings_that_it_asked_by():
    other = records.make_dataset([row | {"prompt": f"Other {row['prompt']}"} for row in PAIRS], "Other", 0)
    pipeline = launch("a/model", {"stages": [AT_RANDOM], "rounds": 2, **NO_SCORE}, PAIRS, {"other": other})
    as_a_worker(pipeline)
    label(items(pipeline))
    with pytest.raises(Refusal, match="Keep the seed"):
        amend(pipeline, seed=1)
    amend(pipeline, stages=[REVIEW | {"budget": 2, "data": "other"}])
    assert as_a_worker(pipeline) == "waiting"
    assert len(by_experts(stage(pipeline, "review"))) == 3
    assert [item.prompt[-1]["content"] for item in items(pipeline, 2)] == ["Other Riddle 1", "Other Riddle 2"]


def test_new_experts_take_over_the_open_queue_and_the_next_round_leaves_out_one_who_has_gone():
    for name in ("ada", "bob", "cy"):
        records.make_user(name, Role.EXPERT)
    pipeline = waiting(experts=["ada"])
    amend(pipeline, experts=["bob", "cy"])
    assert experts_of(pipeline, 1) == ["bob", "cy"]
    User.objects.filter(username="cy").update(is_active=False)
    label(items(pipeline))
    assert as_a_worker(pipeline) == "waiting"
    assert experts_of(pipeline, 2) == ["bob"]


def test_a_held_out_score_that_fails_can_be_turned_off():
    stages = [{"kind": "draw"}]
    pipeline = launch("a/model", {"stages": stages})
    as_a_worker(pipeline)
    end_attempt(records.claimed(Run.objects.get()), Outcome.FAILED, "The judge is down.", "Wait.")
    assert as_a_worker(pipeline) == "failed"
    amend(pipeline, stages=stages, rounds=1)
    assert as_a_worker(pipeline) == "succeeded"
    assert [each.state for each in pipeline.stages.all()] == ["skipped", "done"]


def test_a_large_queue_is_opened_in_few_queries_since_other_writers_wait_for_it(django_assert_max_num_queries):
    rows = [PAIRS[0] | {"prompt": f"Riddle {number}", "rejected": f"Wrong {number}"} for number in range(500)]
    pipeline = launch("a/model", {"stages": [AT_RANDOM | {"budget": 400}], **NO_SCORE}, rows)
    with django_assert_max_num_queries(200):
        assert as_a_worker(pipeline) == "waiting"
    asked = stage(pipeline, "review").queue.items.filter(replies__position=1).values_list("prompt", "replies__text")
    assert [prompt[0]["content"].split()[1] == reply.split()[1] for prompt, reply in asked] == [True] * 400


@pytest.mark.parametrize(
    "train", [{"recipe": "dpo"}, {"recipe": "on-policy-distillation", "objective": {"teacher": "a/b"}}]
)
def test_a_stage_that_needs_no_reward_trains_on_data_that_the_pipelines_reward_cannot_read(train):
    other = records.make_dataset([row | {"prompt": f"Other {row['prompt']}"} for row in PAIRS], "Other")
    rewards = {"start": records.make_reward({"kind": "exact_match", "column": "tier"})}
    for data, reward in (("other", None), ("start", rewards["start"])):
        rows = [row | {"tier": "easy"} for row in PAIRS]
        pipeline = launch("a/model", {"stages": [train | {"data": data}], **NO_SCORE}, rows, {"other": other}, rewards)
        as_a_worker(pipeline)
        assert pipeline.stages.get().errand.error == ""
        assert pipeline.stages.get().run.reward_version == reward
