"""What a researcher is asked about a rollout. Looking at the form stores nothing."""

from collections.abc import Sequence

from rewards.criteria import Criterion
from webapp.models import Label, LabelKind, Queue, QueueKind, Rollout, Run, User
from webapp.review.episodes import turn_fingerprint
from webapp.review.questions import Questions
from webapp.review.scores import rubric_term


def direct_queue(run: Run) -> Queue | None:
    return run.queues.filter(kind=QueueKind.DIRECT).first()


def direct_questions(rollout: Rollout) -> Questions:
    if queue := direct_queue(rollout.group.run):
        return queue.questions
    has_rubric = rubric_term(rollout.group.scored_by.spec) is not None
    measure = "criteria" if has_rubric else "correctness"
    return Questions.model_validate(
        {"criteria": True, "correctness": True, "rating_top": 5, "show_reference": True, "score_from": measure}
    )


def criteria_of(rollout: Rollout, questions: Questions) -> Sequence[Criterion]:
    term = rubric_term(rollout.group.scored_by.spec, questions.term)
    return term.criteria_for(rollout.group.example()) if term else ()


def own_rating(rollout: Rollout, user: User, turn: int = 0) -> Label | None:
    mine = Label.objects.current().filter(expert=user, kind=LabelKind.FIRST, item__queue__kind=QueueKind.DIRECT)
    if turn:
        return mine.filter(item__fingerprint=turn_fingerprint(rollout.pk, turn)).last()
    return mine.filter(item__replies__rollout=rollout).last()
