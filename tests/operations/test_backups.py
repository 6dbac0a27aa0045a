import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import httpx
import pytest
from django.db import connection

from tests.support import records
from tests.support.backups import assert_holds_all_of, contents, refusal, succeeds
from tests.support.processes import GRADELOOP, free_port, on_test_database, refreshed, wait_for
from webapp.models import Role

BACKUP = min(Path(__file__).with_name("releases").glob("*.zip"))


def altered(tmp_path, **changes):
    with ZipFile(BACKUP) as source, ZipFile(tmp_path / "altered.zip", "w") as copy:
        for name in source.namelist():
            content = source.read(name)
            copy.writestr(name, json.dumps(json.loads(content) | changes) if name == "manifest.json" else content)
    return tmp_path / "altered.zip"


def test_a_damaged_backup_is_refused_before_anything_is_written(installation, tmp_path):
    env, whole = installation(embedded=True), BACKUP.read_bytes()
    assert json.loads(succeeds("restore", "--check", BACKUP, env=env))["restored"] is False
    (tmp_path / "short.zip").write_bytes(whole[:-100])
    assert "cut short" in refusal("restore", tmp_path / "short.zip", env=env)
    (tmp_path / "changed.zip").write_bytes(whole.replace(b'"dtype":"F32"', b'"dtype":"F16"', 1))
    assert "is damaged" in refusal("restore", tmp_path / "changed.zip", env=env)
    assert "outside the home" in refusal("restore", altered(tmp_path, files=["../escaped"]), env=env)
    behind = altered(tmp_path, files=["link/file"], symbolic_links={"link": str(tmp_path)})
    assert "behind a link" in refusal("restore", behind, env=env)
    assert "Upgrade first" in refusal("restore", altered(tmp_path, format=2), env=env)
    assert not Path(env["GRADELOOP_HOME"]).exists()


@pytest.mark.slow
def test_nothing_is_overwritten(installation, tmp_path):
    env = installation()
    assert "nothing to back up" in refusal("backup", tmp_path, env=env)
    assert "later Gradeloop" in refusal("restore", altered(tmp_path, migrations=[["webapp", "9999_later"]]), env=env)
    succeeds("sign-in-link", env=env)  # Having been started once is not being in use.
    succeeds("restore", BACKUP, env=env)
    assert "already in use" in refusal("restore", BACKUP, env=env)
    written = Path(json.loads(succeeds("backup", tmp_path, env=env))["file"])
    assert written.stat().st_mode & 0o777 == 0o600
    assert "exists already" in refusal("backup", written, env=env)
    assert "would be lost with it" in refusal("backup", env["GRADELOOP_HOME"], env=env)


@pytest.mark.slow
def test_an_embedded_installation_moves_to_postgresql_whole_and_back(installation, tmp_path):
    if connection.vendor != "postgresql":
        pytest.skip("It needs .ci/with-services.")
    embedded, production = installation("home", embedded=True), installation("home")
    succeeds("restore", BACKUP, env=embedded)
    with closing(sqlite3.connect(tmp_path / "home" / "gradeloop.sqlite3")) as database, database:
        database.execute("UPDATE webapp_run SET name = ? WHERE id = 1", ["Longer than its column " * 20])
    succeeds("backup", tmp_path / "embedded.zip", env=embedded)
    succeeds("restore", tmp_path / "embedded.zip", env=production)
    succeeds("token", "boss", env=production)  # New rows get ids that are free.
    succeeds("backup", tmp_path / "production.zip", env=production)
    again = installation("again", embedded=True)
    succeeds("restore", tmp_path / "production.zip", env=again)
    succeeds("backup", tmp_path / "again.zip", env=again)

    assert_holds_all_of(tmp_path / "production.zip", tmp_path / "again.zip")
    before, after = contents(tmp_path / "embedded.zip")[0], contents(tmp_path / "production.zip")[0]
    assert {name for name in before if before[name] != after[name]} == {"webapp_apitoken", "webapp_change"}


@pytest.mark.slow
def test_a_run_that_was_training_goes_on_after_a_restore(installation, start, configure, tiny_model, tmp_path):
    home = tmp_path / "live"
    configure(home=home)
    records.make_user("boss", Role.ADMIN)
    model = shutil.copytree(tiny_model, home / "models" / "tiny")
    run = records.make_run(model, steps=100_000, checkpoint_every=2)
    worker = start(
        [GRADELOOP, "worker"], live := on_test_database(GRADELOOP_HOME=str(home), GRADELOOP_LEASE_SECONDS="15")
    )
    wait_for(lambda: refreshed(run).step >= 5, 300)
    succeeds("backup", tmp_path / "live.zip", env=live)
    backed_up = contents(tmp_path / "live.zip")[0]["webapp_run"][0]["step"]
    wait_for(lambda: refreshed(run).step > backed_up + 2)
    assert run.attempt_number == 1
    worker.close()
    home.rename(tmp_path / "lost")

    env = installation()
    succeeds("restore", tmp_path / "live.zip", env=env)
    bearer = {"Authorization": f"Bearer {succeeds('token', 'boss', env=env).strip()}"}
    site = start([GRADELOOP, "up", "--port", str(free_port())], env).site
    api = httpx.Client(base_url=f"{site}/api/v1/runs", headers=bearer, trust_env=False, timeout=60)

    def has_gone_on():
        now = api.get(f"/{run.pk}").json()
        assert now["state"] != "failed", now
        return now["step"] > backed_up + 20

    wait_for(has_gone_on, 300)
    steps = [line["step"] for line in api.get(f"/{run.pk}/metrics", params={"limit": 500}).json()["items"]]
    assert steps == list(range(1, len(steps) + 1))
