"""The same hostile words as every name and text, through everything that is written other than a page."""

import csv
import io
import json
import logging
import re
import tarfile
import tomllib
import zipfile
from email.message import Message
from html.parser import HTMLParser
from urllib.parse import quote

import pytest
from markdown_it import MarkdownIt
from openpyxl import load_workbook
from prometheus_client.parser import text_string_to_metric_families

from jobs.announcing import send_next
from jobs.cli.startup import say
from rewards.rubric import Rubric
from tests.support import pipelines, records, uploads
from tests.support.examples import SMALL_RUN
from tests.support.exports import save_checkpoints
from tests.support.pages import downloaded
from tests.support.review import label, make_queue, queued
from tests.support.slack import slack_webhook
from webapp.actions.attempts import end_attempt
from webapp.actions.rubrics import save_rubric
from webapp.actions.runs import launch_run
from webapp.models import Dataset, DatasetVersion, Export, Outcome, Rollout, Stream
from webapp.monitoring.logs import JsonLines, PlainLines
from workers.exporting import ExportContents
from workers.spec import RunSpec

HOSTILE = [
    '=HYPERLINK("x","../../up")\r\nX-Forged: 1\n12:00:00 ERROR forged \x1b[2J\u202e"; filename="a.exe',
    " ＠SUM(1) <!channel> @here <script>x</script> [a](b://c) ![i](d)\n# Head | `e` \\\n[forged]",
]
FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.parametrize("words", HOSTILE, ids=["sheet", "chat"])]


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, _attributes):
        self.found.append(tag)


def fetched(client, path):
    """The body, once the file's name is known to be harmless."""
    response = client.get(path)
    assert response.status_code == 200, path
    assert "X-Forged" not in response.headers
    header = Message()
    header["Content-Disposition"] = response.get("Content-Disposition", 'inline; filename="shown"')
    assert re.fullmatch(r"\w[\w.-]{0,200}", header.get_filename(), re.ASCII), path
    return downloaded(response) if response.streaming else response.content


def test_it_stays_text_in_every_file_header_message_and_metric(admin, configure, words):
    rows = [{"prompt": f"{words} {n}", "answer": words} for n in range(3)] + [{"answer": words, words: words}]
    uploads.save(admin, uploads.upload(admin, uploads.json_lines(rows), "rows.jsonl"), name="Named later")
    dataset = DatasetVersion.objects.get()
    Dataset.objects.update(name=words)
    dataset.dataset.refresh_from_db()
    criteria = [{"text": words, "points": 1, "tags": [words], "met_examples": [words]}]
    rubric = save_rubric(Rubric(guidelines=words, criteria=criteria), words, None)
    reward = records.make_reward({"kind": "rubric", "criteria": criteria}, name=words)
    run = launch_run(RunSpec(model="some/model", **SMALL_RUN), dataset, reward, words, wake=False)
    attempt = records.claimed(run)
    records.report(attempt, records.step_done(1, records.group_record(records.rollout_record(words), prompt=words)))
    save_checkpoints(attempt, 2)
    queue = make_queue(run, name=words, guidelines=words, questions={"correctness": True, "tags": [words]})
    item = queued(queue, Rollout.objects.get(text=words), stream=Stream.AUDIT, probability=1, why=words)
    for rater in (words, "ada"):
        label(item, rater, correct=True, note=words, correction=words, tags=(words,))
    pipeline = pipelines.launch("some/model", {"stages": [{"kind": "draw", "count": 2}]}, name=words)
    with slack_webhook() as slack:
        configure(webhook_url=slack.url, public_url="", metrics_token="a-token-for-metrics")
        end_attempt(attempt, Outcome.FAILED, words)
        assert send_next()
    contents = ExportContents(dtype="float32", has_template=True).model_dump()
    export = Export.objects.create(run=run, step=2, form="merged", finished_at=run.created_at, contents=contents)
    export.path.mkdir()
    (export.path / "model.safetensors").touch()
    version, ran = dataset.get_absolute_url(), run.get_absolute_url()

    sheets = [f"/queues/{queue.pk}/export/?format={name}" for name in ("csv", "agreement")]
    for path in (*sheets, f"{rubric.get_absolute_url()}rubric.csv"):
        cells = [cell for row in csv.reader(io.StringIO(fetched(admin, path).decode("utf-8-sig"), "")) for cell in row]
        assert any("forged" in cell for cell in cells), path
        assert not list(filter(FORMULA.match, cells)), path
    if dataset.rejected["sheet_columns"]:  # Otherwise its control characters cannot go in a workbook.
        book = load_workbook(io.BytesIO(fetched(admin, f"{version}rejected.xlsx")))
        assert {cell.data_type for row in book.active for cell in row if cell.value} == {"s"}

    for path in (f"{ran}run.zip", f"{pipeline.get_absolute_url()}pipeline.zip"):
        assert all(
            re.fullmatch(r"\w[\w.-]*", name) for name in zipfile.ZipFile(io.BytesIO(fetched(admin, path))).namelist()
        )
    with tarfile.open(fileobj=io.BytesIO(fetched(admin, f"/exports/{export.pk}/download/"))) as archive:
        assert all(re.fullmatch(r"\w[\w-]*/\w[\w.]*", name) for name in archive.getnames())
    for path in (f"{version}all.jsonl", f"{version}rejected.jsonl", f"{ran}labels/?format=jsonl"):
        assert all(isinstance(json.loads(line), dict) for line in fetched(admin, path).splitlines())
    tomls = (f"{ran}RUN.toml", f"{reward.get_absolute_url()}reward.toml", f"{rubric.get_absolute_url()}rubric.toml")
    for path in (*tomls, f"{pipeline.get_absolute_url()}PIPELINE.toml"):
        assert "forged" not in tomllib.loads(fetched(admin, path).decode())

    assert not {"script", "img", "iframe"} & set(Tags(fetched(admin, f"{ran}evidence/?download").decode()).found)
    card = fetched(admin, f"{ran}model-card/").decode().split("---\n", 2)[2]
    tags = Tags(MarkdownIt("commonmark").enable("table").render(card)).found
    assert "forged" in card
    assert tags.count("h1") == 1
    assert not {"a", "img", "script"} & set(tags)
    assert not re.search("[\x1b\u202e]", card)

    (message,) = (each["text"] for each in slack.received)
    assert "forged" in message
    assert not re.search(r"[<>\n\x1b\u202e]|@here|\]\(|://", re.sub(r" <\S+\|Open in Gradeloop>$", "", message))

    admin.get(f"/{quote(words, safe='')}/")
    scraped = admin.get("/metrics", headers={"Authorization": "Bearer a-token-for-metrics"}).text
    assert list(text_string_to_metric_families(scraped))
    assert "forged" not in scraped


def test_it_cannot_forge_a_log_line_or_drive_a_terminal(words, capsys):
    try:
        raise ValueError(words)
    except ValueError as error:
        record = logging.LogRecord("jobs", logging.ERROR, "", 0, "Run %s failed", (words,), (ValueError, error, None))
    first, *others = PlainLines().format(record).splitlines()
    say(words)

    assert "ERROR Run" in first
    assert others
    assert all(line.startswith("    ") for line in others)
    assert not re.search("[\r\x1b\u202e]", "".join([first, *others, capsys.readouterr().err]))
    (line,) = JsonLines().format(record).splitlines()
    assert json.loads(line)["message"] == f"Run {words} failed"
