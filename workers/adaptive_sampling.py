"""Draws answers in rounds, until each example's confidence-weighted vote is settled."""

from collections.abc import Callable, Sequence

from rewards.answers.adaptive_vote import AdaptiveVote
from rewards.answers.confidence import stated_confidence
from rewards.component import Component
from rewards.context import StepContext
from rewards.final_answers import answer_readers, final_answer
from rewards.scoring import score_term
from rewards.spec import RewardSpec
from rewards.types import CompletionGroup
from workers.types import Group, Prompt

# One more answer to each prompt. A prompt whose request failed has no group.
Round = Callable[[Sequence[Prompt]], list[Group]]


def sample_adaptively(
    prompts: Sequence[Prompt], draw: Round, reward: RewardSpec, most: int, lead: float
) -> list[Group]:
    """Each round is one batch, of all the prompts that are still open. The answers come back unscored."""
    readers = answer_readers(reward)
    votes = {prompt.index: AdaptiveVote(lead) for prompt in prompts}
    groups: dict[int, Group] = {}
    for _ in range(most):
        unsettled = [prompt for prompt in prompts if not votes[prompt.index].is_settled]
        if not unsettled:
            break
        for drawn in draw(unsettled):
            index = drawn.prompt.index
            votes[index].add(*_ballot(drawn, readers))
            groups.setdefault(index, Group(drawn.prompt, drawn.prompt_ids, [])).rollouts.extend(drawn.rollouts)
    return [groups[prompt.index] for prompt in prompts if prompt.index in groups]


def _ballot(drawn: Group, readers: Sequence[Component]) -> tuple[str, float | None]:
    """Only what a term reads out of the reply is used, never its score: stopping must not know what is right."""
    reply = drawn.rollouts[0].completion
    group = CompletionGroup(drawn.prompt.example, [reply])
    scores = (score_term(term, [group], StepContext())[0][0] for term in readers)
    answer = final_answer(reply.text, (score.extracted for score in scores if score.applicable))
    return answer, stated_confidence(reply.text, cut_off=reply.truncated)
