"""Examples that come as JSON rows. They go through the importers, as a file's do."""

import json
import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

from django.conf import settings
from pydantic import Field

from rewards.refusals import Refusal
from webapp.actions.datasets import DatasetImport, import_dataset
from webapp.api.parts import Name, Sent
from webapp.importers.options import ReadOptions
from webapp.importers.table import Source
from webapp.models import Dataset, DatasetVersion, User

HeldOutPercent = Annotated[float, Field(ge=0, le=90, description="Unless the held-out examples come apart.")]


class MappingIn(ReadOptions):
    """How rows become examples. Columns with usual names are recognised without it."""

    columns: dict[Literal["prompt", "reference", "system", "rubric"], str] = {}  # type: ignore[assignment]


class RowsIn(Sent):
    rows: list[dict[str, Any]] = Field(min_length=1, examples=[[{"prompt": "What is 2 + 2?", "answer": "4"}]])
    held_out_rows: list[dict[str, Any]] = []
    held_out_percent: HeldOutPercent = 10
    options: MappingIn = MappingIn()


class DatasetIn(RowsIn):
    name: Name


def import_rows(sent: RowsIn, name: str, user: User, into: Dataset | None = None) -> DatasetVersion:
    with tempfile.TemporaryDirectory(dir=settings.ENV.folder("uploads")) as folder:
        train = _written(Path(folder, "rows.jsonl"), sent.rows)
        held_out = _written(Path(folder, "held_out_rows.jsonl"), sent.held_out_rows) if sent.held_out_rows else None
        plan = DatasetImport(train, held_out, 0 if held_out else sent.held_out_percent, sent.options)
        try:
            return import_dataset(plan, name, user, into=into)
        except Refusal as refusal:
            rows = "held_out_rows" if refusal.message.startswith("held_out_rows") else "rows"
            raise Refusal(refusal.message, "options" if refusal.field else rows) from None


def _written(path: Path, rows: list[dict[str, Any]]) -> Source:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Source.at(path)
