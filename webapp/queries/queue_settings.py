"""What a queue starts with, and what it may not be set to."""

from collections.abc import Sequence

from django.db.models import Q, QuerySet

from rewards.component import ANSWERS
from rewards.components.pairwise_judge import PairwiseJudge
from rewards.refusals import Refusal
from webapp.models import Label, Queue, QueueKind, Run, User
from webapp.queries.assignments import BUDGETED
from webapp.review.questions import Questions
from webapp.review.scores import rubric_term
from webapp.review.selection.shortlist import SELECTORS
from workers.methods.objectives.slot import OBJECTIVES


def reviewable_runs() -> QuerySet[Run]:
    """Those whose steps have scored rollouts for a queue to draw on. Evaluations have lists of their own."""
    kinds = [kind for kind, objective in OBJECTIVES.classes.items() if objective.has_rollouts]
    has_rollouts = Q(definition__objective__kind__in=kinds) | Q(definition__objective__isnull=True)
    return Run.objects.filter(has_rollouts, reward_version__isnull=False, evaluation=None)


def default_questions(run: Run) -> Questions:
    """Whatever can be set beside the reward most directly."""
    reward = run.current_reward_version.spec
    if rubric_term(reward):
        return Questions(criteria=True)
    if all(isinstance(term, PairwiseJudge) for term in reward.terms):
        return Questions(unit="pair")
    if any(term.kind in ("judge_score", "reward_model") for term in reward.terms):
        return Questions(rating_top=5)
    return Questions(correctness=True, show_reference=any(term.family == ANSWERS for term in reward.terms))


def default_selectors(run: Run) -> list[str]:
    reward = run.current_reward_version.spec
    return [name for name, selector in SELECTORS.items() if selector.suits(reward)]


def check_queue(queue: Queue, experts: Sequence[User], before: Queue | None) -> None:
    """Raises a Refusal that names the field at fault."""
    if not queue.name.strip():
        raise Refusal("Give it a name that its experts will know, such as “Triage advice”.", "name")
    if before:
        _check_questions_keep_labels(queue.questions, before)
    if queue.kind != QueueKind.EXPERTS:
        return
    if queue.overlap > max(len(experts), 1):
        raise Refusal(
            f"Each item would wait for {queue.overlap} experts, and the queue has {len(experts)}. Choose more experts, "
            f"or an overlap of {max(len(experts), 1)}.",
            "overlap",
        )
    if queue.run:
        _check_against_reward(queue.questions, queue.run, before)
        _check_streams(queue, before)


def _check_against_reward(questions: Questions, run: Run, before: Queue | None) -> None:
    """What a queue asks already may stay, though the run has since switched to another reward."""
    version = run.current_reward_version
    asked = before.questions if before else Questions()
    if questions.criteria and not asked.criteria and not rubric_term(version.spec):
        raise Refusal(
            f"“{version}” has no rubric term, so there are no criteria to ask about. Ask whether the reply is correct, "
            "or for a rating.",
            "criteria",
        )
    if questions.term not in ("", asked.term, *version.term_names):
        raise Refusal(f"The reward's terms are {', '.join(version.term_names)}.", "term")
    rubric = rubric_term(version.spec, questions.term)
    if questions.measure == "criteria" and rubric and questions.term not in ("", asked.term, rubric.name):
        raise Refusal(f"Verdicts on criteria are set against a rubric term, such as “{rubric.name}”.", "term")


def _check_streams(queue: Queue, before: Queue | None) -> None:
    if unknown := [name for name in queue.selectors if name not in SELECTORS]:
        raise Refusal(f"There is no selector “{unknown[0]}”. Choose from {', '.join(SELECTORS)}.", "selectors")
    if queue.budget and queue.audit_share < 1 and not queue.selectors:
        raise Refusal("Choose a selector, or give the random audit 100% of the budget.", "selectors")
    if 0 < queue.budget < queue.overlap:
        raise Refusal(f"One item takes {queue.overlap} labels, so allow at least that many.", "budget")
    if before and (queue.budget < before.budget or queue.overlap > before.overlap):
        items = before.items.filter(stream__in=BUDGETED).count()
        if queue.budget < items * queue.overlap:
            needed = items * queue.overlap
            raise Refusal(f"The {items:,} items drawn so far take {needed:,} labels. Allow at least that.", "budget")


def _check_questions_keep_labels(new: Questions, before: Queue) -> None:
    old = before.questions
    if before.items.exists():
        if new.unit != old.unit:
            raise Refusal("Its items were chosen for the present task. Make a new queue for another.", "unit")
        if new.criteria and not old.criteria:
            raise Refusal("Its items were stored without criteria. Make a new queue to ask about them.", "criteria")
        if new.criteria and new.term != old.term and before.run:
            reward = before.run.current_reward_version.spec
            if rubric_term(reward, new.term) != rubric_term(reward, old.term):
                raise Refusal("Its items hold another term's criteria. Make a new queue for this one.", "term")
    if not (Label.objects.filter(item__queue=before).exists() or before.items.filter(gold__isnull=False).exists()):
        return
    spoilt = {
        "criteria": old.criteria and not new.criteria,
        "correctness": old.correctness and not new.correctness,
        "each_correct": old.each_correct and not new.each_correct,
        "rating_top": old.rating_top and new.rating_top != old.rating_top,
    }
    if field := next((field for field, is_spoilt in spoilt.items() if is_spoilt), None):
        raise Refusal("Labels answer this as it stands, so it cannot change. Make a new queue instead.", field)
    if removed := [tag for tag in old.tags if tag not in new.tags]:
        raise Refusal(f"Labels may use “{removed[0]}”, so it has to stay. You can add tags.", "tags")
    if old.measure and new.measure != old.measure and not (new.score_from and new.score_from in old.measures):
        raise Refusal(f"Earlier labels would have no score. Keep it from {old.measure}.", "score_from")
