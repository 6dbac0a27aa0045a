import csv
import io
import json
import math
from statistics import fmean

import pytest
from django.db import transaction
from hypothesis import given
from hypothesis import strategies as st

from rewards.refusals import Refusal
from rewards.rubric import Rubric
from tests.support.label_files import annotation, result, task
from tests.support.properties import seeded
from webapp.actions.label_imports import LabelImport
from webapp.importers.audit_files import AuditFile
from webapp.importers.label_sheets import COLUMNS, sheet_rows
from webapp.importers.label_studio.choices import StudioChoices, guessed_fields
from webapp.importers.labels import LabelFile
from webapp.importers.table import Source
from webapp.models import Label
from webapp.rubrics.spreadsheets import read_pasted, to_csv
from webapp.statistics.audit_rows import audit_step, likely_scale

LETTERS = st.sampled_from("\",;|\t\n\r\\{}[]=+-@'0 ") | st.characters(categories=["L", "N", "P", "S", "Z"])
TEXTS = st.text(LETTERS, min_size=1, max_size=12) | st.sampled_from(["007", "1/2", "true", "#N/A", "null", "[1]", "'"])
ODD = st.sampled_from(
    [
        *(None, True, 0, -1, 7, 10**30, 1.5, -0.0, 1e308, "", " ", "x" * 300, "\x00", "a\ud800", "NaN", "first"),
        *("0001-01-01T00:00:00+14:00", [], [[]], [None], ["a", "b"], {}, {"a": {}}, [{}]),
    ]
)


def written(folder, name, content):
    (folder / name).write_bytes(content.encode(errors="surrogatepass"))
    return Source.at(folder / name)


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def our_item(prompt="Why?", reply="Because.", reference="So.", rater="ada", note="Fine"):
    answers = {"correct": True, "rating": 2, "verdicts": [1], "note": note, "tags": ["a"]}
    answers |= {"spans": [{"start": 0, "end": 1, "text": reply[0]}], "objections": [{"criterion": 0}]}
    return {
        "item": "item-0123456789abcdef",
        "queue": {"name": "Sums", "questions": {"correctness": True, "criteria": True}},
        "prompt": [{"role": "user", "content": prompt}],
        "replies": [reply],
        "reference": reference,
        "criteria": [{"text": "Is right", "points": 1}],
        "stream": "audit",
        "probability": 0.5,
        "labels": [{"rater": rater, "answers": answers, "seconds": 3, "created_at": "2025-03-01T10:00:00Z"}],
    }


def studio_tasks():
    span = result("fault", "labels", start=0, end=2, text="It", labels=["Wrong"])
    said = [result("correct", "choices", choices=["Yes"]), result("stars", "rating", rating=4), span]
    ranked = result("order", "ranker", ranker={"order": ["b", "a"]})
    dialogue = [{"author": "user", "text": "Hello"}, {"author": "assistant", "text": "Hi"}]
    replies = [{"id": "a", "body": "One"}, {"id": "b", "body": "Two"}]
    return [
        task(annotation(*said, result("note", "textarea", text=["Fine"]), lead_time=2.5, ground_truth=True)),
        task(annotation(ranked, by={"email": "a@b.test"}), data={"prompt": "Which?", "items": replies}),
        task(
            annotation(result("side", "pairwise", selected="left")), data={"prompt": "?", "reply1": "A", "reply2": "B"}
        ),
        task(annotation(*said), data={"dialogue": dialogue}),
    ]


def places_in(value, path=()):
    yield from [path] if path else ()
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield from places_in(value[key], (*path, key))


@st.composite
def spoilt(draw, documents):
    """With one or two of its values, at any depth, swapped for something odd."""
    document = json.loads(json.dumps(draw(st.sampled_from(documents))))
    for _ in range(draw(st.integers(1, 2))):
        *path, last = draw(st.sampled_from(list(places_in(document))))
        holder = document
        for key in path:
            holder = holder[key]
        holder[last] = json.loads(json.dumps(draw(ODD)))
    return document


def import_or_refuse(source):
    """Each row is stored or rejected with a reason, or the file is refused. Anything else raises."""
    try:
        file = LabelFile(source)
        read = file.read(guessed_fields(file.survey) if file.is_label_studio else StudioChoices())
    except Refusal:
        return
    assert all(row.reason for row in read.rejected)
    assert bool(read.items) + bool(read.rejected) >= (read.rows > 0)
    with transaction.atomic():
        outcome = LabelImport(read.items, "", None).save(None)
        assert len([each.answers for each in Label.objects.all()]) == outcome["labels"] <= read.label_count
        transaction.set_rollback(True)


@pytest.mark.parametrize("ending", ["jsonl", "csv"])
@seeded
@given(prompt=TEXTS, reply=TEXTS, reference=TEXTS | st.sampled_from([None, ""]), rater=TEXTS, note=TEXTS)
def test_our_labels_come_back_to_the_letter(tmp_path, ending, prompt, reply, reference, rater, note):
    item = our_item(prompt, reply, reference, rater, note)
    content = json.dumps(item) + "\n" if ending == "jsonl" else "\ufeff" + as_csv([COLUMNS, *sheet_rows(item)])
    (read,) = LabelFile(written(tmp_path, f"labels.{ending}", content)).read(StudioChoices()).items
    (label,) = read.labels
    found = (read.prompt[0].content, *read.replies, read.reference, label.rater, label.answers.note)
    assert found == (prompt, reply, reference, rater, note)


@seeded
@given(reply=TEXTS.map("🙂{}z".format), stars=st.integers(1, 5), is_right=st.booleans(), by=st.integers(1, 99))
def test_label_studios_answers_and_highlights_are_read(tmp_path, reply, stars, is_right, by):
    end = len(reply.encode("utf-16-le")) // 2  # As a browser counts.
    span = result("fault", "labels", start=2, end=end, text=reply[1:], labels=["Wrong"])
    said = result("correct", "choices", choices=["Yes" if is_right else "No"]), result("stars", "rating", rating=stars)
    tasks = [task(annotation(*said, span, by=by), data={"prompt": "Why?", "response": reply})]
    file = LabelFile(written(tmp_path, "export.json", json.dumps(tasks)))
    ((label,),) = (item.labels for item in file.read(guessed_fields(file.survey)).items)
    assert (label.rater, label.answers.correct, label.answers.rating) == (f"user {by}", is_right, stars)
    assert [(each.start, each.text) for each in label.answers.spans] == [(1, reply[1:])]


@pytest.mark.django_db
@pytest.mark.parametrize("documents", [[our_item()], studio_tasks()], ids=["ours", "Label Studio's"])
@seeded
@given(data=st.data())
def test_a_spoilt_file_of_labels_is_imported_or_refused(tmp_path, documents, data):
    import_or_refuse(written(tmp_path, "labels.json", json.dumps([data.draw(spoilt(documents))])))


@pytest.mark.django_db
@seeded
@given(column=st.sampled_from(COLUMNS), cell=TEXTS | ODD.map(json.dumps))
def test_a_spoilt_sheet_of_labels_is_imported_or_refused(tmp_path, column, cell):
    (row,) = sheet_rows(our_item())
    row[COLUMNS.index(column)] = cell
    import_or_refuse(written(tmp_path, "labels.csv", as_csv([COLUMNS, row])))


@pytest.mark.parametrize("moment", ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00"])
def test_a_date_that_no_database_can_hold_rejects_its_row(tmp_path, moment):
    item = our_item()
    item["labels"][0]["created_at"] = moment
    (rejected,) = LabelFile(written(tmp_path, "labels.json", json.dumps([item]))).read(StudioChoices()).rejected
    assert "created_at" in rejected.reason
    assert "year" in rejected.reason


# The editor trims each of these, and a browser sends one kind of line end.
TYPED = TEXTS.map(lambda text: text.replace("\r", "").strip()).filter(bool)
CRITERIA = st.fixed_dictionaries(
    {
        "text": TYPED,
        "points": st.floats(-100, 100).filter(bool),
        "tags": st.lists(TYPED, max_size=2, unique=True),
        "met_examples": st.lists(TYPED, max_size=2),
        "critical": st.booleans(),
    }
)


@seeded
@given(criteria=st.lists(CRITERIA, min_size=1, max_size=3), guidelines=TYPED)
def test_a_rubrics_spreadsheet_pastes_back_unchanged(criteria, guidelines):
    pasted = read_pasted(to_csv(Rubric(guidelines=guidelines, criteria=criteria)))
    assert [{name: row[name] for name in criteria[0]} for row in pasted.rows] == criteria
    assert (pasted.guidelines, pasted.notes) == (guidelines, [])


HEADINGS = st.sampled_from(["criterion", "points", "polarity", "category", "scale", "critical", "rule", "", "#"])
CELLS = TEXTS | ODD.map(json.dumps) | st.sampled_from(["1e999", "nan", "٣", "²", '{"kind": []}', "regex", "pitfall"])


@seeded
@given(st.lists(HEADINGS, max_size=4), st.lists(st.lists(CELLS, max_size=4), max_size=3), st.sampled_from("\t,;|"))
def test_whatever_is_pasted_becomes_rows_that_can_be_mended(headings, rows, mark):
    for row in read_pasted("\n".join(map(mark.join, [headings, *rows]))).rows:
        assert isinstance(row["text"], str)
        assert row["polarity"] in ("good", "bad")
        assert isinstance(row["points"], str) or math.isfinite(row["points"])


SCORES = st.integers(0, 100).map(lambda share: share / 100)
SPELLINGS = {
    "plain": (",", str),
    "decimal comma": (";", lambda score: str(score).replace(".", ",")),
    "per cent": ("\t", lambda score: f"{score:.0%}"),
}


def audit_of(source):
    file = AuditFile(source, {}, None, "", "")
    scale = likely_scale([row for rows in file.steps.values() for row in rows])
    return {step: audit_step(rows, scale) for step, rows in file.steps.items()}


@seeded
@given(st.lists(st.tuples(st.integers(1, 3), SCORES, SCORES), min_size=1, max_size=8), st.sampled_from(list(SPELLINGS)))
def test_an_audit_in_which_experts_saw_everything_gives_their_mean(tmp_path, rows, spelling):
    mark, spelt = SPELLINGS[spelling]
    table = [("step", "judge", "expert"), *((step, spelt(judge), spelt(expert)) for step, judge, expert in rows)]
    steps = audit_of(written(tmp_path, "audit.csv", as_csv(table, delimiter=mark)))
    assert set(steps) == {step for step, _, _ in rows}
    for step, figures in steps.items():
        judge, expert = (fmean(row[column] for row in rows if row[0] == step) for column in (1, 2))
        assert (figures.judge, figures.estimate) == pytest.approx((judge, expert))


AUDITED = [
    [{"step": 1, "judge": judge, "expert": judge % 2, "probability": 0.5, "group": judge // 2} for judge in range(4)]
]


@seeded
@given(rows=spoilt(AUDITED))
def test_a_spoilt_audit_file_gives_finite_figures_or_is_refused(tmp_path, rows):
    try:
        steps = audit_of(written(tmp_path, "audit.json", json.dumps(rows)))
    except Refusal:
        return
    assert all(value is None or math.isfinite(value) for figures in steps.values() for value in figures)
