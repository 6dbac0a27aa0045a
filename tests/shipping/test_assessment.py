import shutil

import pytest
from huggingface_hub import constants

from tests.support import folders
from tests.support.evaluations import finished_evaluation
from tests.support.examples import example
from webapp.queries.evaluation_answers import scores_by_example
from workers.events import Started, StepDone

HELD_OUT = [example(f"Say {number}", str(number)) for number in range(9)]


def answered(path, model, **objective):
    objective = {"kind": "assess", **objective}
    folder = folders.train(path, model, held_out=HELD_OUT, objective=objective, prompts_per_step=5, groups_kept=1)
    return [group for step in folders.events(folder, StepDone) for group in step.groups]


def test_every_answer_to_the_held_out_examples_is_reported(tmp_path, tiny_model):
    groups = answered(tmp_path, tiny_model, samples=3, temperature=1.0)
    assert [group.prompt[0].content for group in groups] == [f"Say {number}" for number in range(9)]
    assert {len(group.rollouts) for group in groups} == {3}


def test_a_larger_limit_adds_to_the_examples_of_a_smaller(tmp_path, tiny_model):
    few, more = (
        {group.example_index for group in answered(tmp_path / str(limit), tiny_model, limit=limit)} for limit in (3, 6)
    )
    assert (len(few), len(more)) == (3, 6)
    assert few < more


def test_a_revision_that_is_named_answers_in_place_of_the_latest(tmp_path, tiny_model, monkeypatch):
    repository, old, new = tmp_path / "cache" / "models--lab--tiny", "a" * 40, "b" * 40
    shutil.copytree(tiny_model, repository / "snapshots" / old)
    shutil.copytree(tiny_model, repository / "snapshots" / new, ignore=shutil.ignore_patterns("*.safetensors"))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(new)  # It has no weights, so only the old one can answer.
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    objective = {"kind": "assess", "revision": old, "limit": 1}
    folder = folders.train(tmp_path / "run", "lab/tiny", held_out=HELD_OUT, objective=objective, steps=1)
    assert folders.events(folder, Started)[0].setup["Model revision"] == old


@pytest.mark.django_db
def test_an_unscored_answer_leaves_its_examples_mean():
    evaluation = finished_evaluation([[1.0, None], [None, None], [0.0, 0.5]])
    assert scores_by_example(evaluation) == {0: 1.0, 2: 0.25}
