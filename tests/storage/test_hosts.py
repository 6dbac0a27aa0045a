"""Gradeloop's own commands, each with a home of its own, around a real S3 server."""

import io
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from django.conf import settings
from playwright.sync_api import expect
from safetensors.torch import load

from tests.support import records
from tests.support.api import Api
from tests.support.backups import contents, refusal, succeeds
from tests.support.chromium import browser_faults, page  # noqa: F401
from tests.support.processes import GRADELOOP, on_test_database, serving, wait_for
from tests.support.stored_runs import EVERY_STEP, WEIGHTS, assert_same, finished, steps, stopped_at, weights
from webapp.actions.checkpoints import set_pinned
from webapp.actions.runs import launch_run
from webapp.models import Run

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


def test_a_run_outlives_the_host_that_began_it(bucket, start, move_to, tiny_model, tmp_path, page, client):  # noqa: F811
    def host(name):
        return {
            "GRADELOOP_HOME": str(tmp_path / name),
            "GRADELOOP_LEASE_SECONDS": "15",
            "GRADELOOP_SECRET_KEY": settings.SECRET_KEY,
        }

    def ended(path):
        job = wait_for(lambda: (found := api.get(path).json())["has_ended"] and found, 600)
        assert job["state"] in ("succeeded", "done"), job
        return job

    shutil.copytree(tiny_model, tmp_path / "web/models/tiny")
    succeeds("store", env=on_test_database(**host("web")))
    workers = {name: start([GRADELOOP, "worker"], on_test_database(**host(name))) for name in ("one", "two")}
    web, site = serving(start, **host("web"))
    caller = Api.of()
    api = httpx.Client(base_url=f"{site}/api/v1", headers={"Authorization": f"Bearer {caller.token}"}, timeout=120)

    def post(path, **options):
        response = api.post(path, **options)
        assert response.is_success, response.text
        return response.json()

    rows = "prompt,answer\n" + "".join(f"What is {number} + 1?,{number + 1}\n" for number in range(10))
    upload = post("/dataset-imports", files={"file": ("sums.csv", rows)}, data={"held_out_percent": 20})
    dataset = ended(f"/dataset-imports/{upload['id']}")["version"]
    inputs = {"dataset_version_id": dataset["id"], "reward_version_id": records.make_reward().pk}
    small = {"steps": 30, "checkpoint_every": 3, "prompts_per_step": 2, "samples_per_prompt": 3, "max_new_tokens": 8}
    chosen = small | {"model": "tiny", "learning_rate": 0.01, "checkpoints_kept": 1, "keep_best": False}
    run = Run.objects.get(pk=post("/runs", json=inputs | {"settings": chosen})["id"])

    doomed = wait_for(
        lambda: next((name for name in workers if any((tmp_path / name).glob("runs/*/checkpoints/*"))), 0), 600
    )
    workers[doomed].find("workers.engine").suspend()  # Or it might finish first.
    wait_for(lambda: steps(run))
    workers.pop(doomed).close()
    shutil.rmtree(tmp_path / doomed)
    (resumed_from,) = steps(run)
    ended(f"/runs/{run.pk}")

    first, second = run.attempts.all()
    assert (first.outcome, second.outcome, first.worker != second.worker) == ("interrupted", "succeeded", True)
    assert [row.step for row in run.metrics.all()] == list(range(1, 31))
    log = httpx.get(f"{site}/runs/{run.pk}/log/", cookies=signed_in(client, caller.user), timeout=120).text
    assert (log.count(f"Step {resumed_from}:") <= 1, f"Step {resumed_from + 1}:" in log) == (True, True)

    export = post(f"/runs/{run.pk}/exports", json={"form": "adapter"})
    ended(f"/exports/{export['id']}")
    with tarfile.open(fileobj=io.BytesIO(api.get(f"/exports/{export['id']}/download").content)) as archive:
        downloaded = load(archive.extractfile(f"{run.exports.get().name}/{WEIGHTS}").read())
    assert not list((tmp_path / "web").rglob(WEIGHTS))

    page.context.add_cookies(
        [{"name": name, "value": value, "url": site} for name, value in signed_in(client, caller.user).items()]
    )
    page.goto(f"{site}/storage/")
    expect(page.locator("#largest-runs")).to_contain_text(run.name)
    expect(page.locator(".head")).to_contain_text(f"s3://artefacts/{bucket.prefix}")
    page.screenshot(path=tmp_path / "storage.png", full_page=True)

    kept = f"runs/{run.key.hex}/checkpoints/step-30/{WEIGHTS}"
    wait_for(lambda: {name for name in bucket.names() if "/checkpoints/" in name and WEIGHTS in name} == {kept})
    for process in (web, *workers.values()):
        process.close()
        assert "Traceback" not in process.output
    secrets = (bucket.server.key, bucket.server.secret)
    written = [*bucket.objects().values(), *(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())]
    assert not any(secret.encode() in content for secret in secrets for content in written)

    move_to("reference")
    uninterrupted = launch_run(run.spec, run.dataset_version, run.reward_version, wake=False)
    assert_same(downloaded, weights(finished(uninterrupted), 30))


def signed_in(client, user):
    client.force_login(user)
    return {settings.SESSION_COOKIE_NAME: client.cookies[settings.SESSION_COOKIE_NAME].value}


def test_a_backup_takes_the_store_to_another_store_or_to_a_plain_home(bucket, move_to, tiny_model, tmp_path):
    move_to("worker")
    base = stopped_at(1, records.make_run(tiny_model, **EVERY_STEP))
    set_pinned(base, 1, pinned=True)
    later = records.make_run(base.folder.checkpoint_path(1))
    stored = {key.rpartition(".")[0]: content for key, content in bucket.objects().items() if "step-1/" in key}
    shutil.rmtree(settings.ENV.home)
    move_to("operator")
    assert "Set GRADELOOP_ARTEFACT_URL" in refusal("backup", tmp_path, env=on_test_database(GRADELOOP_ARTEFACT_URL=""))
    succeeds("backup", tmp_path / "all.zip", env=on_test_database())
    tables, files = contents(tmp_path / "all.zip")
    assert stored.items() <= files.items()
    assert tables["webapp_storedfile"] == []

    home, url = tmp_path / "restored", f"{settings.ENV.artefact_url}-new"
    env = on_test_database(GRADELOOP_HOME=str(home), GRADELOOP_ARTEFACT_URL=url, DATABASE_URL="", BROKER_URL="")
    succeeds("restore", tmp_path / "all.zip", env=env)
    again = {key.rpartition(".")[0]: content for key, content in bucket.server.objects(f"{bucket.prefix}-new").items()}
    assert stored.items() <= again.items()
    assert (home / "runs" / base.key.hex / "pins/step-1").exists()
    with closing(sqlite3.connect(home / "gradeloop.sqlite3")) as database:
        (model,) = database.execute("SELECT definition ->> 'model' FROM webapp_run WHERE id = ?", [later.pk]).fetchone()
    assert (Path(model) / WEIGHTS).is_file()
    assert Path(model).is_relative_to(home)
