"""What an earlier release stored opens whole. Each file in releases/ is from make_fixture.py."""

import re
from pathlib import Path

import httpx
import pytest

from tests.support.backups import assert_holds_all_of, contents, succeeds
from tests.support.processes import GRADELOOP, free_port, wait_for

RELEASES = sorted(Path(__file__).with_name("releases").glob("*.zip"))
releases = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)


@releases
def test_every_row_and_file_outlasts_the_migrations(release, installation, tmp_path):
    env = installation()
    succeeds("restore", release, env=env)
    succeeds("backup", tmp_path / "now.zip", env=env)
    assert_holds_all_of(release, tmp_path / "now.zip")
    assert len(contents(release)[0]["webapp_label"]) == 3


@pytest.mark.slow
@releases
def test_its_pages_open_and_its_stopped_run_goes_on_in_another_home(release, installation, start):
    env = installation()
    succeeds("restore", release, env=env)
    site = start([GRADELOOP, "up", "--port", str(free_port())], env | {"HF_HUB_OFFLINE": "1"}).site
    browser = httpx.Client(base_url=site, trust_env=False, timeout=60, follow_redirects=True)
    csrf = browser.get("/sign-in/").cookies["gradeloop_csrf"]
    browser.post(
        "/sign-in/", data={"username": "boss", "password": "a long enough phrase", "csrfmiddlewaretoken": csrf}
    )

    # Every page within two links of a list.
    seen, waiting = (
        set(),
        {f"/{name}/" for name in ("runs", "datasets", "rubrics", "rewards", "queues", "evaluations", "pipelines")},
    )
    for _ in range(3):
        seen |= waiting
        pages = [browser.get(path) for path in waiting]
        assert [page.url for page in pages if page.status_code != 200 or "sign-in" in page.url.path] == []
        waiting = {path for page in pages for path in re.findall(r'href="(/[a-z]+/\d+/[^"#?]*)', page.text)} - seen
    assert {"/runs/2/rollouts/", "/queues/1/agreement/", "/pipelines/1/", "/rubrics/1/"} <= seen

    bearer = {"Authorization": f"Bearer {succeeds('token', 'boss', env=env).strip()}"}
    api = httpx.Client(base_url=f"{site}/api/v1", headers=bearer, trust_env=False, timeout=60)
    assert [api.get("/runs/2").json()[key] for key in ("name", "state", "step")] == ["Stopped", "stopped", 2]
    api.post("/runs/2/resume").raise_for_status()
    wait_for(lambda: api.get("/runs/2").json()["state"] in ("succeeded", "failed"), 300)
    assert [api.get("/runs/2").json()[key] for key in ("state", "reason")] == ["succeeded", ""]
    assert [line["step"] for line in api.get("/runs/2/metrics").json()["items"]] == [1, 2, 3, 4]
