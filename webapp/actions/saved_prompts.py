"""Saves a chat's prompt to a dataset. That copies the dataset's other examples, so it is an errand."""

from collections.abc import Iterator
from typing import Literal

from django.db import transaction
from pydantic import BaseModel

from rewards.refusals import Refusal
from rewards.types import Example
from webapp.actions.chats import with_reference
from webapp.actions.datasets import placed_examples, save_version, store_examples
from webapp.actions.errands import start_errand, update_errand
from webapp.importers.intake import Placed, Report
from webapp.models import ChatTurn, Dataset, DatasetVersion, Errand, Split, User
from webapp.queries.chats import example_for, turns_of
from webapp.stored.indexes import folded
from workers.examples import ExampleFile
from workers.rows import CAME_FROM, changed

_PLACES_EVERY_ROW_HAS = ("prompt", "messages", "reference", "rubric")


class SavePrompt(BaseModel):
    """Answered with `{"version": id}`."""

    kind: Literal["save_prompt"] = "save_prompt"
    example: Example
    dataset: int | None
    name: str  # Of a new dataset.
    held_out: bool


def start_saving(
    turn: ChatTurn, side: int, reference: str, user: User, *, into: Dataset | None, name: str, held_out: bool
) -> Errand:
    chat = turn.chat
    example = with_reference(example_for(list(turns_of(chat)), turn.number, side), reference)
    origins = [f"Turn {turn.number} of {user.username}'s playground chat {chat.pk}"]
    if chat.source:
        origins.append(f"{Split(chat.source_split).label} example {chat.source_place:,} of {chat.source}")
    example = changed(example, **{CAME_FROM: origins})
    return start_errand(SavePrompt(example=example, dataset=into and into.pk, name=name, held_out=held_out), user)


def save_prompt(errand: Errand, report: Report) -> dict[str, int]:
    if errand.result:  # Its last worker died just after saving.
        return errand.result
    request = SavePrompt.model_validate(errand.request)
    dataset = Dataset.objects.get(pk=request.dataset) if request.dataset else None
    while True:
        latest = dataset.versions.first() if dataset else None
        version = store_examples(_with_the_prompt(request, latest, report), "the playground", None)
        added = Split.HELD_OUT if request.held_out else Split.TRAIN
        version.import_settings |= {"added_to": latest and latest.number, "from_playground": added.value}
        with transaction.atomic():
            # A version that was saved during the copying has examples which this one would lose.
            if dataset and Dataset.objects.select_for_update().get(pk=dataset.pk).versions.first() != latest:
                continue
            result = {"version": save_version(version, request.name, errand.created_by, dataset).pk}
            if not update_errand(errand, result=result):
                raise Refusal("Saving was cancelled.")
            return result


def _with_the_prompt(request: SavePrompt, latest: DatasetVersion | None, report: Report) -> Iterator[Placed]:
    new = request.example
    if latest:
        prompt = _comparable(new)
        for example, held_out in placed_examples(latest, report):
            if len(example.prompt) == len(prompt) and _comparable(example) == prompt:
                _refuse_a_copy(request, latest, example, bool(held_out))
            yield example, held_out
        # A reward may read the reference by the name that its column had in the dataset's file.
        usual = ExampleFile(latest.path(Split.TRAIN))[0].moved
        moved = {name: place for name, place in usual.items() if place in _PLACES_EVERY_ROW_HAS}
        new = new.model_copy(update={"moved": new.moved | moved})
    yield new, request.held_out


def _comparable(example: Example) -> list[tuple[str, str]]:
    return [(message.role, folded(message.content)) for message in example.prompt]


def _refuse_a_copy(request: SavePrompt, latest: DatasetVersion, same: Example, held_out: bool) -> None:
    among = f"among its {'held-out' if held_out else 'training'} examples"
    if held_out != request.held_out:
        raise Refusal(f"{latest} has this prompt {among}. A prompt that is trained on cannot also be held out.")
    if same.reference == request.example.reference:
        raise Refusal(f"{latest} already has this prompt, with the same reference, {among}.")
