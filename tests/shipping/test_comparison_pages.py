import pytest
from django.urls import reverse

from tests.support import records
from tests.support.compared import evaluated_run, held_out_questions
from tests.support.evaluations import finished_evaluation, questions
from tests.support.pages import submitted
from webapp.models import Evaluation, Run, StepMetrics

SAME = {0: [0, 1], 1: [1, 1]}


def runs_page(client, *runs, **query):
    return client.get(reverse("compare_runs"), {"run": [run.pk for run in runs]} | query)


def lines(response, metric):
    return next(chart["lines"] for chart in response.context["curves"].data["charts"] if chart["metric"] == metric)


def test_one_run_shows_what_it_fixed_and_broke_side_by_side(researcher):
    before = [(f"old {at}", 0) for at in range(12)] + [("was right", 1)]
    run = evaluated_run({0: before, 2: [(f"new {at}", 0.5 + at / 100) for at in range(12)] + [("<b>now</b>", 0)]})
    first_page, second_page = runs_page(researcher, run), runs_page(researcher, run, page=2)
    assert "12 and 1" in first_page.text
    shown = [(row.first.answers[0]["text"], row.second.answers[0]["text"]) for row in second_page.context["examples"]]
    assert shown == [("old 1", "new 1"), ("old 0", "new 0")]
    broken = runs_page(researcher, run, show="broken").text
    assert run.examples("held_out")[12].prompt[0].content in broken
    assert broken.index("was right") < broken.index("&lt;b&gt;now&lt;/b&gt;")


def test_only_the_settings_that_differ_are_listed(researcher):
    alike = {"dataset": held_out_questions(2), "reward": records.make_reward()}
    runs = [evaluated_run(SAME, **alike), evaluated_run(SAME, **alike, model="other/model", learning_rate=0.001)]
    context = runs_page(researcher, *runs).context
    assert context["settings"] == [("Model", ["some/model", "other/model"]), ("Learning rate", ["5e-05", "0.001"])]
    assert context["run_warnings"] == []
    assert context["comparison"].second_label == f"Tuned at step 1 (run {runs[1].pk})"


def test_a_switched_reward_and_another_dataset_are_warned_of(researcher):
    first, second = evaluated_run({0: [0, 1], 3: [1, 1]}), evaluated_run(SAME, dataset=held_out_questions(3, "More"))
    stricter = records.make_reward({"kind": "regex", "pattern": "x"}, name="Stricter")
    first.switches.create(reward_version=stricter, from_step=2)
    page = runs_page(researcher, first, second).text
    assert f"not on one scale: run {first.pk} has Varied v1, then Stricter v1 from step 2" in page
    assert "The datasets differ, so the curves" in page


def test_each_run_is_set_against_the_first_and_any_two_steps_can_be_chosen(researcher):
    runs = [evaluated_run({0: [0] * 6, 1: [score] * 6}) for score in (0.5, 1, 0.25)]
    verdicts = [each.against_first.verdict for each in runs_page(researcher, *runs).context["standings"][1:]]
    assert verdicts == ["better", "worse"]
    chosen = runs_page(researcher, *runs, first=f"run:{runs[2].pk}@0", second=f"run:{runs[2].pk}@1")
    assert chosen.context["comparison"].difference.value == 0.25


def test_a_long_curve_is_averaged_and_a_rare_metric_survives(researcher):
    long, short = evaluated_run(SAME), evaluated_run({0: [0, 0], 2: [1, 0]})
    long.metrics.all().delete()
    StepMetrics.objects.bulk_create(
        StepMetrics(run=long, step=step, sequence=0, seconds=1, values={"reward": step} | rare)
        for step in range(1, 901)
        for rare in [{"term:a__b 'é'": 1e-7} if step in (7, 899) else {}]
    )
    Run.objects.filter(pk=long.pk).update(step=900)
    page = runs_page(researcher, long, short, metric="term:a__b 'é'")
    assert lines(page, "reward") == [[(step, step - 1) for step in range(3, 901, 3)], [(2, 0.5)]]
    assert lines(page, "term:a__b 'é'") == [[(7, 1e-7), (899, 1e-7)], []]
    assert lines(page, "held_out:reward") == [[(0, 0.5), (1, 1)], [(0, 0), (2, 0.5)]]


@pytest.mark.parametrize(
    ("route", "query", "said"),
    [
        ("compare_runs", {}, "Tick from 1 to 8 runs"),
        ("compare_runs", {"run": range(1, 10)}, "That was 9"),
        ("compare_runs", {"run": "²"}, "is not the number of a run"),
        ("compare_runs", {"run": 404}, "There is no run 404"),
        ("compare_evaluations", {"first": 404, "second": 405}, "There is no evaluation 404"),
        ("compare_evaluations", {"first": "9" * 30, "second": 1}, "names no answers"),
    ],
)
def test_a_bad_address_is_told_why(researcher, route, query, said):
    response = researcher.get(reverse(route), query)
    assert response.status_code == 400
    assert said in response.text


def test_a_run_without_answers_or_with_a_damaged_trace_keeps_its_curves(researcher):
    assert "No held-out answers to compare yet" in runs_page(researcher, records.make_run()).text
    run = evaluated_run(SAME)
    trace = run.folder.trace_path(1, held_out=True)
    trace.write_bytes(trace.read_bytes()[:40])
    page = runs_page(researcher, run)
    assert "trace/held-out-1.jsonl.gz cannot be read" in page.text
    assert lines(page, "reward") == [[(1, 0.5)]]


def test_unscored_and_unpaired_examples_can_be_read(researcher):
    dataset = questions(3)
    first, second = (finished_evaluation(given, dataset=dataset) for given in ([[1], [None], [0.25]], [[1], [1]]))
    address = reverse("compare_evaluations", query={"first": first.pk, "second": second.pk})
    assert "length: it broke" in researcher.get(f"{address}&show=unscored").text
    unpaired = researcher.get(f"{address}&show=unpaired").text
    assert "An answer worth 0.25" in unpaired
    assert "It was not asked this" in unpaired


def evaluate_both(client, first, second, **changes):
    linked = {"first": first, "second": second, "dataset": held_out_questions(8).pk, "reward": records.make_reward().pk}
    address = reverse("new_comparison", query=linked | {"max_new_tokens": 6})
    return client.post(address, submitted(client.get(address).text, "evaluate-both") | changes, follow=True)


@pytest.mark.parametrize(
    ("second", "changes", "said"),
    [("run:404@1", {}, "There is no run 404"), ("other/model", {"samples": 4}, "all 4 answers would be the same")],
)
def test_neither_is_queued_if_the_form_is_refused(researcher, second, changes, said):
    assert said in evaluate_both(researcher, "some/model", second, **changes).text
    assert not Evaluation.objects.exists()


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("sampling", [{}, {"samples": 3, "temperature": 1}])
def test_a_model_compared_with_itself_shows_no_difference(researcher, tiny_model, sampling):
    from tests.support.steering import supervised

    waiting = evaluate_both(researcher, str(tiny_model), str(tiny_model), **sampling)
    address, polling = waiting.redirect_chain[-1][0], {"HX-Request": "true", "HX-Target": "answering"}
    assert waiting.text.count("Waiting for a device") == 2
    first, second = Run.objects.order_by("pk")
    supervised(first)
    assert researcher.get(address, headers=polling).text.count("Waiting for a device") == 1
    supervised(second)
    assert researcher.get(address, headers=polling)["HX-Refresh"] == "true"

    found = researcher.get(address).context["comparison"]
    assert (found.verdict, found.difference.value, found.unchanged) == ("no difference shown", 0, 8)
    assert found.first_mean > 0
    assert not found.warnings


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_real_runs_comparison_agrees_with_the_scores_that_it_reported(researcher, tiny_model):
    from tests.support.steering import supervised

    run = records.make_run(tiny_model, steps=2, learning_rate=0.05)
    supervised(run)
    found = runs_page(researcher, run).context["comparison"]
    assert [found.first_mean, found.second_mean] == pytest.approx([each.reward for each in run.held_out_scores.all()])
    assert found.difference.n == run.dataset_version.held_out_count
