from rewards.answers.voting import stated_answer, tally
from rewards.component import ANSWERS
from rewards.spec import RewardSpec
from webapp.review.questions import Unit
from webapp.review.selection.types import Lead, ScoredGroup, ScoredReply, Selector, quoted


class SelfConsistency(Selector):
    """A vote over the group's final answers, as in CoAct. The lead is the reply that self-labelling would trust, and
    its rival is the shortest with the fewest votes.
    """

    name = "self_consistency"
    title = "Low self-consistency"
    description = "The group's replies do not agree on a final answer."

    def suits(self, reward: RewardSpec) -> bool:
        return any(term.family == ANSWERS for term in reward.terms)

    def leads(self, group: ScoredGroup, unit: Unit) -> list[Lead]:
        count, counted = len(group.replies), votes(group)
        if not counted or len(counted[0][1]) == count:
            return []
        answer, voters = counted[0]
        others = [(len(same), len(group.replies[at].text), at) for _, same in counted[1:] for at in same]
        # Among groups with the same top vote, the more scattered comes first.
        score = 1 - (len(voters) - (len(counted) - 1) / count) / count
        answers = "is 1 answer" if len(counted) == 1 else f"are {len(counted)} answers"
        why = (
            f"Only {len(voters)} of the group's {count} replies give{'s' * (len(voters) == 1)} its commonest answer, "
            f"{quoted(answer)}. There {answers} in all."
        )
        return [Lead(voters[0], score, why, min(others)[2] if others else None)]


def votes(group: ScoredGroup) -> list[tuple[str, list[int]]]:
    """Each answer with the replies that give it, commonest first. An empty reply has no vote."""
    return tally([_final_answer(reply, group.reward) for reply in group.replies])


def _final_answer(reply: ScoredReply, reward: RewardSpec) -> str:
    # Other families extract things that are no answer, such as a repeated phrase.
    scores = (reply.terms.get(term.name) for term in reward.terms if term.family == ANSWERS)
    if extracted := next((score.extracted for score in scores if score and score.extracted), None):
        return extracted
    return stated_answer(reply.text)
