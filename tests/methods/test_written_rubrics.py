"""A rubric writer that is trained beside the policy: its rewards, its gradients and its checkpoints."""

import io
import math
import shutil

import pytest
import torch
from peft import AutoPeftModelForCausalLM
from pydantic import ValidationError

from rewards import local_models
from rewards.additions import Decision
from rewards.context import StepContext
from rewards.criteria import Criterion
from rewards.rubric_writing.reading import criteria_in
from rewards.scoring import score_groups
from rewards.types import Completion, CompletionGroup
from tests.support import folders, ranks
from tests.support.examples import example, reward
from tests.support.judge_server import error, judge_server, sensible
from tests.support.two_roles import SETTINGS, save_writing_model, written_rubrics
from workers.catalogue import entries
from workers.events import Evaluated, StepDone
from workers.inference.caller import Caller
from workers.inference.preflight import preflight
from workers.inference.requests import Preflight, Split
from workers.records import read_trace
from workers.spec import RunSpec

# The test judge finds a criterion met when its last word is in the reply.
RUBRIC = "1. Names a cat [points: 5]\n2. Names a dog [points: 3]\n3. Names a rat [points: -2]"
REPLIES = ["cat dog", "dog", "cat", "rat"]  # They earn 8, 3, 5 and -2.
REVISED = {"rat": "cat dog rat", "cat dog": "cat rat", "dog": "dog", "cat": "cat dog rat"}  # 6, 3, 3 and 6.


class Scripted:
    """Both roles. Its revisions raise the mean score from 0.55 to 0.65."""

    policy_max_new_tokens = 8

    def __init__(self, *rubrics):
        self.rubrics, self.results = rubrics, []

    def write(self, requests, count):
        if requests and isinstance(requests[0], tuple):
            return [CompletionGroup(example(), [Completion(text) for text in self.rubrics]) for _ in requests]
        return [Completion(REVISED[conversation[-2].content]) for conversation in requests]

    def reward(self, written, results):
        self.results = results


@pytest.fixture
def cosine(monkeypatch):
    """Sets the cosine between any two criteria."""

    def set_to(value):
        def embed(model, texts):
            own = {text: place for place, text in enumerate(dict.fromkeys(texts))}
            return [[value**0.5, *((1 - value) ** 0.5 * (own[text] == at) for at in range(9))] for text in texts]

        monkeypatch.setattr(local_models, "embed", embed)

    set_to(0.4)
    return set_to


def scored(server, *rubrics, context=None, gold=(), **settings):
    (term,) = entries()["evorubrics"].reward.terms
    spec = reward(term.model_dump() | {"judge": server.settings(max_attempts=1)} | settings)
    context = context or StepContext(1)
    context.training = True
    context.policy = context.second_role = roles = Scripted(*rubrics)
    asked = example().model_copy(update={"rubric": gold})
    (results,) = score_groups(spec, [CompletionGroup(asked, list(map(Completion, REPLIES)), index=0)], context)
    return [result.value for result in results], roles.results


def test_the_worked_example(cosine):
    with judge_server() as server:
        answers, (writer, _) = scored(server, RUBRIC, RUBRIC)
    assert answers == pytest.approx([1, 0.5, 0.7, 0])
    terms = {name: score.value for name, score in writer.terms.items()}
    assert terms == pytest.approx({"discrimination": 0.364005, "diversity": 0.3, "reflection": 0.1}, abs=1e-5)
    assert writer.value == pytest.approx(0.254668, abs=1e-5)


def test_the_base_mode_penalises_criteria_that_are_alike(cosine):
    cosine(0.9)
    with judge_server() as server:
        _, (writer, _) = scored(server, RUBRIC, RUBRIC, mode="base")
    assert writer.value == pytest.approx(0.3 * 0.364005 + 0.6 * 0.1 - 0.1 * 0.1, abs=1e-5)


def test_the_supervised_mode_marks_revisions_by_the_gold_rubric_and_rates_likeness_to_it(cosine):
    def judge(request):
        return {"explanation": "Close.", "score": 8} if "experts' rubric" in request.text else sensible(request)

    with judge_server(judge) as server:
        gold = (Criterion(text="Names a rat", points=4),)  # One reply meets it, and three revisions do.
        answers, (writer, _) = scored(server, RUBRIC, RUBRIC, mode="supervised", gold=gold)
        _, (without_gold, _) = scored(server, RUBRIC, RUBRIC, mode="supervised")
    assert answers == pytest.approx([1, 0.5, 0.7, 0])
    assert writer.value == pytest.approx((0.364005 + 0.3 + 0.5 + 0.8) / 4, abs=1e-5)
    assert without_gold.value is None


def test_an_unreadable_rubric_scores_lowest_and_answers_get_the_mean_of_the_rest(cosine):
    with judge_server() as server:
        answers, writers = scored(server, RUBRIC, "I cannot.", "- Names a rat")
    assert answers == pytest.approx([0.5, 0.25, 0.35, 0.5])
    assert writers[1].value == pytest.approx(-1 / 3)


def test_with_no_readable_rubric_answers_fall_back_on_earlier_then_own_then_general_criteria(cosine):
    context, gold = StepContext(1), (Criterion(text="Names a rat", points=4),)
    with judge_server() as server:
        assert scored(server, "", "", fallback=["Names a dog"])[0] == [1, 1, 0, 0]
        assert scored(server, "", "", gold=gold)[0] == [0, 0, 0, 1]
        scored(server, "- Names a cat", "", context=context)
        assert scored(server, "", "", gold=gold, context=context)[0] == [1, 0, 1, 0]


def test_a_held_rubric_rewards_its_writer_and_marks_answers_only_once_approved(cosine):
    context = StepContext(1)
    context.states.additions.holding = True
    with judge_server() as server:
        answers, (writer, _) = scored(server, RUBRIC, "- Names a rat", context=context, fallback=["Names a dog"])
        assert (answers, writer.value) == ([1, 1, 0, 0], pytest.approx(0.254668, abs=1e-5))
        for addition, approved in zip(context.additions.waiting(), (True, False), strict=True):
            context.states.additions.decisions[addition.key] = Decision(approved=approved, from_step=2)
        answers, _ = scored(server, "- Names a rat", "- Names a bird", context=context)
    assert answers == pytest.approx([1, 0.5, 0.7, 0])
    assert [addition.version for addition in context.additions.proposed()] == [1, 2, 3]


def test_a_failed_verdict_leaves_its_answer_and_its_rubric_unscored(cosine):
    def judge(request):
        fails = request.criteria == ["Names a bird"] and request.replies == ["dog"]
        return error(400) if fails else sensible(request)

    with judge_server(judge) as server:
        answers, writers = scored(server, RUBRIC, "- Names a bird")
    assert [value is None for value in answers] == [False, True, False, False]
    assert [result.value is None for result in writers] == [False, True]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Rubric:\n1. **Is kind** (3 points)\n2) Lies, Points: −２", [("Is kind", 3), ("Lies", -2)]),
        ("<think>- Hm</think>1. Is kind\n   - Points: 4\n* Is brief", [("Is kind", 4), ("Is brief", 1)]),
        (
            '```json\n[{"criterion": "Is kind", "points": "-3"}, {"text": "Is brief"}]```',
            [("Is kind", -3), ("Is brief", 1)],
        ),
        (
            "- Is kind [+5]\n- is kind. [points: 1]\n- Wins [points: 999]\n- Idle (0 pts)",
            [("Is kind", 5), ("Wins", 10)],
        ),
        ("1. Makes 3 points about tax\n2. Faults:", [("Makes 3 points about tax", 1)]),
        ("- Ends <|im_end|> it", [("Ends < |im_end|> it", 1)]),
        ("3.5 is the answer.\n- 42\n[points: 5]", []),
        ("[" * 100_000, []),
        ('["Is kind", {"Criterion": "Lies", "Weight": -3}]', [("Is kind", 1), ("Lies", -3)]),
        ('### 1. Gives ["a", "b"] `[points: 5]`', [('Gives ["a", "b"]', 5)]),
        ("| Criterion | Points |\n|---|---|\n| Is kind | 5 |\n| 2 | Lies | -3 |", [("Is kind", 5), ("Lies", -3)]),
    ],
    ids=range(11),
)
def test_rubrics_are_read_as_a_person_would(text, expected):
    assert [(each.text, each.points) for each in criteria_in(Completion(text), 8)] == expected


def test_a_criterion_that_was_cut_off_is_left_out():
    assert [each.text for each in criteria_in(Completion("- Is kind\n- Does no", truncated=True), 8)] == ["Is kind"]


@pytest.mark.parametrize(("setting", "value"), [("tuning", "full"), ("parallelism", "fsdp"), ("overlap", "step")])
def test_what_two_roles_cannot_work_with_is_refused_at_its_field(setting, value):
    with pytest.raises(ValidationError, match="role") as refusal:
        RunSpec.model_validate({"model": "any", "recipe": "two-roles", setting: value})
    assert [fault["loc"] for fault in refusal.value.errors()] == [(setting,)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("two-roles")
    with judge_server() as server:
        term = written_rubrics(judge=server.settings(), fallback=["Names a dog"], replies_revised=1)
        settings = SETTINGS | {
            "steps": 2,
            "checkpoint_every": 1,
            "max_grad_norm": 1e6,
            "held_out": folders.EXAMPLES[:1],
        }
        folder = folders.prepare(root / "run", save_writing_model(root / "model"), [term], **settings)
        with ranks.watched(folder):
            assert folders.attempt(folder).outcome == "succeeded"
        yield folder


def plain_gradient(adapter, groups):
    """Of GRPO's loss, by plain PEFT, with advantages worked out afresh from the rewards."""
    model, loss = AutoPeftModelForCausalLM.from_pretrained(adapter, is_trainable=True), 0
    tokens = sum(len(rollout["token_ids"]) for group in groups for rollout in group["rollouts"])
    for group in groups:
        rewards, prompt = torch.tensor([rollout["reward"] for rollout in group["rollouts"]]), group["prompt_ids"]
        for rollout, advantage in zip(
            group["rollouts"], (rewards - rewards.mean()) / (rewards.std() + 1e-4), strict=True
        ):
            reply = rollout["token_ids"]
            logits = model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
            loss = loss - advantage * logits.log_softmax(-1)[range(len(reply)), reply].sum() / tokens
    loss.backward()
    return torch.cat([weights.grad.flatten() for weights in model.parameters() if weights.requires_grad])


def test_each_adapter_gets_the_gradient_of_its_own_rollouts_alone(run):
    writers, policys = ranks.gradients(run)[2:4]  # At step 2, when the two adapters differ.
    checkpoint = run.checkpoint_path(1)
    for found, adapter, groups in (
        (policys, checkpoint, folders.trace(run, 2)),
        (writers, checkpoint / "roles/second", list(read_trace(run.role_trace_path(2)))),
    ):
        expected = plain_gradient(adapter, groups)
        assert expected.norm() > 1e-4
        assert (found - expected).norm() < 1e-3 * expected.norm()
    assert (plain_gradient(checkpoint, groups) - writers).norm() > 1e-2 * writers.norm()


def test_the_writers_rewards_are_charted_and_held_out_answers_are_marked_by_fixed_criteria(run):
    metrics = folders.events(run, StepDone, 1)[0].metrics
    rewards = [rollout["reward"] for group in read_trace(run.role_trace_path(1)) for rollout in group["rollouts"]]
    assert metrics["second_role/reward"] == pytest.approx(math.fsum(rewards) / 8)
    assert metrics["second_role/term:discrimination"] > 0
    step = folders.events(run, StepDone, 1)[0]
    assert metrics["seconds_sampling"] + metrics["seconds_scoring"] < step.seconds
    for evaluated in folders.events(run, Evaluated, 1):
        (score,) = evaluated.groups[0].rollouts[0].terms.values()
        assert [verdict.criterion for verdict in score.verdicts] == ["Names a dog"]


def test_both_adapters_and_their_optimisers_resume_exactly(run):
    def saved():
        adapters = [path.read_bytes() for path in sorted(run.checkpoint_path(2).rglob("*.safetensors"))]
        return adapters, run.last_checkpoint().method_states

    uninterrupted = saved()
    assert len(set(uninterrupted[0])) == 2
    shutil.rmtree(run.checkpoint_path(2))
    assert folders.attempt(run).outcome == "succeeded"
    assert saved() == uninterrupted


def test_the_checks_before_a_launch_try_the_writer_too(run):
    job, splits = run.job(), [Split(name="training", path=run.train_path, longest_prompts=[0])]
    (group,) = preflight(
        Preflight(spec=job.spec, reward=job.reward, splits=splits, groups=1), Caller(io.BytesIO())
    ).groups
    assert "its writer earned" in group.rollouts[0].terms["written_rubrics"].explanation
