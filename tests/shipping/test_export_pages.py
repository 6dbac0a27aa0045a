"""The Export tab, what a worker does for it, and the Storage page."""

import io
import shlex
import shutil
import tarfile
import tracemalloc
from collections import namedtuple

import pytest
from django.conf import settings
from huggingface_hub import constants

from rewards.refusals import Refusal
from tests.support import records
from tests.support.errands import run_errands
from tests.support.exports import exported, save_checkpoints, trained_run, work_in_this_process
from tests.support.objectives import finished_run
from tests.support.pages import downloaded
from webapp.actions.checkpoints import delete_checkpoint
from webapp.actions.exports import cancel_delivery, start_export
from webapp.archives import tar_stream
from webapp.models import Errand, Export
from webapp.serving_lines import loading_lines, vllm_line
from webapp.storage import survey_disk
from workers.engine import export_files
from workers.exporting import ExportContents

HTMX = {"HX-Request": "true"}


def left_of(export):
    return sorted(path.name for path in export.path.parent.glob(f"{export.key.hex}*"))


@pytest.mark.django_db(transaction=True)
def test_an_export_is_offered_only_when_whole_and_can_be_tried_again(researcher, tiny_model, monkeypatch):
    run = trained_run(tiny_model, 'Ünï "quoted" <b>/..')
    tab = f"/runs/{run.pk}/weights/"
    assert "as <code>./tiny</code> beside its own" in researcher.get(tab).text
    for _ in range(2):
        assert researcher.post(tab, {"step": 2, "form": "merged"}).status_code == 302
    export = Export.objects.get()
    download = f"/exports/{export.pk}/download/"
    assert (Errand.objects.count(), "Waiting for a worker" in researcher.get(tab).text) == (1, True)

    def assert_not_offered(reason):
        page = researcher.get(download, follow=True).text
        assert ("It is not finished" in page, reason in page, download in page) == (True, True, False)
        assert left_of(export) == []
        researcher.post(f"/exports/{export.pk}/retry/")

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(3 * 2**20))
        work_in_this_process()
    assert_not_offered("MB of disk, and 3 MB is free")
    with monkeypatch.context() as patch:  # At the last moment, once all the files are written.
        patch.setattr(export_files, "_tidy", lambda *_, **__: cancel_delivery(Export.objects.get()))
        work_in_this_process()
    assert_not_offered("It was cancelled")

    export.path.with_name(f"{export.key.hex}.export-of-a-worker-that-died").mkdir()
    work_in_this_process()
    assert left_of(export) == [export.key.hex]
    delete_checkpoint(run, 2)
    Errand.objects.all().delete()  # As happens after a week.
    assert "vllm serve ./uni-quoted-b-step-2-merged" in researcher.get(tab).text
    response = researcher.get(download)
    assert response["Content-Disposition"] == 'attachment; filename="uni-quoted-b-step-2-merged.tar"'
    researcher.post(f"/exports/{export.pk}/delete/")
    assert (left_of(export), Export.objects.count()) == ([], 0)
    content = downloaded(response)  # It had begun, so it is whole.
    assert len(content) == int(response["Content-Length"])
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        assert archive.extractfile("uni-quoted-b-step-2-merged/README.md").read().startswith(b"---\n")


@pytest.mark.django_db(transaction=True)
def test_an_export_whose_base_has_gone_says_so(tiny_model, tmp_path):
    run = trained_run(shutil.copytree(tiny_model, tmp_path / "base"), steps=1)
    shutil.rmtree(tmp_path / "base")
    with pytest.raises(AssertionError, match="There is no model in the folder"):
        exported(run, "merged")


@pytest.mark.parametrize(
    ("kind", "settings", "step", "form", "reason"),
    [
        ("sft", {"tuning": "full"}, 2, "adapter", "has no adapter"),
        ("reward_model", {}, 2, "adapter", "has no adapter"),
        ("sft", {}, 2, "gguf", "Ask for “adapter” or “merged”"),
        ("sft", {}, 1, "merged", "no checkpoint at step 1"),
        ("sample", {}, 2, "merged", "trains nothing"),
    ],
)
def test_what_cannot_be_exported_is_refused(researcher, kind, settings, step, form, reason):
    run = finished_run(kind, **settings)
    with pytest.raises(Refusal, match=reason):
        start_export(run, step, form, None)
    response = researcher.post(f"/runs/{run.pk}/weights/", {"step": step, "form": form})
    assert (response.status_code, Export.objects.count()) == (404 if kind == "sample" else 200, 0)


def test_checkpoints_show_their_scores_and_are_pinned_and_deleted_from_the_page(researcher):
    attempt = records.claimed(records.make_run(steps=20))
    at = f"/runs/{attempt.run_id}"
    assert "Nothing to export yet" in researcher.get(f"{at}/weights/").text
    run = save_checkpoints(attempt, 1, 2)
    records.report(attempt, records.evaluated(1, 0.25))
    assert "Step 1 · held-out 0.25" in researcher.get(f"{at}/weights/").text
    assert "Unpin step 1" in researcher.post(f"{at}/checkpoints/1/pin/", headers=HTMX).text
    assert "cannot be deleted. It is pinned." in researcher.post(f"{at}/checkpoints/1/delete/", follow=True).text
    researcher.post(f"{at}/checkpoints/1/unpin/")
    assert "step 1 is deleted" in researcher.post(f"{at}/checkpoints/1/delete/", follow=True).text
    assert run.folder.checkpoint_steps() == [2]


def adapter(rank=16, base="lab/model", revision="abc"):
    return ExportContents(dtype="float32", has_template=True, base=base, revision=revision, rank=rank)


@pytest.mark.parametrize(("rank", "allowed"), [(1, 1), (4, 8), (16, 16), (48, 64), (257, 320), (512, 512)])
def test_the_vllm_line_rounds_the_rank_up_to_one_that_vllm_accepts(rank, allowed):
    assert vllm_line("mine", adapter(rank)).replace("\\\n", "").split() == [
        *("vllm", "serve", "lab/model", "--revision", "abc", "--enable-lora", "--lora-modules", "mine=./mine"),
        *("--max-lora-rank", str(allowed), "--tokenizer", "./mine", "--generation-config", "./mine"),
    ]
    assert vllm_line("mine", adapter(512 + rank)) is None


def test_a_folders_name_stays_one_word_of_the_shell_and_one_string_of_python():
    contents = adapter(base='./it\'s $(my) "model"', revision=None)
    words = shlex.split(vllm_line("mine", contents, thinking="off").replace("\\\n", ""))
    assert (words[2], words[-1]) == (contents.base, '{"enable_thinking": false}')
    lines = loading_lines("mine", contents, thinking="off")
    assert contents.base in compile(lines, "lines", "exec").co_consts
    assert "enable_thinking=False" in lines


def test_a_file_over_8_gb_is_streamed_in_little_memory_with_its_size_in_its_header(tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(size := 9 * 2**30 + 1)  # Sparse.
    tracemalloc.start()
    length, chunks = tar_stream({"model/large": tmp_path / "large"}, 0)
    header = next(chunks)
    received = sum(len(next(chunks)) for _ in range(64))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    chunks.close()
    with tarfile.open(fileobj=io.BytesIO(header), mode="r|") as archive:
        assert archive.next().size == size
    assert (length, peak < received / 8) == (len(header) + size + 511 + 1024, True)


def test_the_survey_counts_a_shared_file_once_in_all_and_for_each_run(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    sizes = {"runs/a/checkpoints/step-1/w": 1000, "runs/a/trace/1": 200, "runs/b/attempts/1/log": 30, "datasets/d/t": 4}
    for name, size in (sizes | {"judge-cache.sqlite3": 50, "../hub/blob": 7}).items():
        (tmp_path / "home" / name).resolve().parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "home" / name).write_bytes(bytes(size))
    home = tmp_path / "home"
    (home / "runs/b/model").mkdir()
    (home / "runs/b/model/w").hardlink_to(home / "runs/a/checkpoints/step-1/w")
    (home / "runs/b/train.jsonl").hardlink_to(home / "datasets/d/t")
    survey = survey_disk(home, {"b": 5000}, lambda *_: None)
    assert survey.areas == [("Checkpoints", 1000), ("Traces", 200), ("Logs and events", 30), ("Datasets", 4)]
    assert [(name, use.total) for name, use in survey.runs] == [("b", 6030), ("a", 1200)]
    assert [size for *_, size in survey.caches] == [7, 50]


@pytest.mark.django_db(transaction=True)
def test_the_storage_page_shows_a_workers_last_survey(researcher, configure, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    configure(home=tmp_path / "home")
    run = save_checkpoints(records.claimed(records.make_run(name="Large")), 1)
    (settings.ENV.folder("runs") / "stray").mkdir()
    assert 'hx-trigger="load"' in researcher.get("/storage/").text
    for _ in range(2):
        assert "Waiting for a worker" in researcher.post("/storage/", headers=HTMX).text
    run_errands()
    page = researcher.get("/storage/").text
    assert (Errand.objects.count(), "hx-trigger" in page) == (1, False)
    assert all(part in page for part in (f'/runs/{run.pk}/weights/">Large', "No run has this folder", "Sums v1"))
