import pytest
from huggingface_hub import ModelCard
from lxml import html
from markdown_it import MarkdownIt

from rewards.judges.spec import Judge
from tests.support import objectives, records, review
from tests.support.audited import Audited
from tests.support.compared import evaluated_run
from tests.support.evaluations import finished_evaluation, questions
from webapp.candidates import candidate_of, served_candidate
from webapp.evidence.documents import evidence_report, model_card
from webapp.evidence.markdown import bullets, plain, table
from webapp.evidence.plots import plot, thinned
from webapp.models import Attempt, Run
from workers.examples import ExampleFile

pytestmark = pytest.mark.django_db

HOSTILE = '<img src=x> [link](http://a.b) | **bold** `code` $x$ _it_ ~~no~~ &amp; "\n---\nlicense: mit'


def text_of(run, step):
    return " ".join(html.fromstring(evidence_report(run, step)).body.text_content().split())


def evaluated_against_base(run, before, after):
    dataset = records.make_dataset([{"prompt": f"Say {n}", "answer": str(n)} for n in range(20)], "Test", 50)
    chosen = {"dataset": dataset, "reward": run.reward_version, "split": "held_out"}
    for step, rewards in ((0, before), (run.step, after)):
        finished_evaluation([[reward] for reward in rewards], candidate_of(run, step), **chosen)


def test_both_documents_give_the_paired_difference_and_each_evaluation():
    run = objectives.finished_run("grpo", records.make_reward())
    evaluated_against_base(run, [0.0] * 9 + [1.0], [1.0] * 9 + [0.0])
    for text in (text_of(run, 2), model_card(run, 2, merged=False)):
        assert "It scores higher than the model that it started from." in text
        assert "10 held-out examples the mean reward went from 0.100 to 0.900, a paired difference of +0.800" in text
        assert "It fixed 9 and broke 1." in text
        assert "10 of 10" in text


def test_what_was_not_measured_is_said_to_be_so():
    run = objectives.finished_run("grpo", review.make_rubric_run().reward_version, dataset=questions(3))
    finished_evaluation([[1.0]] * 3, candidate_of(run), questions(3))
    text = text_of(run, 2)
    assert "It has not been compared with the model that it started from" in text
    assert "a judge that was not audited" in text
    assert "It was trained on 3 of the prompts that were evaluated" in text
    assert "None of its rollouts was labelled." in text


def test_the_report_holds_the_rubric_versions_audit_and_agreement_but_no_rollout_or_rater():
    audited = Audited()
    audited.steps(15, judged=1.0, truth=0.0)
    Attempt.objects.update(setup=[["Packages", "trl 1.2.3"]])
    run = Run.objects.get(pk=audited.run.pk)
    text = text_of(run, 15)
    expected = [run.dataset_version.digest, run.reward_version.digest, "facebook/bart-large-mnli", "trl 1.2.3"]
    expected += [criterion["text"] for criterion in review.CRITERIA]
    expected += ["The judge is kinder than the experts", "From 60 labels", "Learning rate"]
    assert [each for each in expected if each not in text] == []
    assert [each for each in ("scripted oracle", "Wrong at step") if each in text] == []


def test_nothing_names_a_folder_or_an_address_and_the_report_loads_nothing(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    judge = {"url": "http://127.0.0.1:9/private/v1", "model": f"{tmp_path}/judge"}
    reward = records.make_reward({"kind": "rubric", "criteria": ["Is kind"], "judge": judge})
    first = objectives.finished_run("sft", model=tmp_path)
    run = objectives.finished_run("grpo", reward, model=first.output_path, metrics={"reward": 0.5})
    report, card = evidence_report(run, 2), model_card(run, 2, merged=True)
    for document in (report, card):
        assert [each for each in (str(tmp_path), first.key.hex, "127.0.0.1") if each in document] == []
        assert "The sft run" in document
    page = html.fromstring(report)
    assert page.xpath("//script | //*[@src] | //*[@href]") == []
    assert page.xpath("//svg/polyline")
    assert ModelCard(card).data.base_model is None


def test_a_run_on_another_names_what_it_is_compared_with_loaded_on_and_was_earlier_trained_on():
    test = records.make_dataset(objectives.ROWS, "Test", 50)
    leaked = [
        row for row in objectives.ROWS if row["prompt"] == ExampleFile(test.path("held_out"))[0].prompt[0].content
    ]
    whole = objectives.finished_run("sft", dataset=records.make_dataset(leaked, "Leaky", 0), tuning="full")
    adapter = objectives.finished_run("dpo", model=whole.output_path, dataset=test)
    run = objectives.finished_run("distillation", model=adapter.output_path, dataset=test)
    card = model_card(run, 2, merged=False)
    assert "trained from The dpo run at step 2 in Gradeloop" in card
    assert "It includes the adapters that it was trained on. Load it on the whole weights of The sft run at" in card
    assert "| Teacher | some/teacher |" in card
    assert "It was trained on 1 of the held-out prompts." in card
    assert "Distillation from The dpo run at step 2".lower() in text_of(run, 2).lower()


def test_a_fork_owns_up_to_its_parents_alert():
    audited = Audited()
    audited.steps(15, judged=1.0, truth=0.0)
    parent = Run.objects.get(pk=audited.run.pk)
    kept = {name: getattr(parent, name) for name in ("definition", "dataset_version", "reward_version", "queued_at")}
    fork = Run.objects.create(name="Fork", parent=parent, forked_at_step=15, step=16, **kept)
    card = model_card(fork, 16, merged=False)
    assert "The judge is kinder than the experts" in card
    assert "a judge that was not audited" in card


def test_scores_of_two_rewards_are_not_given_as_a_gain():
    run = evaluated_run({0: [0.0] * 8, 1: [1.0] * 8})
    run.held_out_scores.filter(step=1).update(reward_version=records.make_reward({"kind": "exact_match"}, name="New"))
    card = model_card(run, 1, merged=False)
    assert "It cannot be compared" in card
    assert "paired difference" not in card


def test_an_endpoint_that_knows_its_model_by_a_folder_is_labelled_without_it():
    endpoint = Judge(name="house", model="/srv/private/large")
    assert (served_candidate(endpoint).label, served_candidate(endpoint).model) == ("large at house", endpoint.model)


def test_the_card_trusts_code_only_for_a_model_that_has_some():
    run = objectives.finished_run("sft")
    run.exports.create(step=2, form="merged", contents={"has_own_code": False})
    assert "trust_remote_code" not in model_card(run, 2, merged=False)
    run.exports.update(contents={"has_own_code": True})
    card = model_card(run, 2, merged=False, name="lab/mine")
    for loader in ("AutoPeftModelForCausalLM", "AutoTokenizer"):
        assert f'{loader}.from_pretrained("lab/mine", trust_remote_code=True)' in card


def test_names_stay_text_and_the_hub_reads_the_metadata():
    run = objectives.finished_run("grpo", records.make_reward(name=HOSTILE))
    run.name = HOSTILE
    card = ModelCard(model_card(run, 2, merged=False))
    assert card.data.to_dict() == {
        "base_model": "some/model",
        "base_model_relation": "adapter",
        "library_name": "peft",
        "pipeline_tag": "text-generation",
        "tags": ["gradeloop", "trl", "grpo", "lora"],
    }
    for page in (MarkdownIt("js-default", {"html": True}).render(card.text), evidence_report(run, 2)):
        page = html.fromstring(page)
        assert page.xpath("//img | //a | //em | //s") == []
        assert " ".join(page.xpath("//h1")[0].text_content().split()).startswith(" ".join(HOSTILE.split()))


@pytest.mark.parametrize("text", [HOSTILE.replace("\n", " "), "1. First", "- one", "---", "a\\|b", "exact_match", "+"])
def test_text_comes_out_of_markdown_as_it_went_in(text):
    for source, tag in ((plain(text), "p"), (bullets([text]), "li"), (table(["h"], [[text]]), "td")):
        (element,) = html.fromstring(f"<div>{MarkdownIt('js-default').render(source)}</div>").iter(tag)
        assert (element.text, len(element)) == (text, 0)


def test_a_long_curve_keeps_its_spikes_and_a_flat_one_is_drawn():
    points = [(step, {31_337: 9.0, 77_777: -9.0}.get(step, 0.0)) for step in range(100_000)]
    assert len(kept := thinned(points)) <= 402
    assert {(31_337, 9.0), (77_777, -9.0)} <= set(kept)
    assert plot("Flat", [(0, 1.0), (10, 1.0)], 10, 10).line == "46.0,80.0 408.0,80.0"


@pytest.mark.parametrize("kind", ["grpo", "sft", "dpo", "reward_model", "distillation"])
def test_every_objective_that_trains_has_both_pages(client, researcher, kind):
    run = objectives.finished_run(kind, records.make_reward() if kind == "grpo" else None)
    assert f"The {kind} run" in client.get(f"/runs/{run.pk}/evidence/").text
    assert ModelCard(client.get(f"/runs/{run.pk}/model-card/").text).data.base_model == "some/model"
    saved = client.get(f"/runs/{run.pk}/evidence/?step=1&download")
    assert saved["Content-Disposition"].endswith('-run-step-1-evidence.html"')


@pytest.mark.parametrize(("step", "cause"), [("3", "has not trained a step 3"), ("two", "must be a whole number")])
def test_a_step_that_was_not_trained_is_refused(client, researcher, step, cause):
    run = objectives.finished_run("sft")
    response = client.get(f"/runs/{run.pk}/evidence/?step={step}")
    assert response.status_code == 404
    assert cause in response.text
