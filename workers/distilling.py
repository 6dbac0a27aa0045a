"""What on-policy distillation does before a model is asked for a gradient: route, draw, sample and weigh."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rewards.context import StepContext
from rewards.refusals import suggestion
from rewards.spec import RewardSpec
from rewards.types import Example, RewardResult
from workers.concealment import Concealed
from workers.failure import RunFailure
from workers.hidden_audit import check_group
from workers.methods.curricula.shuffled import Shuffled
from workers.methods.environments.single_turn import SingleTurn
from workers.methods.objectives.distillation import Distillation
from workers.methods.rollouts.independent import Independent
from workers.pipeline import Batch, Lesson, Pipeline, Share
from workers.spec import RunSpec
from workers.types import Policy, Sampling


@dataclass(frozen=True)
class RoutedBatch(Batch):
    """Its lessons are kept by domain, since a micro-batch goes to one teacher. None is the default teacher's."""

    routed: dict[str | None, list[Lesson]]


def domains_in(examples: Iterable[Example], objective: Distillation) -> Counter[str | None]:
    """How many examples each teacher's domain has. Fails at one that nobody would teach."""
    counts: Counter[str | None] = Counter()
    for number, example in enumerate(examples, start=1):
        domain = objective.domain_of(example)
        if not objective.teacher_of(domain):
            named = (example.column(objective.domain_column) or "").strip()
            lack = f"is in the domain “{named[:100]}”" if named else f"has nothing in “{objective.domain_column}”"
            raise RunFailure(
                f"Training example {number:,} {lack}, and so has no teacher.{suggestion(named, objective.teachers)}",
                "Give every domain a teacher, or name a “Teacher” for the rest.",
            )
        counts[domain] += 1
    return counts


def collect(
    spec: RunSpec, reward: RewardSpec | None, examples: Sequence[Example], policy: Policy, context: StepContext
) -> RoutedBatch:
    """A reward scores the rollouts only to be charted. Every generated token of the step weighs the same."""
    objective = spec.objective
    assert isinstance(objective, Distillation)
    sampling = Sampling(objective.samples, spec.max_new_tokens, 0.0 if objective.greedy else spec.temperature)
    prompts = Shuffled().draw(Concealed(examples, spec.hidden_columns), spec.prompts_per_step, context)
    pipeline = Pipeline(spec, reward or RewardSpec.model_construct(terms=()))
    draw = pipeline.sample(Independent(), prompts, policy, SingleTurn(), sampling, context, context.step - 1)
    groups = draw.groups
    rollouts = [rollout for group in groups for rollout in group.rollouts]
    for rollout in rollouts:
        rollout.result = RewardResult(None, {})
    seconds_scoring = pipeline.score_draw(draw) if reward else 0.0

    weight = 1 / sum(rollout.policy_token_count for rollout in rollouts)
    routed: dict[str | None, list[Lesson]] = {}
    for group in groups:
        whole = examples[group.prompt.index]
        check_group(spec, group, whole)
        lesson = Lesson(group.prompt_ids, [Share(rollout, weight) for rollout in group.rollouts])
        routed.setdefault(objective.domain_of(whole), []).append(lesson)
    return RoutedBatch(context, groups, [], routed, seconds_scoring=seconds_scoring)
