"""Finding a queue's items, and adding to them by hand."""

from typing import Any

import django_filters
from django import forms
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import QueryDict

from rewards.criteria import Criterion
from webapp.forms.base import Form
from webapp.forms.searching import found_in
from webapp.models import Item, Label, Queue, Reply, Run, Stream
from webapp.queries.assignments import current_queues, unfinished_items
from webapp.queries.queue_progress import disputed
from webapp.review.readings import letter
from webapp.review.scores import rubric_term
from webapp.review.selection.shortlist import SELECTORS, selector_title

_STATES = {
    "waiting": "Waiting for labels",
    "finished": "Finished",
    "disputed": "Experts disagree",
    "objected": "Criterion objected to",
    "declined": "Can't tell, or outside field",
    "gold": "Gold",
}
_RANKED_IN_GOLD = 4


class ItemFilter(django_filters.FilterSet):
    q = django_filters.CharFilter(
        label="Search", method="search", widget=forms.SearchInput({"placeholder": "Prompt or reply"})
    )
    stream = django_filters.ChoiceFilter(label="Stream", choices=Stream.choices, empty_label="All")
    selector = django_filters.ChoiceFilter(
        label="Selector", choices=[(name, each.title) for name, each in SELECTORS.items()], empty_label="All"
    )
    only = django_filters.ChoiceFilter(
        label="Show", method="keep_only", choices=list(_STATES.items()), empty_label="All"
    )

    class Meta:
        form = Form

    def __init__(self, data: QueryDict, queue: Queue) -> None:
        super().__init__(data, queue.items.order_by("-pk"))
        self._queue = queue
        if queue.run_id is None:
            names = queue.items.exclude(selector="").order_by("selector").values_list("selector", flat=True).distinct()
            self.filters["selector"].extra["choices"] = [(name, selector_title(name)) for name in names]

    def search(self, items: QuerySet[Item], _name: str, text: str) -> QuerySet[Item]:
        in_reply = Reply.objects.filter(found_in(text, "text"), item=OuterRef("pk"))
        in_prompt = found_in(text, "group__prompt_text", "prompt__0__content", "prompt__1__content")
        return items.filter(Exists(in_reply) | in_prompt)

    def keep_only(self, items: QuerySet[Item], _name: str, state: str) -> QuerySet[Item]:
        labels = Label.objects.current().filter(item=OuterRef("pk"))
        match state:
            case "waiting":
                return items.filter(pk__in=unfinished_items(self._queue))
            case "finished":
                return items.filter(gold__isnull=True).exclude(pk__in=unfinished_items(self._queue))
            case "disputed":
                return items.filter(pk__in=disputed(self._queue))
            case "objected":
                return items.filter(Exists(labels.filter(definition__has_key="objections")))
            case "declined":
                return items.filter(Exists(labels.filter(definition__has_key="declined")))
        return items.filter(gold__isnull=False)


class MoreForm(Form):
    count = forms.IntegerField(label="Items to add", min_value=1, max_value=500, initial=20)


class SendForm(Form):
    queue = forms.ModelChoiceField(Queue.objects.none(), label="Queue", empty_label=None)
    note = forms.CharField(label="Why", max_length=500, required=False, help_text="Optional. Experts do not see it.")

    def __init__(self, data: QueryDict | None, run: Run, **options: Any) -> None:
        super().__init__(data, **options)
        self.queues = current_queues().filter(run=run)
        self.fields["queue"].queryset = self.queues  # type: ignore[attr-defined]


def _text(label: str, rows: int, *, required: bool = True, help_text: str = "") -> forms.CharField:
    widget = forms.Textarea({"rows": rows, "dir": "auto"})
    return forms.CharField(label=label, required=required, help_text=help_text, widget=widget)


def _system_message(queue: Queue) -> str:
    sampled = Q(group__isnull=False) | Q(stream=Stream.TARGETED)
    prompt = queue.items.filter(sampled).values_list("prompt", flat=True).last()
    return str(prompt[0]["content"]) if prompt and prompt[0]["role"] == "system" else ""


class GoldTextsForm(Form):
    """The words of a gold item. Its answers are asked for next, since they depend on these."""

    def __init__(self, data: QueryDict | None, queue: Queue) -> None:
        super().__init__(data, prefix="text")
        questions = queue.questions
        self._count = {"reply": 1, "pair": 2, "group": _RANKED_IN_GOLD}[questions.unit]
        if opening := _system_message(queue):
            help_text = "As in the queue's latest item, so that this one does not stand out."
            self.fields["system"] = _text("System message", 2, required=False, help_text=help_text)
            self.initial["system"] = opening
        self.fields["prompt"] = _text("Prompt", 3)
        for at in range(self._count):
            label = "Reply" if self._count == 1 else f"Reply {letter(at)}"
            self.fields[f"reply_{at}"] = _text(label, 4, required=at < 2, help_text="Optional." * (at >= 2))
        if questions.show_reference:
            self.fields["reference"] = _text("Reference", 2, required=False)
        term = rubric_term(queue.run.current_reward_version.spec, questions.term) if queue.run else None
        self._shared = term.rubric.criteria if questions.criteria and term and term.rubric else ()
        if questions.criteria and not self._shared:
            self.fields["criteria"] = _text("Criteria", 4, help_text="One on each line.")

    def clean(self) -> None:
        for name, text in self.cleaned_data.items():
            self.cleaned_data[name] = text.replace("\r\n", "\n")

    def conversation(self) -> list[dict[str, Any]]:
        said = {"system": self.cleaned_data.get("system"), "user": self.cleaned_data["prompt"]}
        return [{"role": role, "content": text} for role, text in said.items() if text]

    def replies(self) -> list[str]:
        return [text for at in range(self._count) if (text := self.cleaned_data[f"reply_{at}"])]

    def criteria(self) -> tuple[Criterion, ...]:
        lines = filter(None, map(str.strip, self.cleaned_data.get("criteria", "").splitlines()))
        return self._shared or tuple(Criterion(text=line, points=1) for line in lines)
