"""What a purge must tell apart, and where a store can hide a copy."""

import gzip
import json

import pytest
from django.conf import settings

from rewards.judges.corrections import shortened
from tests.support import records
from tests.support.examples import SMALL_RUN
from tests.support.processes import refreshed
from tests.support.purging import clear_home, files_with, purged, tables_with
from tests.support.review import make_queue
from tests.support.sensitive import AT, MARKER, SECRET, reported_run, sensitive_dataset
from webapp import artefacts
from webapp.actions.items import add_texts
from webapp.artefacts.publishing import Parcel
from webapp.models import Stream
from webapp.preflight import check_launch
from workers.spec import RunSpec

pytestmark = pytest.mark.django_db(transaction=True)

STOCK = "You are a helpful assistant."


def asking(system, question, **columns):
    return {"messages": [{"role": "system", "content": system}, {"role": "user", "content": question}], **columns}


def judged_by(instructions, **settings):
    judge = {"url": "http://127.0.0.1:1/v1", "model": "m"}
    return records.make_reward({"kind": "judge_score", "instructions": instructions, "judge": judge, **settings})


def test_words_within_another_example_stay_in_its_items(admin):
    answer = "Rest and drink plenty of water"
    dataset = sensitive_dataset([asking(STOCK, f"Is {MARKER} ill today, do you think?", answer=answer)])
    row = asking(f"{STOCK} Answer briefly.", f"Is “{answer}” good advice?")
    sensitive_dataset([row], "Other")
    add_texts(queue := make_queue(), row["messages"], ["Yes"], Stream.IMPORTED)
    purged(admin, dataset)
    assert queue.items.get().prompt == row["messages"]


def test_a_judges_instructions_keep_a_stock_phrase_and_lose_a_quoted_answer(admin):
    answer = f"{MARKER} has been ill since May"
    dataset = sensitive_dataset([asking(STOCK, "Who is ill today, do you think?", answer=answer)])
    reward = judged_by(f"{STOCK} Expect “{answer}”.")
    purged(admin, dataset)
    assert refreshed(reward).definition["terms"][0]["instructions"] == f"{STOCK} Expect “[purged]”."


@pytest.mark.parametrize("copied_to", ["dataset", "queue"])
def test_a_corrected_case_goes_with_the_long_copy_that_it_was_cut_from(admin, copied_to):
    notes = f"{MARKER} has these notes. " + " ".join(f"Line {number} of the notes." for number in range(120))
    dataset = sensitive_dataset([{"prompt": notes}, {"prompt": "Hello there"}])
    if copied_to == "dataset":
        sensitive_dataset([asking("Be brief.", notes), asking("Be brief.", "Hi")], "Other")
    else:
        add_texts(make_queue(), asking("Be brief.", notes)["messages"], ["Noted"], Stream.IMPORTED)
    case = {"prompt": shortened(f"system: Be brief.\n\nuser: {notes}"), "reply": "Noted", "score": 1}
    judged_by("Score it.", corrections=[case])
    purged(admin, dataset, "train", 0)
    assert tables_with(MARKER) == set()


@pytest.mark.parametrize(
    "name", ["datasets/stray/train.jsonl", "datasets/rejected/stray.jsonl", "runs/stray/train.jsonl", "uploads/1/a.csv"]
)
def test_a_stored_file_that_no_row_names_goes_too(admin, configure, tmp_path, name):
    configure(artefact_url=f"file://{tmp_path}")
    dataset, stray = sensitive_dataset(), settings.ENV.home / name
    stray.parent.mkdir(parents=True, exist_ok=True)
    stray.write_text(json.dumps({"prompt": [{"role": "user", "content": SECRET["prompt"]}]}))
    artefacts.publish(stray)
    clear_home()  # Another host's worker is to purge.
    purged(admin, dataset, "train", AT)
    assert (files_with(MARKER, tmp_path), files_with(MARKER)) == (set(), set())


def test_what_a_killed_worker_sent_and_never_committed_goes_too(admin, configure, tmp_path):
    configure(artefact_url=f"file://{tmp_path}")
    run = reported_run(sensitive_dataset())
    (trace := run.folder.trace_path(1)).parent.mkdir(parents=True)
    trace.write_bytes(gzip.compress(json.dumps({"example_index": AT, "text": MARKER}).encode()))
    Parcel({trace: trace}).send()
    purged(admin, run.dataset_version, "train", AT)
    assert files_with(MARKER, tmp_path) == set()


def test_stand_ins_are_not_examples_that_lack_a_column(admin):
    rows = [{"prompt": f"What is the sum of {n} and one?", "answer": str(n + 1), "ward": "a"} for n in range(6)]
    dataset = sensitive_dataset(rows)
    purged(admin, sensitive_dataset(rows[:4], "Part"))
    spec = RunSpec(model="some/model", hidden_reference="ward", **SMALL_RUN)
    reward = records.make_reward({"kind": "exact_match", "only_column": "answer"})
    assert {finding.level for finding in check_launch(spec, refreshed(dataset), reward)} == {"good"}
