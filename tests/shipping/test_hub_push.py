"""Pushes by the real huggingface_hub, in the real process, to a local server."""

import threading

import pytest
from django.db import connection
from django.utils import timezone

from tests.support.errands import run_errands
from tests.support.hub import TOKEN
from tests.support.hub_uploads import READ_TOKEN, ModelRepository, hub_taking_models
from tests.support.objectives import finished_run
from webapp.models import Errand, HubPush
from workers.exporting import ExportContents

pytestmark = pytest.mark.django_db(transaction=True)

FILES = {"config.json": b"{}", "model.safetensors": bytes(range(256)) * 40}


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with hub_taking_models() as server:
        environment = {"HF_ENDPOINT": server.url, "HF_TOKEN": TOKEN, "HF_HOME": tmp_path, "HF_HUB_DISABLE_XET": 1}
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))
        for name in ("HF_HUB_OFFLINE", "HF_TOKEN_PATH", "HUGGING_FACE_HUB_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        yield server


@pytest.fixture
def export():
    contents = ExportContents(dtype="float32", has_template=True).model_dump()
    export = finished_run("sft").exports.create(step=2, form="merged", finished_at=timezone.now(), contents=contents)
    export.path.mkdir()
    for name, content in FILES.items():
        (export.path / name).write_bytes(content)
    return export


@pytest.fixture
def push(researcher, export, hub):
    def push(repository, **ticked):
        researcher.post(f"/exports/{export.pk}/push/", {"repository": repository, **ticked})
        run_errands()
        return researcher.get(f"/exports/{export.pk}/push/").text

    return push


@pytest.mark.parametrize(
    "name", ["", "model", "a/b/c", "lab/my model", "lab/../x", "lab/mödel", "lab/x.git", "a/" + "b" * 97]
)
def test_a_bad_name_is_refused_before_any_worker_is_asked(researcher, export, name):
    page = researcher.post(f"/exports/{export.pk}/push/", {"repository": name}).text
    assert ("Give an owner and a name" if name else "is required") in page
    assert not HubPush.objects.exists()


@pytest.mark.slow
def test_a_push_is_private_unless_it_is_told_otherwise_and_replaces_nothing_unasked(push, hub):
    assert f'href="{hub.url}/lab/mine"' in push("lab/mine")
    mine = hub.models["lab/mine"]
    assert (mine.private, mine.commits) == (True, 1)
    assert mine.files.keys() == {".gitattributes", "README.md", "evidence.html", *FILES}
    assert mine.files.items() >= FILES.items()
    assert b'"lab/mine"' in mine.files["README.md"]
    assert "exists and has files in it" in push("lab/mine")

    theirs = hub.models["lab/theirs"] = ModelRepository(False, {"LICENSE": b"Theirs", "adapter_config.json": b"{}"})
    assert "exists and is public" in push("lab/theirs", overwrite="on")
    assert (mine.commits, theirs.commits) == (1, 0)
    assert "which is public" in push("lab/theirs", overwrite="on", public="on")
    assert theirs.files.keys() == {"LICENSE", "README.md", "evidence.html", *FILES}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("token", "reason"),
    [("", "no Hugging Face token"), ("hf_revoked", "does not accept"), (READ_TOKEN, "may not write")],
)
def test_a_token_that_will_not_do_is_explained_and_never_repeated(push, hub, monkeypatch, caplog, capfd, token, reason):
    monkeypatch.setenv("HF_TOKEN", token)
    page = push("lab/mine")
    assert (reason in page, hub.models) == (True, {})
    assert "hf_" not in page + str(list(Errand.objects.values())) + caplog.text + "".join(capfd.readouterr())


@pytest.mark.slow
def test_a_cancelled_push_commits_nothing_and_can_be_made_again(researcher, export, hub, push):
    hub.may_store.clear()
    researcher.post(f"/exports/{export.pk}/push/", {"repository": "lab/mine"})
    worker = threading.Thread(target=lambda: (run_errands(), connection.close()))
    worker.start()
    assert hub.uploading.wait(120)
    assert "is being pushed to lab/mine" in researcher.post(f"/exports/{export.pk}/delete/", follow=True).text
    researcher.post(f"/pushes/{HubPush.objects.get().pk}/cancel/")
    worker.join()
    hub.may_store.set()
    assert "was cancelled" in researcher.get(f"/exports/{export.pk}/push/").text
    assert hub.models["lab/mine"].commits == 0
    assert "Pushed to" in push("lab/mine")
