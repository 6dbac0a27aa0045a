import csv
import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from rewards.refusals import Refusal
from rewards.types import Example
from tests.support.properties import seeded
from webapp.importers.opening import Reading, Rejected
from webapp.importers.options import ReadOptions
from webapp.importers.table import Source

LETTERS = st.sampled_from("\",;|\t\n\\{}[]=<>&' ") | st.characters(categories=["L", "N", "P", "S"])
# Space at either end, and text that is itself a list of messages, have meanings of their own.
TEXTS = st.text(LETTERS, max_size=30).map(lambda text: f"a{text}z")
ROWS = st.lists(st.fixed_dictionaries({"prompt": TEXTS, "answer": TEXTS}), min_size=1, max_size=5)


def table_of(rows):
    return [["prompt", "answer"], *([row["prompt"], row["answer"]] for row in rows)]


def as_csv(rows, delimiter=",", encoding="utf-8"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(table_of(rows))
    return text.getvalue().encode(encoding)


def as_jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def as_parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def as_xlsx(rows):
    book = Workbook()
    for row in table_of(rows):
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


WRITERS = {
    "commas.csv": as_csv,
    "semicolons.csv": lambda rows: as_csv(rows, ";", "utf-8-sig"),
    "tabs.tsv": lambda rows: as_csv(rows, "\t", "utf-16"),
    "rows.jsonl": as_jsonl,
    "rows.jsonl.gz": lambda rows: gzip.compress(as_jsonl(rows), mtime=0),
    "rows.json": lambda rows: json.dumps(rows, indent=1).encode(),
    "rows.parquet": as_parquet,
    "rows.xlsx": as_xlsx,
}


def read(path, content):
    path.write_bytes(content)
    return list(Reading(Source.at(path), ReadOptions()).rows())


@pytest.mark.parametrize("name", WRITERS)
@seeded
@given(rows=ROWS)
def test_what_another_program_wrote_is_read_back(tmp_path, name, rows):
    examples = read(tmp_path / name, WRITERS[name](rows))
    assert [{"prompt": each.prompt[0].content, "answer": each.reference} for each in examples] == rows


@pytest.mark.parametrize("name", WRITERS)
@seeded
@given(edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=4)), min_size=1, max_size=4))
def test_a_damaged_file_is_read_or_refused_with_a_reason(tmp_path, name, edits):
    content = bytearray(WRITERS[name]([{"prompt": f"Add “{n}” and 1", "answer": str(n + 1)} for n in range(4)]))
    for share, removed, added in edits:
        start = int(share * len(content))
        content[start : start + removed] = added
    try:
        rows = read(tmp_path / name, content)
    except Refusal as refusal:
        rows = [Rejected("The file", refusal.message, {})]
    assert all(row.prompt if isinstance(row, Example) else row.reason for row in rows)
