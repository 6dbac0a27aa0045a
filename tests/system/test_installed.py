"""The package as a user installs it, run from an empty folder. Only its dependencies are borrowed from here."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.manual import manuals_environment
from tests.support.run_files import write_run_file

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]
PLUGIN = '''
from typing import Literal
from rewards.component import PointwiseComponent
from rewards.spec import RewardSpec
from rewards.types import Score

class Vowels(PointwiseComponent):
    """The share of vowels."""
    title = "Vowels"
    kind: Literal["vowels"] = "vowels"
    letters: str = "aeiou"
    def score(self, example, completion):
        return Score(sum(letter in self.letters for letter in completion.text) / max(1, len(completion.text)))
'''
PLUGIN_PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "vowels"
version = "1"

[project.entry-points."gradeloop.methods"]
vowels = "vowels:Vowels"
higher_or_lower = "vowels:HigherOrLower"
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def as_wheel(tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", CHECKOUT)
    return next((tmp_path / "dist").glob("*.whl"))


def as_git_url(tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(CHECKOUT, repository, ignore=shutil.ignore_patterns(".git", ".venv*", ".*_cache"))
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "All"]):
        run("git", *step, cwd=repository)
    return f"git+{repository.as_uri()}"


def install(source, venv):
    run(sys.executable, "-m", "venv", venv)
    packages = next(venv.glob("lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    plugin = venv.with_name("plugin")
    plugin.mkdir()
    (plugin / "vowels.py").write_text(PLUGIN + manuals_environment())
    (plugin / "pyproject.toml").write_text(PLUGIN_PROJECT)
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(venv / "bin" / "pip", "install", *options, source, plugin)
    return venv / "bin"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_train_and_up_work_outside_the_checkout_with_a_plugin(package, tmp_path, tiny_model, start, page):
    programs = install(package(tmp_path), tmp_path / "venv")
    terms = [{"kind": "vowels"}, {"kind": "episode_return"}]
    guessing = {"environment": {"kind": "higher_or_lower", "max_turns": 2, "turn_tokens": 4}, "max_new_tokens": 64}
    elsewhere = {
        "cwd": write_run_file(tmp_path / "job", tiny_model, terms=terms, **guessing).parent,
        "env": os.environ | {"GRADELOOP_HOME": str(tmp_path / "home"), "DATABASE_URL": "", "BROKER_URL": ""},
    }
    assert run(programs / "python", "-c", "import webapp; print(webapp.__file__)", **elsewhere).startswith(
        str(tmp_path)
    )
    result = json.loads(run(programs / "gradeloop", "train", "RUN.toml", **elsewhere))
    assert (result["state"], list(result["eval_after"]["terms"])) == ("succeeded", ["vowels", "episode_return"])

    server = start([programs / "gradeloop", "up", "--demo", "--port", "0"], **elsewhere)
    page.goto(server.printed(r"(http\S+/sign-in/\S+)"))
    page.goto(f"{server.site}/runs/{result['run']}/")
    expect(page.locator('.chart[data-metric="term:vowels"] canvas')).to_be_visible()
    page.goto(f"{server.site}/rewards/new/")
    page.get_by_label("Search the terms").fill("vowel")
    expect(page.locator("#term-choices button:visible")).to_have_count(1)
    page.get_by_role("button", name="+ Vowels").click()
    page.get_by_role("group", name="Terms: Vowels").get_by_label("Letters").fill("y")
    page.locator("[name=try-answer]").fill("yarn")
    page.get_by_role("button", name="Score", exact=True).click()
    expect(page.locator("#try-result")).to_contain_text("0.25")
    page.locator("#tried-form [name=name]").fill("With a plugin")
    page.get_by_role("button", name="Save reward").click()
    expect(page.get_by_role("row", name="vowels Vowels")).to_contain_text("Letters")
    page.goto(f"{server.site}/runs/{result['run']}/clone/")
    expect(page.locator("#slot-environment option:checked")).to_have_text("Higher or lower")
    assert server.press_ctrl_c() == 0
