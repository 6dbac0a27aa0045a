"""Reads what the audit needs of each step: the judge's score of every stored rollout, and the random blind labels."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, variance

from django.db.models import Count, Prefetch, QuerySet, Sum

from webapp.models import Group, Item, Rollout, Run, Split, Stream
from webapp.models.alerts import HIDDEN
from webapp.queries.labelled import Labelled, labelled
from webapp.review import scores
from webapp.review.questions import Questions
from webapp.statistics.audit import UNIT
from webapp.statistics.audit_tallies import Checked, Draw, Tally, Verdicts


@dataclass(frozen=True)
class Measure:
    """What one curve compares. Queues that ask for the same score, against the same term, share a curve."""

    name: str
    questions: Questions
    queue_ids: tuple[int, ...] = ()

    def items(self) -> QuerySet[Item]:
        drawn = Item.objects.filter(queue__in=self.queue_ids, stream=Stream.AUDIT, gold__isnull=True, probability__gt=0)
        return drawn.filter(group__superseded=False, group__split=Split.TRAIN)

    def stamps(self) -> dict[int, str]:
        """For each step, something that changes whenever its items, chances or labels do. Labels are only added."""
        by_step = self.items().order_by().values_list("group__step")
        sums = by_step.annotate(Sum("pk", distinct=True), Sum("probability"), Count("labels"))
        return {step: f"{items}/{chances:.9g}/{labels}" for step, items, chances, labels in sums}


def measures(run: Run) -> list[Measure]:
    found: dict[str, Measure] = {}
    for queue in run.queues.order_by("pk"):
        questions = queue.questions
        if questions.measure and queue.items.filter(stream=Stream.AUDIT).exists():
            name = f"{questions.measure}:{questions.term}"
            known = found.get(name, Measure(name, questions))
            found[name] = replace(known, queue_ids=(*known.queue_ids, queue.pk))
    # An evaluation's steps are only batches of examples. It gives its accuracy against what is hidden as one figure.
    is_hidden = run.definition.get("hidden_reference") and run.has_scored_rollouts and not hasattr(run, "evaluation")
    hidden = [Measure(HIDDEN, Questions(correctness=True))] if is_hidden else []
    return [*found.values(), *hidden]


def read_tallies(run: Run, measure: Measure, steps: Collection[int]) -> Iterator[Tally]:
    """A step with no scored rollout has none. Those that a method added are never drawn, and so do not count."""
    rollouts = Rollout.objects.filter(origin=None).only("group_id", "reward", "terms", "hidden_score")
    stored = run.groups.filter(split=Split.TRAIN, superseded=False, step__in=steps).defer("prompt", "prompt_text")
    groups = defaultdict(list)
    for group in stored.prefetch_related("reward_version", Prefetch("rollouts", rollouts)):
        groups[group.step].append(group)
    items = measure.items().filter(group__step__in=steps)
    drawn = Counter(items.values_list("group__step", flat=True))
    answered = defaultdict(list)
    for each in labelled(items):
        answered[each.item.group.step if each.item.group else 0].append(each)

    for step, its_groups in groups.items():
        judged = [(group, scored) for group in its_groups if (scored := _judged(group, measure))]
        if not judged:
            continue
        tally = _tally(judged, measure)
        if measure.name == HIDDEN:
            tally.draws = [_hidden_draw(group, scored) for group, scored in judged]
        else:
            _add_labels(tally, answered[step], drawn[step])
        yield tally


_Judged = Sequence[tuple[Rollout, float]]


def _judged(group: Group, measure: Measure) -> _Judged:
    """Scored just as a labelled rollout is, clipping included, or the two means would differ for no good reason."""
    questions, reward = measure.questions, group.scored_by.spec
    term = scores.rubric_term(reward, questions.term) if questions.measure == "criteria" else None
    criteria = term.criteria_for(group.example()) if term and term.aggregation.startswith("variance") else ()
    rollouts = [each for each in group.rollouts.all() if measure.name != HIDDEN or each.hidden_score is not None]
    judged = ((each, scores.judge_score(questions, reward, criteria, each.reward, each.terms)) for each in rollouts)
    return [(rollout, score) for rollout, score in judged if score is not None]


def _tally(judged: Sequence[tuple[Group, _Judged]], measure: Measure) -> Tally:
    every = [(score, 1 / group.kept_probability) for group, scored in judged for _, score in scored]
    values, weights = zip(*every, strict=True)
    first, means = judged[0][0], [fmean(score for _, score in scored) for _, scored in judged]
    # One group says nothing of how groups differ, so it is taken to be as much as it could.
    spread = variance(means) if len(means) > 1 else 0.25
    return Tally(
        step=first.step,
        version=first.scored_by.pk,
        groups=len(judged),
        rollouts=sum(weights),
        judge=fmean(values, weights),
        lowest=min(values),
        highest=max(values),
        variance=(1 - first.kept_probability) * spread / len(means),
        clipped=fmean(_is_above_one(rollout, measure.questions) for _, scored in judged for rollout, _ in scored),
    )


def _is_above_one(rollout: Rollout, questions: Questions) -> bool:
    value = next((term["value"] for term in rollout.terms if term["name"] == questions.term), rollout.reward)
    return questions.measure != "criteria" and (value or 0) > 1 + 1e-9


def _hidden_draw(group: Group, scored: _Judged) -> Draw:
    checked = [Checked(rollout.pk, score, UNIT.clip(rollout.hidden_score or 0.0)) for rollout, score in scored]
    checked.sort(key=lambda each: each.judge - each.expert)
    judge, expert = fmean(each.judge for each in checked), fmean(each.expert for each in checked)
    extremes = tuple(dict.fromkeys((checked[0], checked[-1])))
    return Draw(group.pk, judge, expert, len(checked) / group.kept_probability, len(checked), extremes)


def _add_labels(tally: Tally, answered: Sequence[Labelled], drawn: int) -> None:
    tally.waiting = drawn - len(answered)
    for seen in answered:
        # An adjudicator has read the colleagues' labels, and only disputed items get one, so theirs is left out too.
        each = replace(seen, labels=[label for label in seen.labels if label.blind])
        judge, expert = each.judge_score, each.expert_score()
        if judge is None or each.rollout is None:
            continue
        if expert is None:
            tally.not_blind += not each.labels
            tally.declined += bool(each.labels)
            continue
        verdicts = tuple(
            Verdicts(criterion.text, criterion.tags, criterion.points, judged, given)
            for criterion, judged, given in zip(
                each.item.criteria, each.judge_verdicts, each.expert_verdicts, strict=True
            )
            if judged is not None and given is not None
        )
        weight, example = 1 / (each.item.probability or 1), Checked(each.rollout.pk, judge, expert)
        tally.draws.append(Draw(each.rollout.group_id, judge, expert, weight, 1, (example,), verdicts))
    # The answered stand in for the rest of their step's sample.
    missing = tally.waiting + tally.declined + tally.not_blind
    tally.draws = [draw._replace(weight=draw.weight * (1 + missing / len(tally.draws))) for draw in tally.draws]
