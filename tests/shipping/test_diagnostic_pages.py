"""The diagnostics from their forms and from `gradeloop methods try`, through the queue, to their findings."""

import json
import shutil
from types import SimpleNamespace

import pytest
from django.urls import reverse

from benchmarks.warm_engine import warm_engine
from jobs.cli.main import main
from tests.support import records
from tests.support.pages import form_values
from webapp.models import Run, RunState
from workers.diagnostics.findings import FRAMINGS, Continuation, ProbedExample, ProbeStep, write_finding
from workers.events import CheckpointSaved
from workers.folder import CheckpointState

PROBE, GEOMETRY = "/methods/blind-spot/new/", "/methods/weight-geometry/new/"


def submit(client, address, **typed):
    return client.post(address, form_values(client.get(address)) | typed)


def with_a_checkpoint(model):
    run = records.make_run(model)
    written = run.folder.path / "written"
    written.mkdir(parents=True)
    (written / "adapter_config.json").write_text("{}")
    run.folder.publish_checkpoint(written, CheckpointState(step=1, started_from=model), keep=1)
    records.report(records.claimed(run, f"device {run.pk}"), CheckpointSaved(step=1, size_bytes=1, kept_steps=[1]))
    return run


def probe_that_found(client, *outcomes):
    records.make_dataset(), records.make_reward()
    submit(client, PROBE, other_model="some/model")
    Run.objects.update(step=1, state=RunState.SUCCEEDED)
    run = Run.objects.get()
    run.folder.path.mkdir(parents=True, exist_ok=True)
    examples = [ProbedExample(index=at, question=f"Question {at}", reference="4") for at in range(len(outcomes))]
    for example, outcome in zip(examples, outcomes, strict=True):
        for framing, corrects in zip(FRAMINGS, outcome, strict=True):
            reply = Continuation(text="<b>No</b>", truncated=False, reward=corrects, corrects=corrects)
            example.continuations[framing] = reply
    write_finding(run.folder, 1, ProbeStep(examples=examples))
    return run


def test_the_methods_page_leads_to_each_form(researcher):
    page = researcher.get("/methods/").text
    assert f'href="{PROBE}"' in page
    assert f'href="{GEOMETRY}"' in page
    assert f'href="{reverse("new_evaluation")}?samples=8&amp;temperature=1"' in page
    assert "It needs a dataset" in researcher.get(PROBE).text


def test_a_probe_is_queued_with_what_was_set_and_its_run_leads_to_its_findings(researcher):
    trained = with_a_checkpoint("some/model")
    launched = submit(researcher, f"{PROBE}?model=run:{trained.pk}@1", marker="Hmm", limit="5", max_new_tokens="9")
    run = Run.objects.first()
    assert (run.state, run.spec.model) == (RunState.QUEUED, str(trained.folder.checkpoint_path(1)))
    assert (run.objective.marker, run.objective.limit, run.spec.max_new_tokens) == ("Hmm", 5, 9)
    assert "Nothing is measured yet" in researcher.get(launched.url).text
    assert researcher.get(launched.url, headers={"X-Sequence": str(run.sequence)}).status_code == 204
    dashboard = researcher.get(f"/runs/{run.pk}/", follow=True).text
    assert f'href="{launched.url}"' in dashboard
    assert f"/runs/{run.pk}/audit/" not in dashboard
    assert researcher.get(f"/runs/{trained.pk}/findings/").status_code == 404


@pytest.mark.parametrize(
    ("typed", "field", "cause"),
    [
        ({"other_model": ""}, "model", "Choose a model"),
        ({"other_model": "/etc"}, "other_model", "Model folders must be under"),
        ({"wrong_column": "slip"}, "wrong_column", "no “slip”"),
        ({"statement": "It is wrong."}, "statement", "{answer}"),
        ({"marker": " "}, "marker", "a word"),
        ({"limit": "1001"}, "limit", "000"),
    ],
)
def test_a_probes_mistake_is_marked_at_its_field(researcher, typed, field, cause):
    records.make_dataset(), records.make_reward()
    refused = submit(researcher, PROBE, **{"other_model": "some/model"} | typed)
    assert cause in refused.context["form"].errors[field][0]
    assert not Run.objects.exists()


def test_a_dataset_without_references_cannot_be_probed(researcher):
    records.make_dataset([{"prompt": f"Say {number}"} for number in range(10)]), records.make_reward()
    refused = submit(researcher, PROBE, other_model="some/model")
    assert "“reference”" in refused.context["form"].errors["dataset"][0]


def test_an_unscored_example_is_counted_and_leaves_the_rates(researcher):
    run = probe_that_found(researcher, (True, False, True), (True, True, True), (True, None, False))
    found = researcher.get(f"/runs/{run.pk}/findings.json").json()["findings"]
    assert (found["examples"], found["blind_spot"]["value"]) == (2, 0.5)
    assert found["unscored"] == {"external": 0, "own": 1, "marked": 0}
    page = researcher.get(f"/runs/{run.pk}/findings/?show=missed").text
    assert [f"Question {at}" in page for at in range(3)] == [True, False, False]
    assert "&lt;b&gt;No" in page


def test_the_page_says_when_the_blind_spot_is_undefined_and_when_its_files_are_gone(researcher):
    run = probe_that_found(researcher, (False, True, False))
    assert "The blind spot is undefined" in researcher.get(f"/runs/{run.pk}/findings/").text
    shutil.rmtree(run.folder.path)
    assert "Its findings have gone" in researcher.get(f"/runs/{run.pk}/findings/").text


def test_checkpoints_of_different_bases_are_refused_before_queueing(researcher):
    first, second, other = map(with_a_checkpoint, ("a/model", "a/model", "b/model"))
    refused = submit(researcher, GEOMETRY, first=f"run:{first.pk}@1", second=f"run:{other.pk}@1")
    assert "“a/model” and “b/model”" in refused.context["form"].errors["second"][0]
    assert Run.objects.count() == 3

    submit(researcher, f"{GEOMETRY}?first=run:{first.pk}@1&second=run:{second.pk}", points="3")
    queued = Run.objects.first().spec
    assert (queued.model, queued.steps) == ("a/model", 6)
    assert queued.objective.second == str(second.folder.checkpoint_path(1))


def tried(method, model, monkeypatch, capsys):
    monkeypatch.setattr("jobs.cli.train.Interrupts", lambda: SimpleNamespace(count=0))  # Ctrl-C stays pytest's.
    with warm_engine():
        status = main(["methods", "try", method, "--model", str(model)])
    printed = capsys.readouterr()
    assert status == 0, printed.err
    result = json.loads(printed.out.splitlines()[-1])
    assert result["state"] == "succeeded"
    return result


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_the_probes_example_runs(researcher, guessing_model, monkeypatch, capsys):
    result = tried("blind-spot-probe", guessing_model, monkeypatch, capsys)
    assert (result["findings"]["examples"], len(result["findings"]["spectral_radii"])) == (12, 2)
    assert "Unconfirmed theory" in researcher.get(f"/runs/{result['run']}/findings/").text


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_geometrys_example_trains_two_adapters_and_compares_them(researcher, tiny_model, monkeypatch, capsys):
    result = tried("weight-geometry", tiny_model, monkeypatch, capsys)
    assert [run.objective.kind for run in Run.objects.order_by("pk")] == ["sft", "dpo", "weight_geometry"]
    found = result["findings"]
    assert found["shares_lora_initialisation"]
    assert found["line"][0][1] < found["base_cross_entropy"]  # SFT was trained on these answers.
    page = researcher.get(f"/runs/{result['run']}/findings/").text
    assert f"<dd>{found['cosine']:.3f}</dd>" in page
    assert "unshared-start" not in page
