"""Episodes and tokens on the pages, and labels of single turns."""

import shutil

import pytest
from lxml import html

from rewards.refusals import Refusal
from tests.support import records, review
from tests.support.examples import example
from tests.support.pages import form_values
from tests.support.scripted import EXACT, RETURN, Steps, rollouts_of
from webapp.actions.chosen_items import send_rollout
from webapp.actions.evaluations import launch_evaluation
from webapp.actions.runs import launch_run
from webapp.actions.sampling import step_rollouts
from webapp.candidates import candidate_of
from webapp.hidden_checks import check_hidden_reference
from webapp.models import Item, Rollout, Run, User
from webapp.preflight import check_launch
from webapp.queries.command_files import audit_rows
from webapp.queries.label_records import item_records
from webapp.queries.label_scope import Scope
from webapp.queries.labelled import labelled
from webapp.queries.matching import matching_rollouts
from webapp.queries.repair_labels import run_labels
from webapp.queries.streams import recent_steps
from webapp.queries.tallies import Measure, read_tallies
from webapp.queries.training_rows import preference_rows
from webapp.review.exchange import ItemRecord
from webapp.review.questions import Questions
from workers.events import StepDone
from workers.records import sample_groups, write_trace
from workers.spec import RunSpec
from workers.types import Update

pytestmark = pytest.mark.django_db

CALL = "<calculator>6*7</calculator>"


def stored(steps, batch):
    terms = [term.model_dump() for term in steps.pipeline.reward.terms]
    dataset = records.make_dataset([{"prompt": f"Q{n}", "answer": "42", "completion": "42"} for n in range(5)])
    run = launch_run(steps.pipeline.spec, dataset, records.make_reward(*terms), "Episodes", wake=False)
    run.folder.path.mkdir(parents=True, exist_ok=True)
    write_trace(
        run.folder.trace_path(1), batch.groups, dict.fromkeys(range(len(batch.groups)), steps.policy.token_ends)
    )
    metrics = {name: values[0] for name, values in batch.context.recorded.items()}
    records.report(
        records.claimed(run), StepDone(step=1, seconds=1, metrics=metrics, groups=sample_groups(batch.groups, 8, ""))
    )
    return run.groups.first()


@pytest.fixture
def group():
    settings = {"environment": {"kind": "tools", "python": False}, "advantage": {"kind": "turn_credit"}}
    steps = Steps(EXACT, RETURN, examples=[example("6 * 7?", "42")], samples_per_prompt=2, **settings)
    batch = steps.take([CALL, "<calculator><b>x</b></calculator>", "42", "41"])
    length = len(rollouts_of(batch)[0].token_ids)
    rollouts_of(batch)[0].update = Update(
        [0.5] * length, [0.25] * (length - 1) + [2.0], [False] * (length - 1) + [True]
    )
    return stored(steps, batch)


def page_of(researcher, group, **query):
    return html.fromstring(researcher.get(group.get_absolute_url(), query).content)


def test_a_groups_page_shows_turns_and_calls_with_their_rewards(researcher, group):
    page = page_of(researcher, group)
    turns = [" ".join(each.text_content().split()) for each in page.xpath("//ol[@class='turns']/li")]
    assert turns[1] == "tool calculator: 6*742"
    assert turns[3].startswith("Turn 1 Reward −0.10 · Advantage −1.41 <calculator><b>x</b></calculator>")
    assert len(page.find_class("failed")) == 1
    assert not page.xpath("//ol//b")


@pytest.mark.parametrize(
    ("colour", "last_two"),
    [
        ("credit", [("up-2", "Credit +0.500")] * 2),
        ("entropy", [("warm-1", "Entropy 0.250"), ("warm-4", "Entropy 2.000")]),
        ("surprise", [("warm-4", "Surprise 0.500")] * 2),
        ("mask", [("up-2", "Trained on"), ("warm-3", "Held back by the loss")]),
    ],
)
def test_tokens_are_coloured_from_the_trace(researcher, group, colour, last_two):
    first = page_of(researcher, group, colour=colour).find_class("rollout")[0].find_class("token")
    assert "".join(token.text for token in first) == f"{CALL}end42end"
    assert [(token.get("class").split()[1], token.get("title")) for token in first[-2:]] == last_two


def test_an_inherited_prefix_is_shown_as_masked(researcher):
    steps = Steps({"kind": "regex", "pattern": "!$"}, recipe="eqlen", samples_per_prompt=3)
    last = page_of(researcher, stored(steps, steps.take(["a", "bbbb", "c!", "dd"])), colour="mask").find_class(
        "rollout"
    )[-1]
    assert "".join(token.text for token in last.find_class("masked")) == "bb"


def test_a_step_whose_trace_is_gone_says_so(researcher, group):
    shutil.rmtree(group.run.folder.trace_path(1).parent)
    page = page_of(researcher, group, colour="credit").text_content()
    assert ("no longer has this step's tokens" in page, CALL in page) == (True, True)


def test_a_methods_metrics_get_charts(researcher, group):
    page = researcher.get(group.run.get_absolute_url()).text
    assert ("Failed call share" in page, "Calls that gave an error." in page) == (True, True)


def test_a_game_whose_return_the_reward_ignores_gets_a_warning():
    spec = RunSpec.model_validate({"model": "a/b", "recipe": "delayed-attribution"})
    (finding, *_) = check_launch(spec, records.make_dataset(), records.make_reward())
    assert (finding.level, "Add the term “Episode's return”" in finding.text) == ("warning", True)


def test_an_expert_labels_one_turn_in_its_context_and_sees_no_reward(researcher, client, group):
    expert, rollout = review.make_expert(), group.rollouts.last()
    queue = review.make_queue(group.run, [expert], {"correctness": True})
    for turn in (1, 2, 2):
        researcher.post(f"/rollouts/{rollout.pk}/send/?turn={turn}", {"queue": queue.pk})
    first, second = queue.items.all()
    assert [(item.turn, item.replies.get().text) for item in (first, second)] == [
        (1, rollout.turns[0]["content"]),
        (2, "41"),
    ]
    assert [message["role"] for message in second.prompt] == ["system", "user", "assistant", "tool"]
    assert all(message.keys() == {"role", "content"} for message in second.prompt)
    assert "Turn 2 of an episode" in researcher.get(second.get_absolute_url()).text

    client.force_login(expert)
    for correct in "01":
        shown = client.get(f"/review/queues/{queue.pk}/", follow=True)
        client.post(
            html.fromstring(shown.content).find_class("task")[0].action, form_values(shown) | {"correct": correct}
        )
    found = list(labelled(queue.items.all()))
    assert [len(each.labels) for each in found] == [1, 1]
    assert [each.judge_score for each in found] == [None, None]


def test_a_researcher_rates_a_turn_apart_from_its_episode(researcher, group):
    address = f"/rollouts/{group.rollouts.first().pk}/rate/"
    researcher.post(f"{address}?turn=1", {"correct": "1"})
    assert ["Change your label" in researcher.get(address + query).text for query in ("?turn=1", "?turn=2", "")] == [
        True,
        False,
        False,
    ]
    researcher.post(address, {"correct": "0"})
    assert [(item.turn, len(item.prompt)) for item in Item.objects.all()] == [(1, 2), (None, 4)]
    assert [researcher.get(f"{address}?turn={turn}").status_code for turn in ("3", "-1", "x")] == [404] * 3


def test_episodes_are_compared_whole_and_a_turn_is_not(researcher, group):
    queue, user = review.make_queue(group.run, questions={"unit": "pair"}), User.objects.get(username="researcher")
    item, _ = send_rollout(queue, group.rollouts.first(), user)
    assert item.replies.first().text == f"Assistant: {CALL}\n\nResult of a tool: 42\n\nAssistant: 42"
    with pytest.raises(Refusal, match="one turn has nothing to be compared with"):
        send_rollout(queue, group.rollouts.first(), user, turn=1)


def test_a_replay_of_a_reward_still_knows_each_episodes_return(group):
    assert [rollout.completion.episode_return for rollout in Rollout.objects.all()] == [0, -0.1]


def test_a_replay_of_a_reward_reads_the_turns_that_the_run_read():
    steps = Steps(EXACT, examples=[example("6 * 7?", "42")], samples_per_prompt=2, environment={"kind": "tools"})
    batch = steps.take([CALL, "41", "42"])
    expected = [[("assistant", CALL), ("tool", "42")], []]
    for rollouts in (rollouts_of(batch), stored(steps, batch).rollouts.all()):
        assert [[(turn.role, turn.content) for turn in one.completion.earlier] for one in rollouts] == expected


def test_the_audit_draws_no_stored_reply(researcher):
    steps = Steps(recipe="gft", samples_per_prompt=2, examples=[example("Q", "42", completion="42")])
    group = stored(steps, steps.take(["41"]))
    assert [rollout.text for rollout in step_rollouts(group.run, 1)[0]] == ["41"]
    assert "A stored reply" in page_of(researcher, group).text_content()


def test_an_evaluation_is_played_in_its_runs_environment(group):
    run = group.run
    evaluation = launch_evaluation(candidate_of(run, 0), run.dataset_version, run.reward_version, wake=False)
    assert evaluation.run.spec.environment == run.spec.environment
    with pytest.raises(Refusal, match="needs an episode"):
        launch_evaluation(candidate_of(run, 0), records.make_dataset(name="Other"), run.reward_version, wake=False)


@pytest.mark.parametrize(
    ("recipe", "change", "reason"),
    [
        ("eqlen", {"environment": "nim"}, "works on single replies"),
        ("gft", {}, "needs a “completion” column"),
        ("asig", {}, "needs a “candidates” column"),
    ],
)
def test_the_form_refuses_what_cannot_work_before_queueing(researcher, recipe, change, reason):
    records.make_dataset(), records.make_reward()
    values = form_values(researcher.get(f"/runs/new/?recipe={recipe}"))
    values |= {f"{values[slot][0]}-kind": kind for slot, kind in change.items()}
    assert reason in html.fromstring(researcher.post("/runs/new/", values).content).text_content()
    assert not Run.objects.exists()


def test_the_audits_judge_score_leaves_out_what_it_cannot_draw():
    steps = Steps(recipe="gft", samples_per_prompt=4, examples=[example("Q", "42", completion=["42", "42"])])
    run = stored(steps, steps.take(["41", "40"])).run
    measure = Measure("correctness:", Questions(correctness=True))
    assert [(tally.judge, tally.rollouts) for tally in read_tallies(run, measure, [1])] == [(0, 2)]
    assert [row[1] for row in audit_rows(run, measure)] == ["judge", 0, 0]
    assert recent_steps(review.make_queue(run), run, [], 10)[1] == 2


def test_repairs_read_labels_of_episodes_and_not_of_turns(group):
    queue, rollout, expert = review.make_queue(group.run), group.rollouts.first(), review.make_expert()
    items = [send_rollout(queue, rollout, expert, turn=turn)[0] for turn in (0, 1)]
    for item in items:
        review.label(item, expert, correct=True)
    assert [each.evidence.item for each in run_labels(group.run)] == [items[0].pk]


def test_ranked_episodes_do_not_become_training_pairs(group):
    queue, expert = review.make_queue(group.run, questions={"unit": "pair"}), review.make_expert()
    review.label(send_rollout(queue, group.rollouts.first(), expert)[0], expert, ranks=[1, 2])
    assert list(preference_rows(Scope(queue))) == []


def test_imported_labels_find_their_own_episodes_and_a_turn_finds_none():
    steps = Steps(EXACT, samples_per_prompt=2, environment={"kind": "tools", "python": False})
    group = stored(steps, steps.take([CALL, "42", "42"]))
    (called, direct), expert = group.rollouts.all(), review.make_expert()
    single = review.make_queue(group.run)
    pairs = review.make_queue(group.run, questions={"unit": "pair"}, name="Pairs")
    for queue, rollout, turn in [(single, called, 0), (single, direct, 0), (single, called, 2), (pairs, called, 0)]:
        send_rollout(queue, rollout, expert, turn=turn)
    exported = [ItemRecord.model_validate(each) for each in item_records(Scope(single, [pairs]))]
    found = matching_rollouts(group.run, exported)
    linked = [sorted(found[each.key].rollouts) if each.key in found else None for each in exported]
    assert linked == [[called.pk], [direct.pk], None, [called.pk, direct.pk]]


def test_stored_replies_cannot_come_from_a_hidden_column():
    dataset = records.make_dataset([{"prompt": f"Q{n}", "answer": "42", "worked": "So 42"} for n in range(5)])
    settings = {"recipe": "gft", "rollouts": {"column": "worked"}, "hidden_reference": "worked"}
    with pytest.raises(Refusal, match="reads “worked”, which this run hides"):
        list(check_hidden_reference(RunSpec.model_validate({"model": "m"} | settings), dataset))
