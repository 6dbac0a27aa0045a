import re

import pytest
from playwright.sync_api import expect

from tests.support import records
from tests.support.browsing import follow, press
from tests.support.pipelines import ROWS, rows_of, stage
from tests.support.processes import GRADELOOP, free_port, on_test_database, wait_until_healthy
from tests.support.review import make_expert
from webapp.actions.accounts import issue_sign_in_link
from webapp.models import DeviceLease, Pipeline, Role, Run, Split
from workers.examples import ExampleFile

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]
ENGINES = 600_000  # Milliseconds, for several engines to start one after another.
STAGE_SETTINGS = {
    "draw": {"Prompts": "12"},
    "review": {"Pairs for experts each round": "3"},
    "generate": {"Questions to write": "4", "Max new tokens": "4"},
    "train": {"Epochs": "1"},
}


def launch_coact(page, model):
    follow(page, "Pipelines")
    follow(page, "Set up your first")
    follow(page, "CoAct")
    page.get_by_label("Model", exact=True).fill(str(model))
    page.get_by_label("ada", exact=True).check()
    page.get_by_label("Rounds", exact=True).fill("2")
    page.get_by_label("Score held-out examples").select_option("ends")
    page.get_by_role("region", name="Settings for all its runs").get_by_label("Max new tokens").fill("4")
    for name, settings in STAGE_SETTINGS.items():
        page.locator("summary").get_by_text(name, exact=True).click()
        for label, value in settings.items():
            page.get_by_role("group", name=name, exact=True).get_by_label(label, exact=True).fill(value)
    press(page, "Launch")


def wait_until_it_says(standing, pattern):
    """A failure ends the wait at once, with its reason."""
    expect(standing).to_contain_text(re.compile(f"{pattern}|Failed"), timeout=ENGINES)
    assert re.search(pattern, standing.inner_text())


def label_pair(page, done, right=None, correction=""):
    """`right` picks the correct one of the two replies. Returns the prompt, the right reply and the wrong ones."""
    expect(page.locator("#task:has(.question.current) #left")).to_contain_text(f"{done} done")
    prompt = re.search(r"Riddle \d+", page.locator(".conversation").inner_text())[0]
    replies = [text.strip() for text in page.locator("[data-reply] .prose").all_inner_texts()]
    chosen = right(replies) if right else correction
    for letter, reply in zip("AB", replies, strict=True):
        question = page.get_by_role("radiogroup", name=f"Is reply {letter} correct?")
        question.get_by_text("Yes" if reply == chosen else "No", exact=True).click()
    if correction:
        page.get_by_label("What would a correct reply be?").fill(correction)
    page.get_by_role("button", name="Save and go on").click()
    expect(page.locator("#left")).to_contain_text(f"{done + 1} done")
    return prompt, chosen, set(replies) - {chosen}


def assert_trained_on(pipeline, round_number, answers):
    rows = rows_of(stage(pipeline, "train", round_number).run.dataset_version)
    by_experts = {row.prompt[-1].content: row for row in rows if row.value("labelled_by") == "experts"}
    assert by_experts.keys() == {prompt for prompt, _, _ in answers}
    for prompt, chosen, wrong in answers:
        assert by_experts[prompt].value("chosen") == chosen
        assert by_experts[prompt].value("rejected") in wrong
    assert len(rows) > len(by_experts), "The model's own labels are there too."


def test_two_rounds_of_coact_wait_for_an_expert_across_a_restart(page, start, guessing_model):
    dataset, port = records.make_dataset(ROWS, "Riddles"), free_port()
    records.make_reward({"kind": "exact_match"}, name="Exact")
    researcher, expert = records.make_user("maria", Role.RESEARCHER), make_expert("ada")
    site = f"http://127.0.0.1:{port}"

    def up():
        server = start([GRADELOOP, "up", "--port", str(port)], on_test_database())
        wait_until_healthy(site)
        return server

    server = up()
    page.goto(f"{site}/sign-in/{issue_sign_in_link(researcher)}/")
    launch_coact(page, guessing_model)
    standing, states = page.locator("#standing"), page.locator("#diagram .node-state")
    wait_until_it_says(standing, "Waiting for experts: 0 of 3 labels")
    expect(standing).to_contain_text("Assigned to ada.")
    expect(states).to_have_text(["Done"] * 3 + ["Waiting for experts"] + ["To come"] * 4 + ["Last round only"])
    assert not DeviceLease.objects.exists()
    assert not server.find("workers.engine")
    pipeline, runs = Pipeline.objects.get(), Run.objects.count()

    # The researcher's page is never loaded again: it must find the new server by itself.
    queue_link = page.get_by_role("link", name="Open the queue")
    queue_link.focus()
    assert server.press_ctrl_c() == 0
    expect(page.locator("#disconnected")).to_be_visible()
    restarted = up()
    expect(page.locator("#disconnected")).to_be_hidden()

    workspace = page.context.browser.new_page()
    workspace.goto(f"{site}/sign-in/{issue_sign_in_link(expert)}/")
    workspace.get_by_role("link", name="Start").click()
    first = [label_pair(workspace, 0, correction="7"), label_pair(workspace, 1, max)]
    expect(standing).to_contain_text("2 of 3 labels")
    expect(queue_link).to_be_focused()
    assert Run.objects.count() == runs
    first.append(label_pair(workspace, 2, min))

    wait_until_it_says(standing, r"0 of 3 labels\s+Round 2 of 2")
    workspace.get_by_role("link", name="Start the next set").click()
    second = [label_pair(workspace, 0, max)]
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Go on with 1 label")
    wait_until_it_says(standing, "It finished 2 rounds, with 4 labels")

    assert_trained_on(pipeline, 1, first)
    assert_trained_on(pipeline, 2, second)
    assert stage(pipeline, "train", 2).run.spec.model == stage(pipeline, "train", 1).model_path
    assert "Traceback" not in server.output + restarted.output

    # The starting model's likeliest answer to everything is 1.
    held_out = [example.reference for example in ExampleFile(dataset.path(Split.HELD_OUT))]
    rows = page.locator("#round-table tbody tr")
    expect(rows.locator("td:nth-child(2)")).to_have_text(
        [f"{held_out.count('1') / len(held_out):.2f}", "–", re.compile(r"\d\.\d\d")]
    )
    expect(rows.locator("td:nth-child(3)")).to_have_text(["0", "3", "4"])
    expect(page.locator(".node", has_text="Train: DPO")).to_contain_text("model from train of round 1")
    expect(page.locator("#diagram .wire text")).to_have_text(["next round", "from round 1"])
    expect(page.locator("#live")).to_have_attribute("hx-trigger", "steered")

    follow(page, "Round 1")
    expect(states).to_have_text(["Done"] * 8 + ["Last round only"])
    expect(page.locator(".node", has_text="CoAct review")).to_contain_text("3 labels")
    follow(page, "review")
    expect(page.locator("#figures")).to_contain_text(re.compile(r"Corrected by experts\s*1"))
