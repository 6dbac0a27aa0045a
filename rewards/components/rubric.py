from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator

from rewards.aggregation import Aggregation, aggregate, can_score, decided, failed_critical, is_met, is_passed
from rewards.calibration import Calibration, curve_for
from rewards.context import StepContext
from rewards.criteria import Criterion, Verdict
from rewards.judges.asking import ask
from rewards.judges.corrections import ENTAILMENT_HAS_NO_PROMPT, Corrections
from rewards.judges.prompting import Case, whole_rubric_question
from rewards.judges.spec import Judge
from rewards.judges.term import NEEDS_A_CHAT_MODEL, CriteriaPerCall, JudgedComponent, all_at_once
from rewards.judges.types import Answer, JudgeFailure, Question
from rewards.judges.verdicts import Sheet, calls_about, question_about, verdicts_on
from rewards.registry import ADVANCED, Needs
from rewards.rubric import Rubric, rule_of
from rewards.types import RUBRIC, Completion, CompletionGroup, Example, Score


class RubricScore(JudgedComponent):
    """Checks the reply against each criterion of a rubric, and adds up the points. The criteria are a shared rubric's,
    each example's own, or both.
    """

    title = "Rubric"
    paper = "HealthBench (arXiv 2505.08775); Rubrics as Rewards (arXiv 2507.17746)"
    judge_kinds = ("endpoint", "entailment", "chat")

    kind: Literal["rubric"] = "rubric"
    judge: Judge = Field(Judge(), title="Judge")
    rubric: Rubric | None = Field(None, title="Shared rubric", description="Its criteria apply to every example.")
    own_criteria: bool = Field(True, title="Use each example's own criteria too")
    aggregation: Literal["healthbench", "rar_explicit", "rar_implicit", "variance_hybrid", "variance_complexity"] = (
        Field(
            "healthbench",
            title="Aggregation",
            description="HealthBench is the points met over the positive points.",
            validate_default=True,
        )
    )
    use_probabilities: bool = Field(
        True,
        title="Count probabilities as they are",
        description="So that replies tie less often. Otherwise a verdict is cut at a half.",
        json_schema_extra=ADVANCED,
    )
    show_reference: bool = Field(False, title="Show the judge the reference", json_schema_extra=ADVANCED)
    criteria_per_call: CriteriaPerCall = 1
    calibration: Calibration = ()
    corrections: Corrections = ()

    @model_validator(mode="before")
    @classmethod
    def _plain_criteria_are_a_rubric(cls, values: Any) -> Any:
        if not (isinstance(values, dict) and "criteria" in values):
            return values
        listed = values["criteria"]
        if values.get("rubric") is not None:
            raise ValueError("Give the criteria either in `criteria` or in `rubric`, not in both.")
        criteria = (
            [{"text": each} if isinstance(each, str) else each for each in listed]
            if isinstance(listed, list)
            else listed
        )
        return {name: value for name, value in values.items() if name != "criteria"} | {
            "rubric": {"criteria": criteria}
        }

    @field_validator("own_criteria")
    @classmethod
    def _there_are_criteria(cls, own_criteria: bool, info: ValidationInfo) -> bool:
        rubric = info.data.get("rubric")
        if not own_criteria and "rubric" in info.data and not (rubric and rubric.criteria):
            raise ValueError(
                "With no shared criteria there would be nothing to check. Choose a rubric, or turn this on."
            )
        return own_criteria

    @field_validator("aggregation")
    @classmethod
    def _can_be_worked_out(cls, name: Any, info: ValidationInfo) -> Any:
        judge, rubric = info.data.get("judge"), info.data.get("rubric")
        if name == "rar_implicit":
            if judge and judge.kind == "entailment":
                raise ValueError(NEEDS_A_CHAT_MODEL)
        elif rubric and info.data.get("own_criteria") is False and not can_score(name, rubric.criteria):
            raise ValueError(
                "The rubric has no points to earn. Add a criterion that is good to meet, or try rar_explicit."
            )
        return name

    @field_validator("corrections")
    @classmethod
    def _the_judge_can_read_them(cls, cases: Corrections, info: ValidationInfo) -> Corrections:
        if cases and (judge := info.data.get("judge")) and judge.kind == "entailment":
            raise ValueError(f"{ENTAILMENT_HAS_NO_PROMPT} Or go on without the corrected cases.")
        return cases

    @property
    def shared_texts(self) -> frozenset[str]:
        return frozenset(criterion.text for criterion in self.rubric.criteria) if self.rubric else frozenset()

    def most_calls(self, group: CompletionGroup) -> int:
        criteria, as_a_whole = self.criteria_for(group.example), self.aggregation == "rar_implicit"
        asked = [criterion for criterion in criteria if criterion.critical or not as_a_whole]
        return super().most_calls(group) * (len(calls_about(self.judge, asked, self.criteria_per_call)) + as_a_whole)

    def needs(self) -> Needs:
        shared = self.rubric.criteria if self.rubric else ()
        if not shared:
            return Needs(columns=frozenset({RUBRIC}))
        return Needs(columns=frozenset().union(*(rule.needs().columns for rule in map(rule_of, shared) if rule)))

    def criteria_for(self, example: Example) -> tuple[Criterion, ...]:
        """The shared criteria, then the example's own. Where both have the same words, the example's counts, unless
        the shared one is critical.
        """
        shared = self.rubric.criteria if self.rubric else ()
        critical = {_words(criterion) for criterion in shared if criterion.critical}
        own = [criterion for criterion in example.rubric if self.own_criteria and _words(criterion) not in critical]
        overridden = set(map(_words, own))
        return (*(criterion for criterion in shared if _words(criterion) not in overridden), *own)

    def score_groups(self, groups: Sequence[CompletionGroup], context: StepContext) -> list[list[Score]]:
        def score(rollouts: list[tuple[Example, Completion]]) -> list[Score]:
            prepared = [self._sheet(*rollout) for rollout in rollouts]
            scores = iter(self._scores([each for each in prepared if isinstance(each, Sheet)], context))
            return [each if isinstance(each, Score) else next(scores) for each in prepared]

        return all_at_once(groups, score)

    def questions(self, group: CompletionGroup) -> list[Question[Any]]:
        prepared = (self._sheet(group.example, completion) for completion in group.completions)
        return [question for each in prepared if isinstance(each, Sheet) for question in self._first_questions(each)]

    def _first_questions(self, sheet: Sheet) -> list[Question[Any]]:
        if self.aggregation == "rar_implicit":
            if not _singled_out(sheet).criteria:
                return [whole_rubric_question(sheet.case, sheet.criteria, [None] * len(sheet.criteria))]
            sheet = _singled_out(sheet)  # The rating depends on these verdicts, so it has to wait for them.
        calls = calls_about(self.judge, sheet.criteria, self.criteria_per_call)
        return [question_about(self.judge, sheet, places) for places in calls]

    def _sheet(self, example: Example, completion: Completion) -> Sheet | Score:
        """A score in place of the sheet where no verdicts could give one, so that none is paid for."""
        criteria = self.criteria_for(example)
        if not criteria:
            return Score.unscored(f"This example has no “{RUBRIC}”, and the term has no shared criteria.")
        if self.aggregation != "rar_implicit" and not can_score(self.aggregation, criteria):
            return Score.unscored("This example's criteria have no positive points, so its score is undefined.")
        case = Case.of(
            example,
            completion,
            reference=example.reference if self.show_reference else None,
            guidelines=self.rubric.guidelines if self.rubric else "",
            corrections=self.corrections,
            shared=self.shared_texts,
        )
        return Sheet(example, completion, case, criteria)

    def _scores(self, sheets: list[Sheet], context: StepContext) -> list[Score]:
        if self.aggregation == "rar_implicit":
            return self._ratings(sheets, context)
        found = self._verdicts(sheets, context)
        return [
            _unscored(verdicts) or self._added_up(self.aggregation, sheet.criteria, verdicts)
            for sheet, verdicts in zip(sheets, found, strict=True)
        ]

    def _verdicts(self, sheets: list[Sheet], context: StepContext) -> list[list[Verdict]]:
        found = verdicts_on(self.judge, sheets, context.ledger, self.criteria_per_call)
        return [
            [self._calibrated(sheet, *pair) for pair in zip(sheet.criteria, verdicts, strict=True)]
            for sheet, verdicts in zip(sheets, found, strict=True)
        ]

    def _calibrated(self, sheet: Sheet, criterion: Criterion, verdict: Verdict) -> Verdict:
        curve = curve_for(self.calibration, criterion, is_shared=criterion.text in sheet.case.shared)
        if curve is None or verdict.probability is None:
            return verdict
        explanation = f"{verdict.explanation} Calibrated from {verdict.probability:.0%}.".strip()
        return replace(verdict, probability=curve(verdict.probability), explanation=explanation)

    def _added_up(self, name: Aggregation, criteria: Sequence[Criterion], verdicts: list[Verdict]) -> Score:
        probabilities = [verdict.probability or 0.0 for verdict in verdicts]
        counted = probabilities if self.use_probabilities else list(map(decided, criteria, probabilities))
        passed = sum(map(is_passed, criteria, counted))
        explanation = _why_floored(criteria, counted) or f"Passes {passed} of {len(criteria)} criteria."
        return Score(aggregate(name, criteria, counted), explanation, verdicts=tuple(verdicts))

    def _ratings(self, sheets: list[Sheet], context: StepContext) -> list[Score]:
        """One rating of the whole. Rules and critical criteria come first, and the judge is told how they went."""
        singled_out = [_singled_out(sheet) for sheet in sheets]
        found = self._verdicts(singled_out, context)
        settled, questions = [], []
        for sheet, singled, verdicts in zip(sheets, singled_out, found, strict=True):
            probabilities = [verdict.probability or 0.0 for verdict in verdicts]
            floored = _why_floored(singled.criteria, probabilities)
            settled.append(_unscored(verdicts) or (Score(0.0, floored, verdicts=tuple(verdicts)) if floored else None))
            if settled[-1] is None:
                met = map(is_met, singled.criteria, probabilities)
                known = [next(met) if each.rule or each.critical else None for each in sheet.criteria]
                questions.append(whole_rubric_question(sheet.case, sheet.criteria, known))
        ratings = iter(ask(self.judge, questions, context.ledger))
        return [score or _rated(next(ratings), verdicts) for score, verdicts in zip(settled, found, strict=True)]


def _singled_out(sheet: Sheet) -> Sheet:
    return replace(sheet, criteria=[each for each in sheet.criteria if each.rule or each.critical])


def _words(criterion: Criterion) -> str:
    return criterion.text.strip().casefold()


def _unscored(verdicts: list[Verdict]) -> Score | None:
    """To count a failed check as not met would forgive a fault."""
    failed = next((verdict for verdict in verdicts if verdict.probability is None), None)
    return Score(None, failed.explanation, verdicts=tuple(verdicts)) if failed else None


def _why_floored(criteria: Sequence[Criterion], probabilities: Sequence[float]) -> str:
    failed = failed_critical(criteria, probabilities)
    return f"Fails the critical criterion “{failed[0].text}”, so it gets the lowest score." if failed else ""


def _rated(rating: Answer | JudgeFailure, verdicts: list[Verdict]) -> Score:
    if isinstance(rating, JudgeFailure):
        return Score(None, str(rating), verdicts=tuple(verdicts))
    explanation = f"Rated {rating.value:.3g} of 10. {rating.explanation}".strip()
    return Score((rating.value - 1) / 9, explanation, verdicts=tuple(verdicts))
