"""What people write about a run: its name, tags and notes."""

from collections.abc import Iterable

from django.db import transaction

from rewards.refusals import Refusal
from webapp.models import Run, RunTag
from webapp.text import storable

LONGEST_NAME, LONGEST_TAG, LONGEST_NOTES, MOST_TAGS = 120, 40, 10_000, 20


@transaction.atomic
def describe_run(
    run: Run, *, name: str | None = None, tags: Iterable[str] | None = None, notes: str | None = None
) -> None:
    """Changes the parts that are given, or none of them if one is refused. `tags` replaces all that it had."""
    texts = {}
    if name is not None:
        texts["name"] = _checked_name(name)
    if notes is not None:
        texts["notes"] = _checked_notes(notes)
    wanted = None if tags is None else _checked_tags(tags)

    Run.objects.select_for_update().get(pk=run.pk)  # Two people may be tagging it at once.
    Run.objects.filter(pk=run.pk).update(**texts)
    if wanted is not None:
        RunTag.objects.filter(run=run).delete()
        RunTag.objects.bulk_create(RunTag(run=run, name=tag) for tag in wanted)
    run.refresh_from_db(fields=["name", "notes", "tags"])


def _checked_name(name: str) -> str:
    name = _one_line(name)
    if not name:
        raise Refusal("A run needs a name.", "name")
    if len(name) > LONGEST_NAME:
        raise Refusal(f"A name may have {LONGEST_NAME} characters, and this has {len(name):,}.", "name")
    return name


def _checked_notes(notes: str) -> str:
    notes = storable(notes).replace("\r\n", "\n").strip()
    if len(notes) > LONGEST_NOTES:
        raise Refusal(f"Notes may have {LONGEST_NOTES:,} characters, and these have {len(notes):,}.", "notes")
    return notes


def _checked_tags(tags: Iterable[str]) -> list[str]:
    """In lower case, so that “Baseline” and “baseline” are one tag."""
    wanted = sorted({_one_line(tag).lower() for tag in tags} - {""})
    for tag in wanted:
        if len(tag) > LONGEST_TAG:
            raise Refusal(f"A tag may have {LONGEST_TAG} characters, and “{tag[:20]}…” has {len(tag):,}.", "tags")
        if "," in tag:
            raise Refusal(f"“{tag}” has a comma in it. Commas separate tags.", "tags")
    if len(wanted) > MOST_TAGS:
        raise Refusal(f"A run may have {MOST_TAGS} tags, and these are {len(wanted):,}.", "tags")
    return wanted


def _one_line(text: str) -> str:
    return " ".join(storable(text).split())
