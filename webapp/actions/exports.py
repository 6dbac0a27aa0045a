"""Starts, finishes and deletes exports, and their pushes to the Hugging Face Hub. A worker does the work between."""

import shutil
from pathlib import Path
from typing import Literal

from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel

from rewards.refusals import Refusal
from webapp import artefacts
from webapp.actions.checkpoints import hold_of, no_checkpoint
from webapp.actions.errands import cancel_errand, start_errand, update_errand
from webapp.artefacts.publishing import Parcel
from webapp.models import Errand, Export, ExportForm, HubPush, Run, User
from webapp.queries.exports import forms_offered
from webapp.run_checks import require_weights
from workers.durable import move_into_place
from workers.exporting import ExportContents, Pushed


class ExportRequest(BaseModel):
    kind: Literal["export", "push"]
    id: int


@transaction.atomic
def start_export(run: Run, step: int | None, form: str, user: User | None) -> Export:
    """`form` is "adapter" or "merged", and no step is the latest. Asking again retries one that did not finish."""
    require_weights(run)
    if form not in (offered := forms_offered(run)):
        lack = "has no adapter that works alone" if form == ExportForm.ADAPTER else f"cannot be exported as “{form}”"
        raise Refusal(f"“{run.name}” {lack}. Ask for {' or '.join(f'“{one}”' for one in offered)}.", field="form")
    Run.objects.select_for_update().get(pk=run.pk)
    if step is None and not (step := max(run.folder.checkpoint_steps(), default=0)):
        raise Refusal(f"“{run.name}” has no checkpoint.", field="step")
    if not (run.exports.filter(step=step, form=form).exists() or artefacts.exists(run.folder.checkpoint_path(step))):
        raise no_checkpoint(run, step)
    export, _ = run.exports.get_or_create(step=step, form=form, defaults={"created_by": user})
    if export.is_ready or export.is_pending:
        return export
    if not run.folder.spare(step, hold_of(export)):
        raise no_checkpoint(run, step)
    export.errand, export.finished_at = start_errand(ExportRequest(kind="export", id=export.pk), user), None
    export.save()
    return export


def finish_export(errand: Errand, draft: Path, contents: ExportContents) -> None:
    """Nothing is kept of one that was cancelled, deleted or taken over meanwhile."""
    if export := Export.objects.filter(errand=errand).first():
        with Parcel.of_folder(draft, export.path) as parcel:
            parcel.send()  # It may be large, so no transaction is open meanwhile.
            _keep_export(errand, draft, contents, parcel)


@transaction.atomic
def _keep_export(errand: Errand, draft: Path, contents: ExportContents, parcel: Parcel) -> None:
    export = Export.objects.select_for_update().filter(errand=errand).first()
    if export is None or not update_errand(errand):
        return
    export.size_bytes = sum(file.stat().st_size for file in draft.rglob("*") if file.is_file())
    export.contents, export.finished_at = contents.model_dump(), timezone.now()
    export.save()
    parcel.commit()
    shutil.rmtree(export.path, ignore_errors=True)  # A worker may have died between the rename and the commit.
    move_into_place(draft, export.path)
    transaction.on_commit(lambda: hold_of(export).unlink(missing_ok=True))


def cancel_delivery(delivery: Export | HubPush) -> None:
    if delivery.errand:
        cancel_errand(delivery.errand)


def delete_export(export: Export) -> None:
    """One that is being made is cancelled."""
    with transaction.atomic():
        current = Export.objects.select_for_update().filter(pk=export.pk).first()
        if current is None:
            return
        if push := next((push for push in current.pushes.all() if push.is_pending), None):
            raise Refusal(f"This export is being pushed to {push.repository}. Cancel that, or wait for it.")
        cancel_delivery(current)
        current.delete()
        artefacts.remove(export.path)
    hold_of(export).unlink(missing_ok=True)
    for folder in (export.path, *export.path.parent.glob(f"{export.key.hex}.*")):
        shutil.rmtree(folder, ignore_errors=True)


@transaction.atomic
def start_push(
    export: Export, repository: str, user: User | None, *, private: bool = True, overwrite: bool = False
) -> HubPush:
    repository = _repository_name(repository)
    current = Export.objects.select_for_update().filter(pk=export.pk).first()
    if current is None or not current.is_ready:
        raise Refusal("This export is not finished, so it cannot be pushed.")
    earlier = list(current.pushes.filter(finished_at=None))
    if under_way := next((push for push in earlier if push.is_pending), None):
        raise Refusal(f"This export is already being pushed to {under_way.repository}.")
    current.pushes.filter(pk__in=[push.pk for push in earlier]).delete()
    push = current.pushes.create(repository=repository, private=private, overwrite=overwrite, created_by=user)
    push.errand = start_errand(ExportRequest(kind="push", id=push.pk), user)
    push.save()
    return push


def finish_push(push: HubPush, pushed: Pushed) -> None:
    """Even if it was cancelled at the last moment: the files are there."""
    HubPush.objects.filter(pk=push.pk).update(url=pushed.url, private=pushed.private, finished_at=timezone.now())


def _repository_name(typed: str) -> str:
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

    name = typed.strip().removeprefix("https://huggingface.co/").strip("/")
    try:
        validate_repo_id(name)
        if "/" in name and name.isascii() and len(name) <= 200:
            return name
    except HFValidationError:
        pass
    rule = "Each part may have letters, digits, “-”, “_” and “.”."
    raise Refusal(f"Give an owner and a name, such as my-team/my-model. {rule}", field="repository")
