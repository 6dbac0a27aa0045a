import json

import pytest
import tomli_w

from tests.support.processes import gradeloop, on_test_database
from webapp.models import Pipeline

pytestmark = pytest.mark.django_db(transaction=True)

REVIEW = {"kind": "coact_review", "budget": 2, "unfamiliar_share": 0}


def train(folder, *options, **settings):
    rows = "".join(f"Riddle {number},2,1,2,0.5\n" for number in range(4))
    (folder / "pairs.csv").write_text("prompt,answer,chosen,rejected,consistency\n" + rows)
    (folder / "reward.toml").write_text('[[terms]]\nkind = "exact_match"')
    values = {"model": "a/b", "dataset": "pairs.csv", "reward": "reward.toml", **settings}
    (folder / "PIPELINE.toml").write_text(tomli_w.dumps(values))
    return gradeloop("train", folder / "PIPELINE.toml", *options, env=on_test_database())


def test_it_says_what_it_waits_for_and_leaves_the_pipeline_to_a_server(tmp_path):
    waiting = train(tmp_path, stages=[REVIEW])
    assert (waiting.returncode, json.loads(waiting.stdout)["state"]) == (0, "waiting")
    assert "Waiting for experts: “coact review, round 1” has 0 of 2 labels." in waiting.stderr


def test_the_scripted_oracle_labels_under_its_own_name(tmp_path):
    finished = train(tmp_path, "--scripted-oracle", stages=[REVIEW], rounds=2)
    result = json.loads(finished.stdout)
    assert (finished.returncode, result["state"], result["labels"]) == (0, "succeeded", 4)
    assert set(Pipeline.objects.values_list("stages__queue__items__labels__rater", flat=True)) == {"scripted oracle"}


def test_wiring_that_cannot_work_is_refused_before_anything_starts(tmp_path):
    refused = train(tmp_path, stages=[{"recipe": "rft"}])
    assert (refused.returncode, Pipeline.objects.count()) == (1, 0)
    assert refused.stderr.startswith("gradeloop: Stage 1, “rft”: It needs a “reward” column")
