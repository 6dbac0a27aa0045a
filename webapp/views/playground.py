"""The playground is one form. Whichever button is pressed, the page comes back with all that was typed."""

from contextlib import suppress
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count, OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import replace_url

from rewards.refusals import Refusal
from webapp.access import RESEARCHERS, SignedInRequest, allow
from webapp.actions import chats
from webapp.forms.playground import ChatForm, ReferenceForm, source_named
from webapp.models import Chat, ChatReply, DatasetVersion, Split
from webapp.queries.chat_changes import transcript
from webapp.queries.chat_defaults import for_a_new_chat, for_going_on, from_example
from webapp.queries.chat_setups import Source
from webapp.queries.datasets import examples_at, search_examples
from webapp.queries.versions import versions_on_offer

_EXAMPLES_SHOWN = 6
_CHATS_A_PAGE = 30


@allow(RESEARCHERS)
def playground(request: SignedInRequest, pk: int | None = None) -> HttpResponse:
    chat = None if pk is None else get_object_or_404(Chat, pk=pk, created_by=request.user)
    if request.method != "POST":
        linked = from_example(source_named(request.GET.get("example", "")))
        return _page(
            request, chat, ChatForm(initial=for_going_on(chat) if chat else for_a_new_chat(request.GET) | linked)
        )
    form = ChatForm(request.POST)
    try:
        if request.POST.get("action", "send") in ("send", "again") and not {"example", "turn"} & set(request.POST):
            if not form.is_valid():
                return _page(request, chat, form)
            chat, changes = _ask(request, chat, form)
        elif chat:
            chat, changes = _change(request, chat, form)
        else:
            changes = from_example(source_named(request.POST.get("example", "")))
    except Refusal as refusal:
        return _page(request, chat, ChatForm(initial=request.POST.dict()), problem=refusal.message)
    response = _page(request, chat, ChatForm(initial=request.POST.dict() | changes))
    return replace_url(response, chat.get_absolute_url() if chat else reverse("playground"))


def _ask(request: SignedInRequest, chat: Chat | None, form: ChatForm) -> tuple[Chat, dict[str, Any]]:
    """Also returns the fields that now hold something else, as `_change` does."""
    if chat and request.POST.get("action") == "again":
        chats.ask_again(chat, form.setup())
        return chat, {}
    text, reference = form.cleaned_data["message"], form.cleaned_data["reference"]
    if not text.strip():
        raise Refusal("Write a message to send.")
    if chat:
        chats.send_message(chat, form.setup(), text, reference)
    else:
        chat = chats.start_chat(form.setup(), text, reference, request.user, source_named(form.cleaned_data["source"]))
    return chat, {"message": "", "reference": "", "source": ""}


def _change(request: SignedInRequest, chat: Chat, form: ChatForm) -> tuple[Chat | None, dict[str, Any]]:
    action, number = request.POST.get("action"), request.POST.get("turn", "")
    if number.isdecimal():
        given = ReferenceForm(request.POST, prefix=f"turn-{number}")
        if not given.is_valid():
            raise Refusal(given.first_error())
        chats.set_reference(get_object_or_404(chat.turns, number=number[:9]), given.cleaned_data["reference"])
    elif action == "stop":
        chats.stop_replies(chat)
    elif action == "score":
        if form.has_error("reward"):
            raise Refusal("Choose a reward from the list.")
        chats.score_again(chat, form.cleaned_data["reward"])
    elif action == "edit":
        if request.POST.get("message", "").strip():
            raise Refusal("Editing puts the last message in the box. Send or clear what is there first.")
        turn, source = chats.take_back(chat), Source.of(chat)
        changes = {"message": turn.text, "reference": turn.example.reference}
        return (chat, changes) if turn.number > 1 else (None, changes | {"source": source.key if source else ""})
    return chat, {}


def _page(request: SignedInRequest, chat: Chat | None, form: ChatForm, problem: str = "") -> HttpResponse:
    context: dict[str, Any] = {"form": form, "problem": problem}
    if chat := chat and Chat.objects.filter(pk=chat.pk).first():
        context |= transcript(chat)
    else:
        context["source"] = source_named(form["source"].value() or "")
        context["datasets"] = versions_on_offer(DatasetVersion, "dataset")
    return render(request, "playground/chat.html", context)


@allow(RESEARCHERS)
def find_examples(request: SignedInRequest) -> HttpResponse:
    version = versions_on_offer(DatasetVersion, "dataset", request.GET.get("dataset", "")[:18]).first()
    split = Split.HELD_OUT if request.GET.get("split") == Split.HELD_OUT else Split.TRAIN
    text, found = request.GET.get("search", "").strip(), []
    if version and text:
        found = search_examples(version, split, text, _EXAMPLES_SHOWN)
    elif version:
        found = examples_at(version, split, range(min(_EXAMPLES_SHOWN, version.count_in(split))))
    return render(request, "playground/_examples.html", {"version": version, "split": split, "found": found})


@allow(RESEARCHERS)
def past_chats(request: SignedInRequest) -> HttpResponse:
    latest = ChatReply.objects.filter(turn__chat=OuterRef("pk")).order_by("-turn__number").values("label")
    labels = {name: Subquery(latest.filter(side=side)[:1]) for side, name in enumerate(("first", "second"))}
    own = Chat.objects.filter(created_by=request.user).annotate(turn_count=Count("turns"), **labels)
    page = Paginator(own.order_by("-used_at", "-pk"), _CHATS_A_PAGE).get_page(request.GET.get("page"))
    return render(request, "playground/list.html", {"page": page})


@allow(RESEARCHERS)
@require_POST
def delete_chat(request: SignedInRequest, pk: int) -> HttpResponse:
    with suppress(Refusal):  # Another tab has just deleted it.
        chats.delete_chat(get_object_or_404(Chat, pk=pk, created_by=request.user))
    return redirect("chats")
