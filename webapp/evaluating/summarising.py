"""Works out a summary in one pass, keeping a few numbers of each example and none of its text."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean, median_low

from rewards.answers.adaptive_vote import USUAL_LEAD
from rewards.answers.confidence import Stated, statement_in
from rewards.spec import RewardSpec
from webapp.evaluating.answers import Answered
from webapp.evaluating.calibration import Statement, calibration_of
from webapp.evaluating.majority import adaptive_vote, answer_terms, vote
from webapp.evaluating.pass_at_k import Tries, diagnose, pass_curve
from webapp.evaluating.passing import passing_under
from webapp.evaluating.slices import ColumnSlices, CriterionSlices
from webapp.evaluating.summary import MOST_EXAMPLES_LISTED, Adaptive, Cause, Diagnosis, Length, Summary, TermMean, Vote
from webapp.statistics.differences import ROUNDING
from webapp.statistics.means import mean_of, mean_score, share_of
from workers.hidden_audit import PASS_MARK as RIGHT_FROM

_MOST_CAUSES, _LONGEST_CAUSE = 5, 300


def summarise(
    answered: Iterable[Answered],
    due: Iterable[int],
    reward: RewardSpec,
    pass_mark: float,
    *,
    lead: float = USUAL_LEAD,
    stopped_early: bool = False,
) -> Summary:
    """`due` names the examples whose turn has come, so that any with no answers were skipped."""
    totals = _Totals(reward, pass_mark, lead, stopped_early)
    for example in answered:
        totals.add(example)
    return totals.summary(due)


class _Totals:
    def __init__(self, reward: RewardSpec, pass_mark: float, lead: float, stopped_early: bool) -> None:
        self._passing, self._lead, self._stopped_early = passing_under(reward, pass_mark), lead, stopped_early
        self._pass_mark, self._answer_terms = pass_mark, answer_terms(reward)
        self._columns, self._criteria = ColumnSlices(), CriterionSlices(reward)
        self._tokens: dict[int, list[int]] = {}
        self._answers = self._cut_off = 0
        self._causes: Counter[str] = Counter()
        self._scores: list[float] = []
        self._terms: dict[str, list[float]] = {}
        self._tries: list[Tries] = []
        self._votes: list[tuple[float, float]] = []
        self._adaptive_votes: list[tuple[float, int, int]] = []
        self._hidden: list[float] = []
        self._statements: list[list[tuple[Stated, bool]]] = []
        self._lowest, self._highest = math.inf, -math.inf

    def add(self, answered: Answered) -> None:
        answers = answered.answers
        self._answers += len(answers)
        # A request that an endpoint failed is stored as an empty, unscored answer. It is not a short one.
        written = [answer for answer in answers if answer.text or answer.reward is not None]
        self._tokens[answered.index] = [answer.token_count for answer in written]
        self._cut_off += sum(answer.truncated for answer in written)
        self._causes.update(answer.error[:_LONGEST_CAUSE] for answer in answers if answer.reward is None)
        if right := [answer.hidden_score >= RIGHT_FROM for answer in answers if answer.hidden_score is not None]:
            self._hidden.append(fmean(right))
        self._add_terms(answered)
        if answered.scored:
            self._add_scored(answered)

    def _add_terms(self, answered: Answered) -> None:
        """A term counts wherever it gave a value, even if another left the answer unscored."""
        values = defaultdict(list)
        for answer in answered.answers:
            for term in answer.terms:
                self._terms.setdefault(term["name"], [])
                if term["value"] is not None:
                    values[term["name"]].append(term["value"])
        for name, scores in values.items():
            self._terms[name].append(fmean(scores))

    def _add_scored(self, answered: Answered) -> None:
        answers, rewards = zip(*answered.scored, strict=True)
        passed = [self._passing.passes(reward, answer.terms) for answer, reward in answered.scored]
        self._lowest, self._highest = min(self._lowest, *rewards), max(self._highest, *rewards)
        self._scores.append(fmean(rewards))
        # Where sampling stops early, whether there is a second answer depends on the first.
        self._tries.append((1, passed[0]) if self._stopped_early else (len(passed), sum(passed)))
        self._columns.add(answered, self._scores[-1])
        self._criteria.add(answered)
        if len(answered.answers) > 1 or self._stopped_early:
            self._votes.append(vote(answers, passed, self._answer_terms))
            self._adaptive_votes.append((*adaptive_vote(answers, passed, self._answer_terms, self._lead), len(answers)))
        stated = (statement_in(answer.text, cut_off=answer.truncated) for answer in answers)
        self._statements.append(list(zip(stated, passed, strict=True)))

    def summary(self, due: Iterable[int]) -> Summary:
        skipped = [index for index in due if index not in self._tokens]
        causes = self._causes.most_common(_MOST_CAUSES)
        return Summary(
            examples=len(self._tokens),
            answers=self._answers,
            unscored=self._causes.total(),
            unscored_examples=len(self._tokens) - len(self._scores),
            unscored_causes=[Cause(text=text or "No cause was given.", answers=count) for text, count in causes],
            skipped=len(skipped),
            skipped_examples=skipped[:MOST_EXAMPLES_LISTED],
            mean=mean_score(self._scores),
            terms=[TermMean(name=name, mean=mean_score(scores)) for name, scores in self._terms.items()],
            pass_mark=self._pass_mark,
            pass_at_k=pass_curve(self._tries),
            diagnosis=self._diagnosis(),
            vote=self._vote(),
            adaptive=self._adaptive(),
            hidden_accuracy=share_of(self._hidden) if self._hidden else None,
            length=self._length(),
            slicings=[*self._columns.slicings(), *self._criteria.slicings()],
            calibration=calibration_of(self._confidences()),
        )

    def _diagnosis(self) -> Diagnosis | None:
        found = diagnose(self._tries)
        if found and not self._passing.term and (self._lowest < -ROUNDING or self._highest > 1 + ROUNDING):
            found.sentence += (
                f" The rewards run from {self._lowest:.3g} to {self._highest:.3g}, so check that a pass mark of "
                f"{self._pass_mark:g} suits them."
            )
        return found

    def _confidences(self) -> list[list[Statement]]:
        """A bare 1 is certainty among fractions, but the least of all among marks out of 5, 10 or 100."""
        bare = [stated.bare for example in self._statements for stated, _ in example if stated.bare is not None]
        are_marks = sum(number > 1 for number in bare) > sum(0 < number < 1 for number in bare)
        return [
            [
                (stated.confidence, passes)
                for stated, passes in example
                if stated.confidence is not None and not (are_marks and stated.bare is not None and stated.bare <= 1)
            ]
            for example in self._statements
        ]

    def _vote(self) -> Vote | None:
        if not self._votes:
            return None
        passed, agreement = zip(*self._votes, strict=True)
        return Vote(passed=share_of(passed), agreement=fmean(agreement))

    def _adaptive(self) -> Adaptive | None:
        any_stated = any(stated.confidence is not None for example in self._statements for stated, _ in example)
        if not (self._adaptive_votes and (any_stated or self._stopped_early)):
            return None
        passed, taken, drawn = zip(*self._adaptive_votes, strict=True)
        return Adaptive(
            passed=share_of(passed),
            samples=mean_of(taken),
            drawn=fmean(drawn),
            lead=self._lead,
            stopped_early=self._stopped_early,
        )

    def _length(self) -> Length | None:
        tokens = [count for counts in self._tokens.values() for count in counts]
        if not tokens:
            return None
        return Length(
            mean=mean_of(fmean(counts) for counts in self._tokens.values() if counts),
            median=median_low(tokens),
            longest=max(tokens),
            cut_off=self._cut_off,
            cut_off_share=self._cut_off / len(tokens),
        )
