"""The script in docs/api.md, as it stands there, against a real server and worker."""

import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support.api import Api
from tests.support.processes import GRADELOOP, on_test_database, wait_until_healthy
from webapp.models import Evaluation, Run

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]

MANUAL = Path(__file__).parents[2] / "docs" / "api.md"


def test_the_manuals_script_goes_from_a_file_to_a_download(start, guessing_model, tmp_path):
    api = Api.of()
    server = start([GRADELOOP, "up", "--port", "0"], on_test_database())
    (script,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    # Asked greedily, this model always says 1.
    (tmp_path / "questions.csv").write_text("question,answer\n" + "".join(f"Guess {n},1\n" for n in range(20)))
    wait_until_healthy(server.site)
    env = {"GRADELOOP_SITE": server.site, "GRADELOOP_TOKEN": api.token, "MODEL": guessing_model.name, "STEPS": "2"}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | env, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr

    assert re.findall(r"Step (\d+): reward 0\.\d", done.stdout) == ["1", "2"]
    assert "guesser {'value': 1.0, 'n': 4" in done.stdout
    assert "Verdict: no difference shown." in done.stdout
    run = Run.objects.get(tags__name="notebook")
    assert [(each.source, each.source_step) for each in Evaluation.objects.order_by("pk")] == [(None, None), (run, 2)]
    with tarfile.open(tmp_path / "adapter.tar") as archive:
        assert {"adapter_model.safetensors", "adapter_config.json"} <= {Path(name).name for name in archive.getnames()}
    assert run.name in (tmp_path / "evidence.html").read_text()
    assert api.send("GET", f"/runs/{run.pk}/model-card").text.startswith("---\n")
    assert "Traceback" not in server.output

    (export,) = api.items(f"/runs/{run.pk}/exports")
    api.call("DELETE", f"/exports/{export['id']}", status=204)
    api.call("GET", f"/exports/{export['id']}/download", status=404)
