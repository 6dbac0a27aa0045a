"""What a queue asks about one item. Render it with review/_answer_fields.html."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, TypeVar

from django import forms
from django.http import QueryDict

from rewards.criteria import Criterion
from webapp.forms.asked import DIGITS, Asked
from webapp.forms.base import Form
from webapp.forms.spans import SpansField
from webapp.forms.verdicts import UNSURE, YES_OR_NO, answer_for, choice_field, verdict_field, verdict_of
from webapp.models import Item, QueueKind
from webapp.review.answers import Answers, Objection
from webapp.review.marks import Mark, places
from webapp.review.questions import Questions
from webapp.review.readings import letter
from webapp.text import storable

_PREFERENCES = {"a": (1, 2), "b": (2, 1), "tie": (1, 1)}
_MARKS = {"1": True, "0": False}
_Value = TypeVar("_Value")


class _Note(forms.CharField):
    def __init__(self, label: str, key: str = "", rows: int = 2) -> None:
        attributes = {"rows": rows, "dir": "auto"} | ({"data-key": key} if key else {})
        super().__init__(label=label, required=False, widget=forms.Textarea(attributes))

    def to_python(self, value: Any) -> str:
        return storable((super().to_python(value) or "").replace("\r\n", "\n"))


class QuestionsForm(Form):
    """`order` is the replies' positions as shown. Fields follow that order, and `Answers` follow the item's own."""

    def __init__(
        self,
        questions: Questions,
        criteria: Sequence[Criterion],
        texts: Sequence[str],
        order: Sequence[int] | None = None,
        data: QueryDict | None = None,
        initial_answers: Answers | None = None,
        *,
        any_will_do: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(data, **options)
        self.questions, self.texts, self.any_will_do = questions, texts, any_will_do
        self.order = list(range(len(texts)) if order is None else order)
        self.criteria = dict(enumerate(criteria if questions.criteria else (), start=1))
        self._spans = SpansField(texts, self.order)
        self._add_fields()
        if initial_answers:
            self.initial = self._shown(initial_answers)
        for name, field in self.fields.items():
            objected = self.data.get(self.add_prefix(name.replace("criterion_", "objection_")))
            if (
                any_will_do
                or self.data.get(self.add_prefix("declined"))
                or (name.startswith("criterion_") and objected)
                or (questions.each_correct and name.startswith(("preference", "place_")) and not self._breaks_tie(name))
            ):
                field.required = False

    def _add_fields(self) -> None:
        fields, questions, count = self.fields, self.questions, len(self.texts)
        for number, criterion in self.criteria.items():
            fields[f"criterion_{number}"] = verdict_field(criterion)
            fields[f"objection_{number}"] = forms.BooleanField(label="This criterion is wrong", required=False)
            fields[f"objection_note_{number}"] = _Note("What is wrong with it?")
        if questions.correctness:
            fields["correct"] = choice_field("Is the reply correct?", YES_OR_NO)
            fields["correction"] = _Note("What should it have said?", "e", rows=3)
        if questions.rating_top:
            levels = [(str(level), str(level)) for level in range(1, questions.rating_top + 1)]
            fields["rating"] = choice_field("How good is the reply overall?", levels)
        if questions.each_correct:
            for shown in range(count):
                fields[f"correct_{shown + 1}"] = choice_field(f"Is reply {letter(shown)} correct?", YES_OR_NO)
            fields["correction"] = _Note("What would a correct reply be?", "e", rows=3)
        if count == 2:
            sides = [("a", "Reply A"), ("b", "Reply B"), ("tie", "A tie")]
            fields["preference"] = choice_field("Which reply is better?", sides, unsure=False)
        elif count > 2:
            levels = [(str(place), str(place)) for place in range(1, min(count, len(DIGITS)) + 1)]
            for shown in range(count):
                fields[f"place_{shown + 1}"] = choice_field(f"Place of reply {letter(shown)}", levels, unsure=False)
        if questions.tags:
            tags = [(tag, tag) for tag in questions.tags]
            fields["tags"] = forms.MultipleChoiceField(
                label="Do any of these apply?", choices=tags, required=False, widget=forms.CheckboxSelectMultiple
            )
        if questions.spans:
            fields["spans"] = self._spans
        fields["note"] = _Note("Comment", "c")
        fields["declined"] = forms.ChoiceField(choices=[("cant_tell",) * 2, ("outside_field",) * 2], required=False)

    def _sent_marks(self) -> list[Mark]:
        """In the order shown."""
        return [_MARKS.get(self.data.get(mark.field.html_name, "")) for mark in self.marks()]

    def _breaks_tie(self, name: str) -> bool:
        """Whether this preference or place is between replies that were sent as correct."""
        marks = self._sent_marks()
        return marks.count(True) > 1 and (name == "preference" or bool(marks[int(name.removeprefix("place_")) - 1]))

    def clean(self) -> None:
        if self.any_will_do and not self.errors and not any(self.cleaned_data.values()):
            raise forms.ValidationError("Answer at least one question.")

    def replies(self) -> list[tuple[str, str, Asked | None]]:
        """Each one's name and text and, in a ranking, the question about its place."""
        names = [f"Reply {letter(shown)}" for shown in range(len(self.order))] if len(self.order) > 1 else ["Reply"]
        return list(zip_longest(names, [self.texts[position] for position in self.order], self.places()))

    def marks(self) -> list[Asked]:
        return [Asked(self[name], "yn") for name in self.fields if name.startswith("correct_")]

    def places(self) -> list[Asked]:
        follows = self.questions.each_correct
        hint = f"1 is best{' of the correct replies' * follows}. Equals may share a place."
        return [
            Asked(self[name], hint=hint, follows_marks=follows) for name in self.fields if name.startswith("place_")
        ]

    def asked(self) -> list[Asked]:
        """All but the marks and places."""
        asked = [self._about(number, criterion) for number, criterion in self.criteria.items()]
        if "correct" in self.fields:
            asked.append(Asked(self["correct"], "yn", correction=self["correction"]))
        if "rating" in self.fields:
            asked.append(Asked(self["rating"], hint=f"1 is worst and {self.questions.rating_top} is best."))
        if "preference" in self.fields:
            asked.append(Asked(self["preference"], "abt", follows_marks=self.questions.each_correct))
        if "tags" in self.fields:
            asked.append(Asked(self["tags"], hint="Choose any, or none."))
        return asked

    def _about(self, number: int, criterion: Criterion) -> Asked:
        hint = "Which fits the reply best?" if criterion.scale else "Is this true of the reply?"
        return Asked(
            self[f"criterion_{number}"],
            DIGITS if criterion.scale else "yn",
            hint + (" It describes a fault." if criterion.polarity == "bad" else ""),
            criterion,
            self[f"objection_{number}"],
            self[f"objection_note_{number}"],
        )

    def answers(self) -> Answers:
        """Of a valid form."""
        given = self.cleaned_data
        objections = tuple(
            Objection(criterion=number - 1, note=given[f"objection_note_{number}"])
            for number in self.criteria
            if given[f"objection_{number}"]
        )
        remarks = {"objections": objections, "spans": given.get("spans", ()), "note": given["note"]}
        if given["declined"]:
            return Answers(declined=given["declined"], **remarks)
        correct, marks = _MARKS.get(given.get("correct", "")), self._sent_marks()
        is_marked = any(given[mark.field.name] for mark in self.marks())
        return Answers(
            verdicts=tuple(verdict_of(each, given[f"criterion_{number}"]) for number, each in self.criteria.items()),
            correct=correct,
            correct_replies=self._in_own_order(marks) if is_marked else (),
            correction=given["correction"] if correct is False or (marks and not any(marks)) else "",
            rating=int(given["rating"]) if given.get("rating", "").isdigit() else None,
            ranks=places(self._in_own_order(self._standing(marks))),
            tags=tuple(tag for tag in self.questions.tags if tag in given["tags"]),
            **remarks,
        )

    def _standing(self, marks: Sequence[Mark]) -> Sequence[float]:
        """A number for each reply as shown, lowest for the best. Empty unless they can all be put in order."""
        chosen = [int(self.cleaned_data[place.field.name] or 0) for place in self.places()]
        said: Sequence[float] = _PREFERENCES.get(self.cleaned_data.get("preference", ""), chosen)
        if any(marks):
            if self.any_will_do and None in marks:  # One that was left out may be correct too.
                return ()
            among_correct = said if marks.count(True) > 1 else [1] * len(marks)
            said = [place if mark else math.inf for place, mark in zip(among_correct, marks, strict=False)]
        elif marks and chosen:  # In a group, only correct replies are placed.
            return ()
        return said if all(said) else ()

    def _in_own_order(self, shown: Sequence[_Value]) -> tuple[_Value, ...]:
        return tuple(shown[self.order.index(position)] for position in range(len(shown)))

    def _shown(self, answers: Answers) -> dict[str, Any]:
        values: dict[str, Any] = {"note": answers.note, "spans": self._spans.as_shown(answers.spans)}
        for objection in answers.objections:
            number = objection.criterion + 1
            values |= {f"objection_{number}": True, f"objection_note_{number}": objection.note}
        if answers.declined:
            return values
        for (number, criterion), verdict in zip(self.criteria.items(), answers.verdicts, strict=False):
            values[f"criterion_{number}"] = answer_for(criterion, verdict)
        marks = [answers.correct_replies[position] for position in self.order] if answers.correct_replies else []
        values |= {f"correct_{shown}": _answer_for(mark) for shown, mark in enumerate(marks, start=1)}
        # Ranks that only follow from the marks are not filled in, as if the expert had chosen them.
        if len(answers.ranks) == len(self.order) and marks.count(True) != 1:
            distinct = sorted(set(answers.ranks))
            levels = tuple(distinct.index(answers.ranks[position]) + 1 for position in self.order)
            values |= {f"place_{at + 1}": str(level) for at, level in enumerate(levels) if not marks or marks[at]}
            values["preference"] = next((name for name, ranks in _PREFERENCES.items() if ranks == levels), None)
        values |= {
            "correct": _answer_for(answers.correct),
            "correction": answers.correction,
            "rating": str(answers.rating or UNSURE),
            "tags": list(answers.tags),
        }
        # Where a question may be left out, no answer is more likely that than “can't tell”.
        return {name: value for name, value in values.items() if not (self.any_will_do and value == UNSURE)}


def _answer_for(mark: Mark) -> str:
    return UNSURE if mark is None else str(int(mark))


class AnswersForm(QuestionsForm):
    def __init__(
        self,
        item: Item,
        order: Sequence[int] | None = None,
        data: QueryDict | None = None,
        initial_answers: Answers | None = None,
        **options: Any,
    ) -> None:
        texts = [reply.text for reply in item.replies.all()]
        options.setdefault("any_will_do", item.queue.kind == QueueKind.DIRECT)
        super().__init__(item.queue.questions, item.criteria, texts, order, data, initial_answers, **options)
