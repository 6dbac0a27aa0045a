"""Every answer to every question, with the judge's beside it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from rewards.aggregation import decided
from webapp.models import Label, LabelKind, QueueKind
from webapp.queries.label_scope import Scope, in_batches
from webapp.queries.labelled import Labelled, labelled
from webapp.review import scores
from webapp.review.comparable import Part, Question, comparable


@dataclass(frozen=True)
class Filters:
    stream: str = ""
    sight: str = ""  # "blind" or "seen".

    def admit(self, label: Label) -> bool:
        return self.stream in ("", label.stream) and self.sight in ("", "blind" if label.blind else "seen")


@dataclass(slots=True)
class Case:
    """One question about one item. Answers run from 0 to 1."""

    item: int
    part: Part
    length: int
    is_good: bool
    judge: float | None
    version: int | None  # Of the reward that judged it.
    experts: dict[str, float] = field(default_factory=dict)
    repeats: dict[str, float] = field(default_factory=dict)
    adjudicated: float | None = None

    @property
    def deciding(self) -> list[float]:
        return list(self.experts.values()) if self.adjudicated is None else [self.adjudicated]


Cases = dict[Question, list[list[Case]]]  # Each item's, for each question.


def read_cases(scope: Scope, filters: Filters) -> Cases:
    """Rollouts that are in two of a run's queues are one item, on which each rater counts once."""
    items = scope.items().filter(stream=filters.stream) if filters.stream else scope.items()
    common = _common_criteria(scope)
    has_accounts = any(queue.kind != QueueKind.IMPORTED for queue in scope.queues)
    found: dict[Question, dict[object, dict[Part, Case]]] = defaultdict(lambda: defaultdict(dict))
    for each in (one for batch in in_batches(list(items.values_list("pk", flat=True))) for one in labelled(batch)):
        item, questions = each.item, each.item.queue.questions
        subject = tuple(reply.rollout_id for reply in each.replies) if item.group_id and not item.turn else item.pk
        shared = _shared_criteria(each, common[item.queue_id])
        suffix = " (imported)" if has_accounts and item.queue.kind == QueueKind.IMPORTED else ""
        for label in filter(filters.admit, each.labels):
            for question, part, value in comparable(questions, item.criteria, shared, label.answers):
                cases = found[question][subject]
                case = cases.get(part) or cases.setdefault(part, _case(each, question, part))
                if label.kind == LabelKind.ADJUDICATION:
                    case.adjudicated = value
                    continue
                given = case.experts if label.kind == LabelKind.FIRST else case.repeats
                if label.blind or label.rater + suffix not in given:
                    given[label.rater + suffix] = value
    return {question: [list(cases.values()) for cases in items.values()] for question, items in found.items()}


def _case(each: Labelled, question: Question, part: Part) -> Case:
    version = each.item.group.scored_by.pk if each.item.group else None
    if question.kind == "preference":
        first, second = (each.replies[at] for at in part)
        rewards = [reply.rollout.reward for reply in (first, second) if reply.rollout]
        known = [reward for reward in rewards if reward is not None]
        judge = float(known[0] > known[1]) if len(set(known)) == 2 else None
        return Case(each.item.pk, part, len(first.text) - len(second.text), True, judge, version)
    if question.kind == "marks":
        reply = each.replies[part[0]]
        reward = scores.clipped(reply.rollout.reward) if reply.rollout else None
        return Case(each.item.pk, part, len(reply.text), True, reward, version)
    criterion = each.item.criteria[part[0]] if part else None
    judge = each.judge_verdicts[part[0]] if part else _judge_score(each, question)
    if criterion and criterion.scale and judge is not None:
        judge = decided(criterion, judge)
    is_good = criterion is None or criterion.polarity == "good"
    return Case(each.item.pk, part, len(each.replies[0].text), is_good, judge, version)


def _judge_score(each: Labelled, question: Question) -> float | None:
    if question.kind == "tag" or each.rollout is None or each.reward is None:
        return None
    questions = each.item.queue.questions
    if questions.measure == "criteria":
        questions = questions.model_copy(update={"score_from": question.kind})
    return scores.judge_score(questions, each.reward, each.item.criteria, each.rollout.reward, each.rollout.terms)


def _shared_criteria(each: Labelled, common: Collection[str]) -> Collection[str]:
    queue = each.item.queue
    if queue.run is None or queue.run.reward_version is None or queue.kind == QueueKind.IMPORTED:
        return common
    # A gold item that someone wrote was scored by no reward.
    term = scores.rubric_term(each.reward or queue.run.reward_version.spec, queue.questions.term)
    return {criterion.text for criterion in term.rubric.criteria} if term and term.rubric else ()


def _common_criteria(scope: Scope) -> dict[int, set[str]]:
    """An import has no reward to say which criteria are shared, so they are those that are on half of its items."""
    common: dict[int, set[str]] = defaultdict(set)
    for queue in scope.queues:
        if queue.questions.criteria and (queue.kind == QueueKind.IMPORTED or queue.run_id is None):
            common[queue.pk] = _on_half(queue.items.values_list("criteria_definition", flat=True))
    return common


def _on_half(definitions: Iterable[Sequence[dict[str, str]]]) -> set[str]:
    texts = [{criterion["text"] for criterion in criteria} for criteria in definitions]
    counts = Counter(text for each in texts for text in each)
    return {text for text, count in counts.items() if 2 * count >= len(texts)}
