"""An evaluation's answers, by example."""

from collections import defaultdict

from django.db.models import QuerySet

from webapp.models import Evaluation, Group, Rollout


def answered_groups(evaluation: Evaluation) -> QuerySet[Group]:
    """One for each example that has been answered, in the dataset's order."""
    return Group.objects.filter(run=evaluation.pk, superseded=False).order_by("example_index")


def answers_of(evaluation: Evaluation) -> QuerySet[Rollout]:
    answers = Rollout.objects.filter(group__run=evaluation.pk, group__superseded=False)
    return answers.order_by("group__example_index", "position")


def rewards_by_example(evaluation: Evaluation) -> dict[int, list[float | None]]:
    """By the example's position in its split. None is an answer that could not be scored."""
    found: dict[int, list[float | None]] = defaultdict(list)
    for index, reward in answers_of(evaluation).values_list("group__example_index", "reward"):
        found[index].append(reward)
    return dict(found)


def scores_by_example(evaluation: Evaluation) -> dict[int, float]:
    """Each example's mean over its scored answers. An example with none is left out."""
    scored = {
        index: [reward for reward in rewards if reward is not None]
        for index, rewards in rewards_by_example(evaluation).items()
    }
    return {index: sum(rewards) / len(rewards) for index, rewards in scored.items() if rewards}
