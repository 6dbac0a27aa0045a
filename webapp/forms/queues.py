"""The form that makes a queue, or changes one."""

from typing import Any

from django import forms
from django.db.models import Case, Q, When
from django.http import QueryDict

from rewards.learning import EMBEDDING_MODEL
from rewards.refusals import Refusal
from webapp.forms.base import Form
from webapp.model_names import model_for_page
from webapp.models import Queue, QueueKind, Role, Run, User
from webapp.queries.queue_settings import default_questions, default_selectors
from webapp.review.draws import MOST_RANKED
from webapp.review.questions import Questions
from webapp.review.selection.shortlist import SELECTORS
from workers.spec import STARTER_MODEL

_UNITS = {"reply": "One reply at a time", "pair": "A/B preference", "group": f"Rank a group (up to {MOST_RANKED})"}
_MEASURES = {
    "": "The first below that is asked",
    "correctness": "Correct or not",
    "criteria": "The criteria",
    "rating": "The rating",
}
_SHARES = ("repeat_share", "audit_share")
_SETTINGS = ("guidelines", "blind", "overlap", "lease_minutes", "budget", "selectors", "embedding_model", *_SHARES)
_OF_GIVEN_ITEMS = ("name", "experts", "guidelines", "overlap", "repeat_share", "lease_minutes")
MOST_TAGS, LONGEST_TAG = 30, 60


def _box(label: str, help_text: str = "") -> forms.BooleanField:
    return forms.BooleanField(label=label, help_text=help_text, required=False)


def whole_number(label: str, least: int, most: int, help_text: str) -> forms.IntegerField:
    message = f"Give a whole number from {least:,} to {most:,}."
    errors = dict.fromkeys(("required", "invalid", "min_value", "max_value"), message)
    return forms.IntegerField(label=label, min_value=least, max_value=most, help_text=help_text, error_messages=errors)


class _Percent(forms.FloatField):
    def __init__(self, label: str, most: int, help_text: str) -> None:
        errors = dict.fromkeys(("required", "invalid", "min_value", "max_value"), f"Give a number from 0 to {most}.")
        super().__init__(label=label, min_value=0, max_value=most, help_text=help_text, error_messages=errors)


class People(forms.ModelMultipleChoiceField):
    def label_from_instance(self, person: Any) -> str:
        return str(person) if person.role == Role.EXPERT else f"{person} ({person.role})"


class QueueNameForm(Form):
    """All that can change in a queue of imported labels, or of ratings from the dashboard."""

    name = forms.CharField(label="Name", max_length=120, required=False, help_text="Experts see it.")

    def __init__(self, data: QueryDict | None, run: Run | None, queue: Queue | None = None) -> None:
        super().__init__(data, initial={"name": queue.name if queue else ""})
        self.run, self.queue = run, queue

    def chosen(self) -> dict[str, Any]:
        """Of a valid form, as the arguments of the action."""
        assert self.queue
        return {"name": self.cleaned_data["name"], "questions": self.queue.questions, "experts": []}


class QueueForm(QueueNameForm):
    experts = People(User.objects.none(), label="Experts", required=False, widget=forms.CheckboxSelectMultiple)
    guidelines = forms.CharField(
        label="Guidelines",
        required=False,
        widget=forms.Textarea({"rows": 4, "dir": "auto"}),
        help_text="Optional, in Markdown. Experts have them at hand, along with the rubric's own.",
    )

    unit = forms.ChoiceField(label="Task", choices=list(_UNITS.items()))
    criteria = _box("A verdict on each criterion")
    correctness = _box("Correct or not, with a corrected answer")
    each_correct = _box(
        "Whether each reply is correct", "Correct replies rank first. If none is, experts may write their own."
    )
    rating_top = forms.TypedChoiceField(
        label="Overall rating", coerce=int, choices=[(0, "None"), *((top, f"1 to {top}") for top in range(2, 11))]
    )
    tags = forms.CharField(label="Tags", required=False, help_text="Optional, with commas between: unsafe, off topic")
    spans = _box("Notes on highlighted words")
    show_reference = _box("Show the reference answer")
    score_from = forms.ChoiceField(
        label="Experts' score comes from", choices=list(_MEASURES.items()), required=False, help_text="For the audit."
    )
    term = forms.ChoiceField(label="Set it against", required=False, help_text="The judge's side of the audit.")

    budget = whole_number("Budget, in labels", 0, 1_000_000, "Spread over the whole run. An item costs its overlap.")
    audit_share = _Percent(
        "Random audit's share (%)", 100, "Only these labels estimate the score. The rest is targeted."
    )
    selectors = forms.MultipleChoiceField(
        label="Target the rest by",
        choices=[(name, selector.title) for name, selector in SELECTORS.items()],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    embedding_model = forms.CharField(
        label="Embedding model", max_length=500, required=False, help_text="Keeps targeted items varied. Empty is none."
    )

    overlap = whole_number("Overlap", 1, 100, "How many experts label each item. Two or more shows agreement.")
    repeat_share = _Percent("Blind repeats (%)", 50, "Items that come back unmarked, to check a lone expert.")
    lease_minutes = whole_number("Lease, in minutes", 1, 10_080, "How long an open item is held for its expert.")
    blind = _box("Blind", "Experts see no scores and no colleague's label. The audit uses blind labels only.")

    def __init__(self, data: QueryDict | None, run: Run | None, queue: Queue | None = None) -> None:
        super().__init__(data, run, queue)
        members = list(queue.experts.all()) if queue else _likely_experts(run)
        people = User.objects.filter(Q(is_active=True) | Q(pk__in=[member.pk for member in members]))
        experts_first = Case(When(role=Role.EXPERT, then=0), default=1)
        self.fields["experts"].queryset = people.order_by(experts_first, "username")  # type: ignore[attr-defined]
        shown = queue or _suggested(run)
        terms = dict.fromkeys([*(run.current_reward_version.term_names if run else ()), shown.questions.term])
        choices = [("", "The rubric, or else the whole reward"), *((name, name) for name in terms if name)]
        self.fields["term"].choices = choices  # type: ignore[attr-defined]
        self.initial = {name: getattr(shown, name) for name in ("name", *_SETTINGS)} | shown.questions.model_dump()
        self.initial |= {name: f"{self.initial[name] * 100:g}" for name in _SHARES}
        self.initial |= {"experts": members, "tags": ", ".join(shown.questions.tags)}

    def selector_boxes(self) -> list[tuple[Any, str]]:
        return [(box, SELECTORS[box.data["value"]].description) for box in self["selectors"]]

    def clean_tags(self) -> tuple[str, ...]:
        if self.queue and self.cleaned_data["tags"] == self.initial["tags"]:
            return self.queue.questions.tags
        tags = tuple(dict.fromkeys(filter(None, map(str.strip, self.cleaned_data["tags"].split(",")))))
        if len(tags) > MOST_TAGS or any(len(tag) > LONGEST_TAG for tag in tags):
            raise forms.ValidationError(f"Use up to {MOST_TAGS} tags, each of up to {LONGEST_TAG} characters.")
        return tags

    def clean_embedding_model(self) -> str:
        name: str = self.cleaned_data["embedding_model"]
        try:
            return name and model_for_page(name)
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message.replace(STARTER_MODEL, EMBEDDING_MODEL)) from None

    def clean(self) -> None:
        given = self.cleaned_data
        if self.errors:
            return
        if given["unit"] != "reply":  # The page hides these, whatever they hold.
            given |= {"criteria": False, "correctness": False, "rating_top": 0, "score_from": "", "term": ""}
            return
        given["each_correct"] = False
        asked = {"correctness": given["correctness"], "criteria": given["criteria"], "rating": given["rating_top"]}
        if not (any(asked.values()) or given["tags"] or given["spans"]):
            self.add_error("correctness", "Ask at least one thing, such as whether the reply is correct.")
        elif given["score_from"] and not asked[given["score_from"]]:
            self.add_error("score_from", "Experts are not asked for that. Ask for it above, or choose another.")

    def chosen(self) -> dict[str, Any]:
        given: dict[str, Any] = self.cleaned_data | {"score_from": self.cleaned_data["score_from"] or None}
        questions = Questions.model_validate({name: given[name] for name in Questions.model_fields})
        settings = {name: given[name] / 100 if name in _SHARES else given[name] for name in _SETTINGS}
        return {"name": given["name"], "questions": questions, "experts": given["experts"]} | settings


class GivenItemsQueueForm(QueueForm):
    """For a queue with no run. A pipeline chose its items and relies on its questions, and its budget follows."""

    def __init__(self, data: QueryDict | None, run: Run | None, queue: Queue | None = None) -> None:
        super().__init__(data, run, queue)
        self.fields = {name: field for name, field in self.fields.items() if name in _OF_GIVEN_ITEMS}
        self.fields["overlap"].help_text = "How many experts label each item. The budget follows it."

    def clean(self) -> None:
        """It has no questions to check."""

    def chosen(self) -> dict[str, Any]:
        assert self.queue
        given = self.cleaned_data
        return given | {"questions": self.queue.questions, "repeat_share": given["repeat_share"] / 100}


def form_for(queue: Queue) -> type[QueueNameForm]:
    if queue.kind != QueueKind.EXPERTS:
        return QueueNameForm
    return QueueForm if queue.run_id else GivenItemsQueueForm


def _suggested(run: Run | None) -> Queue:
    assert run
    # Not the run's name, which often names its model: experts see the queue's.
    name = f"{run.dataset_version.dataset.name[:100]} review"
    taken = set(Queue.objects.filter(name__startswith=name).values_list("name", flat=True))
    names = [name, *(f"{name} {number}" for number in range(2, len(taken) + 2))]
    return Queue(
        name=next(each for each in names if each not in taken),
        definition=default_questions(run).model_dump(mode="json"),
        selectors=default_selectors(run),
        embedding_model=EMBEDDING_MODEL,
    )


def _likely_experts(run: Run | None) -> list[User]:
    """Those who last reviewed this dataset, or else the only expert there is."""
    assert run
    earlier = Queue.objects.filter(kind=QueueKind.EXPERTS, run__dataset_version__dataset=run.dataset_version.dataset_id)
    if latest := earlier.first():
        return list(latest.experts.filter(is_active=True))
    experts = list(User.objects.filter(role=Role.EXPERT, is_active=True)[:2])
    return experts if len(experts) == 1 else []
