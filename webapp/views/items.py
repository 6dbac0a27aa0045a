"""Researchers' view of one item: its labels, its gold answers and its adjudication."""

from django.contrib import messages
from django.db.models import Prefetch
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.vary import vary_on_headers

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions import chosen_items
from webapp.actions.labels import record_label
from webapp.forms.answers import AnswersForm, QuestionsForm
from webapp.forms.items import GoldTextsForm, SendForm
from webapp.forms.verdicts import UNSURE
from webapp.models import Item, LabelKind, Queue, Reply, Rollout
from webapp.queries.item_labels import histories, side_by_side
from webapp.queries.labelled import Labelled
from webapp.queries.queue_progress import disputed
from webapp.review import episodes
from webapp.review.readings import common_ground
from webapp.run_checks import require_scored_rollouts
from webapp.views.offered import refusal_page
from webapp.views.rollouts import turn_asked_for


@allow(RESEARCHERS)
def item(request: SignedInRequest, pk: int, item_id: int) -> HttpResponse:
    item = _item(pk, item_id)
    context = {"queue": item.queue, "item": item, "form": AnswersForm(item), "histories": histories(item)}
    return render(request, "queues/item.html", context)


@allow(RESEARCHERS)
def gold(request: SignedInRequest, pk: int, item_id: int) -> HttpResponse:
    item = _item(pk, item_id)
    if "remove" in request.POST:
        chosen_items.set_gold(item, None)
        messages.success(request, "It is an ordinary item again.")
        return redirect(item)
    deciding = Labelled(item, list(item.replies.all()), list(item.labels.current())).deciding
    known = item.gold_answers or common_ground([label.answers for label in deciding])
    form = AnswersForm(item, data=_posted(request), initial_answers=known, any_will_do=True)
    if form.is_valid():
        try:
            chosen_items.set_gold(item, form.answers())
            messages.success(request, "It is a gold item. Every expert gets it, and is checked against these answers.")
            return redirect(item)
        except Refusal as refusal:
            form.refuse(refusal)
    return render(request, "queues/gold.html", {"queue": item.queue, "item": item, "form": form})


@allow(RESEARCHERS)
def write_gold(request: SignedInRequest, pk: int) -> HttpResponse:
    queue = get_object_or_404(Queue, pk=pk)
    texts, form = GoldTextsForm(_posted(request), queue), None
    if texts.is_valid():
        questions = queue.questions.model_copy(update={"spans": False})
        data = request.POST if "save" in request.POST else None
        form = QuestionsForm(questions, texts.criteria(), texts.replies(), data=data, any_will_do=True)
        if form.is_valid():
            words = texts.conversation(), texts.replies(), texts.cleaned_data.get("reference", "")
            try:
                return redirect(chosen_items.write_gold(queue, *words, texts.criteria(), form.answers(), request.user))
            except Refusal as refusal:
                form.refuse(refusal)
    return render(request, "queues/write_gold.html", {"queue": queue, "texts": texts, "form": form})


@allow(RESEARCHERS)
def adjudicate(request: SignedInRequest, pk: int, item_id: int | None = None) -> HttpResponse:
    """With no item, the first on which experts disagree."""
    queue = get_object_or_404(Queue, pk=pk)
    waiting = disputed(queue)
    if item_id is None and not waiting:
        return render(request, "queues/adjudicate.html", {"queue": queue})
    item = _item(pk, waiting[0] if item_id is None else item_id)
    others = sorted((other for other in waiting if other != item.pk), key=lambda other: (other < item.pk, other))
    following = reverse("adjudicate", args=[pk, *others[:1]])
    labels = list(item.labels.current().filter(kind=LabelKind.FIRST))
    decision = item.labels.current().filter(kind=LabelKind.ADJUDICATION).last()
    start = decision.answers if decision else common_ground([label.answers for label in labels])
    # A decision names its item: the first in line may have changed since the page was drawn.
    form = AnswersForm(item, data=_posted(request) if item_id else None, initial_answers=start)
    if form.is_valid():
        record_label(item, request.user, form.answers(), blind=False, kind=LabelKind.ADJUDICATION)
        messages.success(request, f"Saved your decision on item {item.pk}.")
        return redirect(following if item.pk in waiting else item)
    if not decision:
        form.initial = {name: value for name, value in form.initial.items() if value != UNSURE}
    context = {"queue": queue, "item": item, "form": form, "labels": labels, "decision": decision}
    context |= {"rows": side_by_side(item, labels), "waiting": len(waiting), "following": others and following}
    return render(request, "queues/adjudicate.html", context)


@allow(RESEARCHERS)
@vary_on_headers("HX-Request")
def send_rollout(request: SignedInRequest, rollout_id: int) -> HttpResponse:
    rollout = get_object_or_404(Rollout.objects.select_related("group__run"), pk=rollout_id)
    if refused := refusal_page(request, rollout.group.run, require_scored_rollouts):
        return refused
    form = SendForm(_posted(request), rollout.group.run, auto_id="send_%s")
    turn = turn_asked_for(request, rollout)
    text = episodes.reply_at(rollout.turns, turn) if turn else rollout.text
    context = {"run": rollout.group.run, "rollout": rollout, "form": form, "turn": turn, "text": text}
    if form.is_valid():
        try:
            queue, note = form.cleaned_data["queue"], form.cleaned_data["note"]
            context["item"], context["is_new"] = chosen_items.send_rollout(queue, rollout, request.user, note, turn)
        except Refusal as refusal:
            form.refuse(refusal)
    return render(request, "queues/_send_dialog.html" if request.htmx else "queues/send.html", context)


def _item(queue_id: int, item_id: int) -> Item:
    replies = Prefetch("replies", Reply.objects.select_related("rollout"))
    items = Item.objects.select_related("queue", "group").prefetch_related(replies)
    return get_object_or_404(items, queue=queue_id, pk=item_id)


def _posted(request: SignedInRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None
