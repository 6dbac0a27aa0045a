import pytest
from playwright.sync_api import expect

from tests.support import records
from tests.support.browsing import follow, press
from tests.support.processes import GRADELOOP, free_port, on_test_database, refreshed, wait_for, wait_until_healthy
from tests.support.review import CRITERIA, make_expert, make_queue
from tests.support.workspace import add_items
from webapp.actions.accounts import issue_sign_in_link
from webapp.actions.queues import create_queue
from webapp.actions.runs import launch_run
from webapp.models import Assignment, Label, Role, RunState, Stream
from webapp.review.answers import Answers, Objection, Span
from webapp.review.questions import Questions
from workers.spec import RunSpec

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]
PASSWORD = "a long enough password"
PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}


@pytest.fixture
def site(start):
    port = free_port()
    start([GRADELOOP, "web", "--port", str(port)], on_test_database())
    wait_until_healthy(f"http://127.0.0.1:{port}")
    return f"http://127.0.0.1:{port}"


@pytest.fixture
def another_page(page):
    """Opens a browser with cookies of its own."""
    errors = []

    def another_page(**device):
        opened = page.context.browser.new_page(**device)
        opened.on("pageerror", lambda error: errors.append(error))
        return opened

    yield another_page
    assert not errors


def keys(page, names):
    for name in names.split():
        page.keyboard.press(name)


def ready(page, words=""):
    """The assignment on show, once the page has these words and its keys act."""
    expect(page.locator("#task:has(.question.current)")).to_contain_text(words)
    return Assignment.objects.get(pk=page.locator("form.task").get_attribute("data-draft"))


def sign_in_by_keyboard(page, site, name):
    page.goto(site)
    expect(page.get_by_label("Username")).to_be_focused()
    page.keyboard.type(name)
    keys(page, "Tab")
    page.keyboard.type(PASSWORD)
    with page.expect_navigation(url="**/review/"):
        keys(page, "Enter")


def test_two_experts_label_a_live_run_by_keyboard_alone(page, another_page, site, start, tiny_model):
    rules = [{"kind": "regex", "pattern": pattern} for pattern in ("[a-m]", "[n-z]")]
    criteria = [criterion | {"rule": rule} for criterion, rule in zip(CRITERIA, rules, strict=True)]
    sizes = {"steps": 100_000, "prompts_per_step": 1, "samples_per_prompt": 2, "max_new_tokens": 8}
    spec = RunSpec(model=str(tiny_model), checkpoint_every=100_000, eval_every=0, **sizes)
    reward = records.make_reward({"kind": "rubric", "criteria": criteria})
    run = launch_run(spec, records.make_dataset(), reward, wake=False)
    experts = [records.make_user(name, Role.EXPERT, PASSWORD) for name in ("ada", "ben")]
    questions = Questions(criteria=True, correctness=True, rating_top=5, tags=("unsafe", "wordy"))
    # An item a step, for both of them.
    settings = {"overlap": 2, "budget": 200_000, "audit_share": 1, "selectors": [], "guidelines": "Be **fair**."}
    create_queue(run, "Sums", questions, experts, None, **settings)

    ada, ben = page, another_page()
    for tab, expert in zip((ada, ben), experts, strict=True):
        sign_in_by_keyboard(tab, site, expert.username)
        with tab.expect_navigation():
            keys(tab, "1")
        expect(tab.get_by_text("Nothing to review just now")).to_be_visible()
    start([GRADELOOP, "worker"], on_test_database())

    first = ready(ada, "0 done").item
    assert ready(ben, "0 done").item == first
    began_at = refreshed(run).step
    keys(ada, "g")
    expect(ada.get_by_role("dialog")).to_contain_text("Be fair.")
    keys(ada, "g y n n e")
    ada.keyboard.type("Say 2, yes?")  # Most of these are keys too.
    keys(ada, "Escape 2 2 Enter Enter")
    second = ready(ada, "1 done").item

    keys(ben, "u w")
    ben.keyboard.type("Too vague")
    keys(ben, "Escape j y Enter")
    expect(ben.get_by_role("alert")).to_have_text("Choose an answer.")
    expect(ben.get_by_text("Draft saved")).to_be_visible()
    ben.reload()
    ready(ben, "3 of 4 answered")
    keys(ben, "5 Enter")
    assert ready(ben, "1 done").item == second

    keys(ada, "z")
    assert ready(ada, "Saving replaces that answer").item == first
    keys(ada, "j j j 4 Enter")
    assert ready(ada, "Answer saved").item == second
    keys(ada, "x")
    third = ready(ada, "2 done").item
    keys(ben, "s")
    assert ready(ben, "Skipped").item == third
    keys(ben, "o")
    ready(ben, "2 done")

    labels = Label.objects.current()
    edited = Answers(verdicts=(1, 0), correct=False, correction="Say 2, yes?", rating=4, tags=("wordy",))
    objections = (Objection(criterion=1, note="Too vague"),)
    assert {(each.rater, each.item): each.answers for each in labels} == {
        ("ada", first): edited,
        ("ben", first): Answers(verdicts=(None, None), objections=objections, correct=True, rating=5),
        ("ada", second): Answers(declined="cant_tell"),
        ("ben", third): Answers(declined="outside_field"),
    }
    assert Label.objects.count() == 5
    assert {(each.blind, each.stream) for each in labels} == {(True, Stream.AUDIT)}
    wait_for(lambda: refreshed(run).step > began_at)
    assert run.state == RunState.RUNNING


def test_comparing_and_highlighting_by_keyboard_and_then_on_a_phone_that_goes_offline(page, another_page, site):
    expert = make_expert()
    sound = "💊 Take **two** a day. That is \\(2 \\times 5\\,\\text{mg}\\)."
    pairs, ranked = (make_queue(None, [expert], {"unit": unit}, name=unit) for unit in ("pair", "group"))
    add_items(pairs, 1, replies=["", sound])
    add_items(ranked, 1, replies=["Worst", "Finest\n\n" + "And more.\n\n" * 30, "Middle " + "x" * 200])

    page.goto(f"{site}/sign-in/{issue_sign_in_link(expert)}/")
    page.goto(f"{site}/review/queues/{pairs.pk}/")
    side = "ab"[ready(page).order.index(1)]
    expect(page.locator(".prose strong")).to_have_text("two")
    expect(page.locator(".katex-html")).to_be_visible()
    keys(page, "r")
    expect(page.get_by_text(sound, exact=True)).to_be_visible()
    keys(page, f"r {side} h ArrowRight ArrowRight Shift+ArrowRight Enter")
    page.keyboard.type("Too many")
    keys(page, "Control+Enter")
    expect(page.get_by_text("That is everything")).to_be_visible()
    span = Span(reply=1, start=2, end=14, text="Take **two**", note="Too many")
    assert Label.objects.get().answers == Answers(ranks=(2, 1), spans=(span,))

    marked = make_queue(None, [expert], {"unit": "pair", "each_correct": True}, name="marked")
    add_items(marked, 1, replies=["5", "6"])
    page.goto(f"{site}/review/queues/{marked.pk}/")
    ready(page)
    keys(page, "y y Enter")
    expect(page.get_by_role("group", name="Which reply is better?")).to_contain_text("Choose an answer.")
    keys(page, "k k n n e 4 Control+Enter")
    expect(page.get_by_text("That is everything")).to_be_visible()
    assert Label.objects.get(item__queue=marked).answers == Answers(correct_replies=(False, False), correction="4")

    phone = another_page(**PHONE)
    phone.goto(f"{site}/sign-in/{issue_sign_in_link(expert)}/")
    phone.get_by_role("link", name="Start").tap()
    ready(phone)
    assert phone.evaluate("document.documentElement.scrollWidth") == 360
    phone.context.set_offline(True)
    for place, words in enumerate(("Finest", "Middle", "Worst"), start=1):
        phone.locator(".reply", has_text=words).get_by_label(str(place), exact=True).tap()
    phone.get_by_role("button", name="Save and go on").tap()
    expect(phone.get_by_text("That was not saved")).to_be_in_viewport()
    phone.context.set_offline(False)
    phone.reload()
    ready(phone, "3 of 3 answered")
    phone.get_by_role("button", name="Save and go on").tap()
    expect(phone.get_by_text("That is everything")).to_be_visible()
    assert Label.objects.get(item__queue=ranked).answers.ranks == (3, 1, 2)


def test_a_rating_on_the_dashboard_outlasts_the_steps_that_arrive_meanwhile(page, site):
    def step(number):
        return records.step_done(number, records.group_record(records.rollout_record(f"Answer {number}")))

    run = records.make_run(steps=10)
    attempt, queue = records.claimed(run), make_queue(run, budget=0)
    records.report(attempt, step(1))
    page.goto(f"{site}/sign-in/{issue_sign_in_link(records.make_user('rae', Role.RESEARCHER))}/")
    page.goto(site + run.get_absolute_url())

    follow(page, "Rate")
    dialog = page.get_by_role("dialog")
    dialog.get_by_text("No", exact=True).click()
    keys(page, "ArrowDown c")  # The arrow scrolls, and leaves the answer alone.
    page.keyboard.type("Half a")
    records.report(attempt, step(2))
    expect(page.locator("#latest-groups")).to_contain_text("Answer 2")
    page.keyboard.type(" thought")
    keys(page, "Control+Enter")
    expect(page.get_by_text("Your label is saved, marked as not blind.")).to_be_visible()
    saved = Label.objects.get()
    assert (saved.item.replies.get().text, saved.blind) == ("Answer 1", False)
    assert saved.answers == Answers(correct=False, note="Half a thought")

    follow(page, "Send to a queue")
    press(dialog, "Send")
    expect(page.get_by_text("Sent to “Sums review”")).to_be_visible()
    assert queue.items.get().replies.get().text == "Answer 2"
