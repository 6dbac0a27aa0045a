"""Stored figures, overlap with training data, and the pages that show them."""

import json
import re

import pytest

from jobs.summaries import store_summaries
from tests.support import records
from tests.support.evaluations import finished_evaluation, questions
from tests.support.examples import SMALL_RUN
from tests.support.pages import downloaded
from webapp.actions.attempts import end_attempt
from webapp.actions.evaluations import launch_evaluation
from webapp.actions.runs import launch_run
from webapp.candidates import candidate_at
from webapp.models import Evaluation, Outcome, Rollout
from webapp.queries.evaluation_summary import summary_of, unsummarised
from webapp.queries.overlap import training_overlap
from workers.events import Started
from workers.spec import RunSpec

pytestmark = pytest.mark.django_db


def reloaded(evaluation):
    return Evaluation.objects.get(pk=evaluation.pk)


def trained_on(dataset, model="some/model"):
    """The folder of a run's checkpoint."""
    spec = RunSpec.model_validate({"model": model, **SMALL_RUN})
    run = launch_run(spec, dataset, records.make_reward(), f"On {dataset}", wake=False)
    folder = run.folder.checkpoint_path(1)
    folder.mkdir(parents=True)
    (folder / "config.json").write_text("{}")
    run.checkpoints.create(step=1, size_bytes=1)
    return str(folder)


def step(number, *rewards):
    """Each reward is that of the one answer to an example, of two a step. A string stands for a skipped one."""
    groups = [
        records.group_record(records.rollout_record(reward=reward)).model_copy(update={"example_index": index})
        for index, reward in enumerate(rewards, start=2 * number - 2)
        if not isinstance(reward, str)
    ]
    return records.step_done(number, *groups)


@pytest.fixture
def queued():
    chosen = {"split": "train", "prompts_per_step": 2}
    return launch_evaluation(candidate_at("some/model"), questions(4), records.make_reward(), wake=False, **chosen)


def test_stored_figures_are_used_without_reading_an_answer():
    evaluation = finished_evaluation([[1.0, 0.0], [1.0, 1.0]])
    fresh = summary_of(evaluation)
    assert store_summaries()
    Rollout.objects.all().delete()
    assert (summary_of(reloaded(evaluation)), fresh.mean.value) == (fresh, 0.75)
    assert not unsummarised()


def test_from_queued_through_a_failure_to_the_end(researcher, queued):
    address = queued.get_absolute_url()
    assert "Waiting for a worker" in researcher.get(address).text
    assert "Stop the evaluation before" in researcher.post(f"{address}archive/", follow=True).text

    attempt = records.claimed(queued.run)
    records.report(attempt, step(1, 1.0, 0.5))
    progress = researcher.get(address, headers={"HX-Request": "true"}).text
    assert "2 of 4 examples" in progress
    assert "0.750" in progress

    log = queued.run.folder.log_path(1)
    log.parent.mkdir(parents=True)
    log.write_text("MemoryError: <all of it>")
    end_attempt(attempt, Outcome.FAILED, "It ran out of memory.")
    store_summaries()
    assert researcher.get(address, headers={"HX-Request": "true"})["HX-Refresh"] == "true"
    failed = researcher.get(address).text
    assert all(text in failed for text in ("ran out of memory", "&lt;all of it&gt;", "cover only these"))

    researcher.post(f"{address}resume/")
    attempt = records.claimed(queued.run)
    records.report(attempt, Started(from_step=0, setup={}), step(1, 0.0, None), step(2, "too long", 0.5))
    end_attempt(attempt, Outcome.SUCCEEDED)
    found = summary_of(reloaded(queued))
    assert (found.mean.value, found.answers, found.unscored, found.skipped_examples) == (0.25, 3, 1, [2])
    page = researcher.get(address).text
    assert "1 × length: it broke" in page
    assert "1 example was skipped" in page
    assert f'{queued.run.dataset_version.get_absolute_url()}train/3/"' in page
    store_summaries()
    assert all(text in researcher.get("/evaluations/").text for text in ("0.250", "1 unscored", "1 skipped"))


def test_one_that_is_stopped_before_it_began_has_no_figures_and_can_be_archived(researcher, queued):
    page = researcher.post(f"/evaluations/{queued.pk}/stop/", follow=True).text
    assert "Stopped" in page
    assert "Mean reward" not in page
    researcher.post(f"/evaluations/{queued.pk}/archive/")
    assert queued.run.name not in researcher.get("/evaluations/", headers={"HX-Request": "true"}).text
    assert queued.run.name in researcher.get("/evaluations/?archived").text


def test_a_page_leaves_a_large_evaluation_to_a_worker(researcher, monkeypatch):
    monkeypatch.setattr("webapp.queries.evaluations._ANSWERS_FOR_A_PAGE", 1)
    address = finished_evaluation([[1.0], [0.0]]).get_absolute_url()
    assert "Working out the figures" in researcher.get(address).text
    store_summaries()
    assert 'id="mean-reward"' in researcher.get(address).text


def test_overlap_counts_what_earlier_runs_trained_on_and_gives_the_mean_without_it(researcher):
    first = records.make_dataset([{"prompt": "WHAT is 0 + 1?"}, {"prompt": "Other"}], "First", held_out_percent=0)
    second = records.make_dataset([{"prompt": "What is  1 + 1?"}], "Second", held_out_percent=0)
    trained_on(questions(4, "Unrelated"))
    model = trained_on(second, trained_on(first))
    evaluation = finished_evaluation([[1.0], [1.0], [0.0], [0.5]], candidate_at(model))
    overlap = training_overlap(evaluation)
    assert (overlap.examples, overlap.checked, overlap.mean_without.value) == ([0, 1], 4, 0.25)
    assert [(source.dataset, source.copies) for source in overlap.trained_on] == [("Second v1", 1), ("First v1", 1)]
    assert "2 of the 4 prompts are in the model" in researcher.get(evaluation.get_absolute_url()).text


def test_training_data_too_large_for_a_page_is_not_called_clean_and_a_worker_reads_it(researcher, monkeypatch):
    monkeypatch.setattr("webapp.queries.overlap._BYTES_FOR_A_PAGE", 0)
    evaluation = finished_evaluation([[1.0]] * 3, candidate_at(trained_on(questions(2, "Training"))))
    assert not training_overlap(evaluation).is_complete
    assert "No prompt is in" not in researcher.get(evaluation.get_absolute_url()).text
    store_summaries()
    assert training_overlap(reloaded(evaluation)).exact == 2


def test_a_model_from_elsewhere_is_not_called_clean(researcher):
    assert "cannot be checked" in researcher.get(finished_evaluation([[1.0]]).get_absolute_url()).text


def test_the_result_page_shows_the_diagnosis_calibration_and_slices_as_text(researcher):
    row = [records.rollout_record(f"Confidence: {level}%", reward) for level, reward in ((90, 1.0), *[(20, 0.0)] * 3)]
    dataset = questions(4, topic=lambda number: f"<b>{number % 2}</b>")
    page = researcher.get(finished_evaluation([row] * 4, dataset=dataset).get_absolute_url()).text
    assert all(text in page for text in ("but not reliably", "pass@4", "Risk-coverage", "&lt;b&gt;1&lt;/b&gt;"))
    assert "examples=2,4" in page
    assert "<b>" not in page


def test_answers_are_filtered_and_downloaded(researcher):
    dataset = questions(3, topic=lambda number: "sums")
    address = finished_evaluation(
        [[0.9, 0.6], [None, 0.0], [1.0, 0.1]], dataset=dataset, pass_mark=0.8
    ).get_absolute_url()

    def rewards(query):
        return [answer.reward for answer in researcher.get(f"{address}answers/?{query}").context["page"]]

    assert rewards("only=passed") == [0.9, 1.0]
    assert rewards("only=failed&order=worst") == [0.0, 0.1, 0.6]
    assert rewards("examples=2,3&q=WORTH+0") == [0.0, 0.1]
    assert "such as 3, 17" in researcher.get(f"{address}answers/?examples=two").text
    lines = downloaded(researcher.get(f"{address}answers.jsonl?examples=2")).splitlines()
    shown = ("example", "sample", "reward", "passed", "error", "reference", "topic")
    assert [[json.loads(line)[name] for name in shown] for line in lines] == [
        [2, 1, None, None, "length: it broke", "2", "sums"],
        [2, 2, 0.0, False, None, "2", "sums"],
    ]
    assert "An answer worth 0.1" in researcher.get(f"{address}examples/3/").text
    assert researcher.get(f"{address}examples/4/").status_code == 404


def test_two_ticked_are_compared_with_the_untrained_first_and_a_runs_tab_lists_both(researcher):
    dataset = questions(1)
    trained = finished_evaluation([[1.0]], candidate_at(trained_on(dataset)), dataset)
    base = finished_evaluation([[0.0]], dataset=dataset)
    finished_evaluation([[0.0]], candidate_at("another/model"), dataset)
    compared = researcher.get(f"/evaluations/ticked/?ticked={trained.pk}&ticked={base.pk}")
    assert compared.url.endswith(f"?first={base.pk}&second={trained.pk}")
    assert "Tick exactly two" in researcher.get(f"/evaluations/ticked/?ticked={base.pk}", follow=True).text
    assert list(researcher.get(f"/runs/{trained.source_id}/evaluations/").context["page"]) == [base, trained]


def test_the_pages_of_its_run_lead_to_the_evaluation(researcher):
    evaluation = finished_evaluation([[1.0], [0.0]], dataset=records.make_dataset(), split="held_out")
    run, address = evaluation.run, evaluation.get_absolute_url()
    assert researcher.get(f"/runs/{run.pk}/").url == address
    queues = researcher.get(f"/runs/{run.pk}/review/").text
    assert f'href="{address}">Results' in queues
    assert re.findall(r'href="(/\w+/)" aria-current', queues) == ["/evaluations/"]
    assert researcher.get(f"/runs/{run.pk}/rollouts/").url == f"{address}answers/"
    assert researcher.get(run.groups.last().get_absolute_url()).url == f"{address}examples/2/"
    for page in (f"/runs/{run.pk}/settings/", f"/runs/{run.pk}/audit/", f"{address}log/"):
        assert researcher.get(page, follow=True).status_code == 200
