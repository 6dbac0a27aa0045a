"""Where a reward's judges and the experts differ: what corrected cases are picked from, and a rubric is edited by."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from rewards.components.judge_score import JudgeScore
from rewards.components.rubric import RubricScore
from rewards.judges.corrections import CorrectedCase, shortened
from rewards.judges.instructed import InstructedComponent
from rewards.judges.prompting import transcript
from rewards.spec import RewardSpec
from webapp.queries.repair_labels import RunLabel, for_fitting
from webapp.repairs.calibrating import judged_verdicts
from webapp.repairs.editing import shared_criteria
from webapp.review.scores import judge_verdicts

SUGGESTED = 6
_FAR_APART = 0.25

Prompted = RubricScore | InstructedComponent


@dataclass(frozen=True)
class Disagreement:
    key: str
    term: str
    label: RunLabel
    case: CorrectedCase
    judge: float | None  # None for an imported label, which no judge here has scored.

    @property
    def gap(self) -> float:
        return 0.0 if self.judge is None else abs(self.judge - self.case.score)


@dataclass(frozen=True)
class Objected:
    criterion: str
    count: int
    notes: list[tuple[str, str]]  # Who, and what they wrote.


def prompted_terms(reward: RewardSpec) -> list[Prompted]:
    """Those whose judge can be shown cases."""
    terms = [term for term in reward.terms if isinstance(term, RubricScore | InstructedComponent)]
    return [term for term in terms if term.judge.kind != "entailment"]


def disagreements(terms: Sequence[Prompted], labels: Sequence[RunLabel]) -> list[Disagreement]:
    """Most useful first. Held-out labels are never among them, nor are cases that the judge is shown already."""
    every = [one for term in terms for label in for_fitting(labels) for one in _of_label(term, label)]
    every.sort(key=lambda one: (one.judge is None, not one.case.note, -round(one.gap, 1), len(one.case.reply)))
    found: dict[tuple[str, str, str, str], Disagreement] = {}
    for one in every:  # A reply may be labelled in several queues. Its most useful label stands for it.
        found.setdefault((one.term, one.case.prompt, one.case.reply, one.case.criterion), one)
    shown = {(term.name, case.prompt, case.reply, case.criterion) for term in terms for case in term.corrections}
    return [one for identity, one in found.items() if identity not in shown]


def suggested(found: Sequence[Disagreement]) -> list[Disagreement]:
    """In turn from each criterion and each direction of mistake, and from different prompts while there are any."""
    kinds: defaultdict[tuple[str, str, bool], list[Disagreement]] = defaultdict(list)
    for one in [one for one in found if one.judge is not None] or found:
        kinds[one.term, "" if one.case.general else one.case.criterion, one.case.score >= 0.5].append(one)
    in_turn = list(filter(None, chain(*zip_longest(*kinds.values()))))
    first_of_prompt = {one.label.evidence.key: one.key for one in reversed(in_turn)}
    return sorted(in_turn, key=lambda one: first_of_prompt[one.label.evidence.key] != one.key)[:SUGGESTED]


def objections(labels: Sequence[RunLabel]) -> list[Objected]:
    """Each “this criterion is wrong”, most often said first."""
    said: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for each in (label.labelled for label in labels):
        for label in each.labels:
            for objection in label.answers.objections:
                if objection.criterion < len(each.item.criteria):
                    said[each.item.criteria[objection.criterion].text].append((label.rater, objection.note))
    found = [
        Objected(text, len(notes), [note for note in dict.fromkeys(notes) if note[1].strip()])
        for text, notes in said.items()
    ]
    return sorted(found, key=lambda one: -one.count)


def _of_label(term: Prompted, label: RunLabel) -> Iterator[Disagreement]:
    evidence, rollout = label.evidence, label.labelled.rollout
    for place, (criterion, expert, judge) in enumerate(_answers(term, label)):
        is_wrong = rollout is None if judge is None else _differ(expert, judge)
        if is_wrong:
            case = CorrectedCase(
                prompt=shortened(transcript(evidence.prompt)),
                reply=shortened(evidence.completions[0].answer),
                score=expert,
                criterion=criterion,
                general=bool(criterion) and isinstance(term, RubricScore) and criterion not in term.shared_texts,
                note=shortened(evidence.note),
            )
            yield Disagreement(f"{evidence.item}:{place}:{term.name}", term.name, label, case, judge)


def _answers(term: Prompted, label: RunLabel) -> Iterator[tuple[str, float, float | None]]:
    """The criterion, or "" for the whole reply, with the experts' answer and the judge's as it was stored."""
    evidence, stored = label.evidence, label.labelled.rollout.terms if label.labelled.rollout else []
    if isinstance(term, RubricScore) and term.aggregation != "rar_implicit":
        then = label.labelled.reward
        removed = {criterion.text for criterion in shared_criteria(then)} - term.shared_texts if then else set()
        verdicts = [(one, met) for one, met in judged_verdicts(term, evidence) if one.text not in removed]
        said = judge_verdicts([criterion for criterion, _ in verdicts], stored, term.name)
        for (criterion, met), judge in zip(verdicts, said, strict=True):
            if met != 0.5 or criterion.scale:  # Experts who are evenly split have no answer to teach.
                yield criterion.text, met, judge
    elif evidence.score is not None:
        value = next((one["value"] for one in stored if one["name"] == term.name), None)
        yield "", evidence.score, term.share_of(value) if isinstance(term, JudgeScore) and value is not None else value


def _differ(expert: float, judge: float) -> bool:
    """A yes or no is missed from the other side of a half. A level or a rating is missed by a quarter of its scale."""
    return (judge >= 0.5) != (expert >= 0.5) if expert in (0, 1) else abs(judge - expert) >= _FAR_APART
