import shutil

import pytest
from django.utils import timezone

from jobs import playground
from rewards.criteria import Criterion
from tests.support import records
from tests.support.errands import run_errands
from tests.support.playground import InThisProcess
from tests.support.tiny_models import save_tiny_model
from webapp.actions import chats, saved_prompts
from webapp.actions.chat_replies import record_text
from webapp.actions.errands import claim_errand
from webapp.models import Chat, ChatReply, Dataset, Errand, Role
from webapp.queries.chat_changes import ChatWatch
from workers.examples import ExampleFile

pytestmark = pytest.mark.django_db(transaction=True)

SETTINGS = {
    "first": "typed",
    "first_name": "tiny",
    "temperature": 0,
    "max_new_tokens": 6,
    "seed": 0,
    "thinking": "auto",
}
BOTH = {"second": "typed", "second_name": "wide"}


@pytest.fixture(scope="module", autouse=True)
def wide_model(tiny_model):
    return save_tiny_model(tiny_model.with_name("wide"), hidden_size=96)


@pytest.fixture(autouse=True)
def process(monkeypatch):
    monkeypatch.setattr(playground, "PROCESS", InThisProcess())
    return playground.PROCESS


def press(client, action="send", **fields):
    chat = Chat.objects.first()
    return client.post(chat.get_absolute_url() if chat else "/playground/", SETTINGS | {"action": action} | fields)


def say(client, message, **fields):
    response = press(client, message=message, **fields)
    run_errands()
    return response


def shown(client):
    return client.get(Chat.objects.get().get_absolute_url()).text


def said(request):
    return [(message["role"], message["content"]) for message in request["prompt"]]


def save(client, turn=1, query="", **fields):
    address = f"/playground/chats/{Chat.objects.get().pk}/turns/{turn}/save/{query}"
    errand = client.post(address, {"split": "train"} | fields).context["errand"]
    run_errands()
    return client.get(f"/playground/saving/{errand.pk}/")


def test_each_side_keeps_its_own_history(researcher, process):
    for message in ("One\r\n", "Two"):
        say(researcher, message, system_prompt="Be brief.", **BOTH)
    first, second = (reply.text for reply in ChatReply.objects.filter(turn__number=1))
    assert first != second
    assert [said(request) for request in process.requests[2:]] == [
        [("system", "Be brief."), ("user", "One\n"), ("assistant", text), ("user", "Two")] for text in (first, second)
    ]


def test_replies_are_scored_and_scored_again(researcher):
    anything = {"kind": "length", "name": "short", "unit": "tokens", "minimum": 0, "maximum": 100}
    reward = records.make_reward(anything, {"kind": "exact_match"})
    say(researcher, "One", reward=reward.pk)
    result = ChatReply.objects.get().result
    assert (result.value, result.terms["short"].value) == (None, 1)
    assert "This example has no “reference”." in shown(researcher)

    press(researcher, turn=1, **{"turn-1-reference": "Not what it wrote"})
    run_errands()
    assert ChatReply.objects.get().result.value == 0.5

    page = press(researcher, "score", reward=records.make_reward(anything, name="Other").pk, message="A draft")
    assert ChatReply.objects.get().result is None
    assert "A draft</textarea>" in page.text
    run_errands()
    assert ChatReply.objects.get().result.value == 1


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"first_name": "run:404"}, "There is no run 404."),
        ({"first_name": ""}, "Choose a model, or type its name."),
        ({"temperature": "nan"}, "Enter a number."),
        ({"reward": "nothing"}, "Select a valid choice."),
    ],
)
def test_a_refused_message_is_still_in_its_box(researcher, fields, complaint):
    page = press(researcher, message="My <long> question", **fields).text
    assert complaint in page
    assert "My &lt;long&gt; question</textarea>" in page
    assert not Chat.objects.exists()


def test_a_model_that_cannot_load_can_be_changed_and_asked_again(researcher, tiny_model):
    tiny_model.with_name("hollow").mkdir(exist_ok=True)
    say(researcher, "One", second="typed", second_name="hollow")
    assert "it has no config.json" in shown(researcher)
    press(researcher, "again", **BOTH)
    run_errands()
    assert [(reply.label, reply.was_given) for reply in ChatReply.objects.all()] == [("tiny", True), ("wide", True)]


def test_a_checkpoint_that_is_pruned_while_the_message_waits_is_named(researcher):
    run = records.make_run()
    for step in (2, 4):
        run.folder.checkpoint_path(step).mkdir(parents=True)
    press(researcher, message="One", first=f"run:{run.pk}@2")
    shutil.rmtree(run.folder.checkpoint_path(2))
    run_errands()
    assert "has no checkpoint at step 2. It has 4." in shown(researcher)


def test_with_no_worker_the_page_says_so_and_takes_no_second_message(researcher):
    press(researcher, message="One")
    Errand.objects.update(created_at=timezone.now() - timezone.timedelta(minutes=1))
    page = press(researcher, message="Two").text
    assert "No worker has taken this yet" in page
    assert "still being written" in page
    assert "Two</textarea>" in page


def test_text_reaches_the_page_as_it_is_written_until_it_is_stopped(researcher):
    press(researcher, message="One")
    chat, errand = Chat.objects.get(), claim_errand(["answer_in_chat"])
    watch = ChatWatch(chat.pk, chat.sequence)
    watch.changes()
    assert record_text(errand, "**So** <script>\0")
    assert "<strong>So</strong> &lt;script&gt;␀" in watch.changes()
    assert watch.changes() == ""

    press(researcher, "stop")
    assert not record_text(errand, "Too late")
    for page in (watch.changes(), shown(researcher)):
        assert "Stopped" in page
        assert "<strong>So</strong>" in page


def test_a_page_gets_the_score_that_follows_a_reply(researcher):
    press(researcher, message="One", reward=records.make_reward({"kind": "exact_match"}).pk, reference="No")
    watch = ChatWatch(Chat.objects.get().pk, 0)
    assert 'id="stop"' in watch.changes()
    run_errands()
    changes = watch.changes()
    assert '<strong class="number">0.00</strong>' in changes
    assert 'id="again"' in changes


def test_editing_takes_the_last_message_back(researcher):
    say(researcher, "One")
    say(researcher, "Two", reference="2")
    assert "Send or clear what is there" in press(researcher, "edit", message="A draft").text
    form = press(researcher, "edit").context["form"]
    assert (form["message"].value(), form["reference"].value()) == ("Two", "2")
    assert press(researcher, "edit")["HX-Replace-Url"] == "/playground/"
    assert not Chat.objects.exists()


def test_a_chat_is_its_owners_alone(researcher):
    say(researcher, "A secret")
    address = Chat.objects.get().get_absolute_url()
    assert "A secret" in researcher.get("/playground/chats/").text
    researcher.force_login(records.make_user("other", Role.ADMIN))
    assert "A secret" not in researcher.get("/playground/chats/").text
    for ending in ("", "delete/", "turns/1/save/"):
        assert researcher.post(address + ending).status_code == 404


def test_a_chat_has_a_last_turn(researcher, monkeypatch):
    monkeypatch.setattr(chats, "MOST_TURNS", 1)
    say(researcher, "One")
    assert "Start a new one" in say(researcher, "Two").text


def test_an_example_brings_its_conversation_reference_and_criteria(researcher, process):
    talk = [("system", "Rules"), ("user", "Hi"), ("assistant", "Yes?"), ("user", "Sum?")]
    messages = [{"role": role, "content": content} for role, content in talk]
    row = {"prompt": messages, "answer": "4", "rubric": [{"text": "Is kind", "points": 2}], "topic": "sums"}
    version = records.make_dataset([row], held_out_percent=0)
    assert f'value="{version.pk}:train:1"' in researcher.get("/playground/examples/?search=KIND").text
    form = researcher.get(f"/playground/?example={version.pk}:train:1").context["form"]
    filled = {name: form[name].value() for name in ("message", "reference", "system_prompt", "source")}
    say(researcher, **filled, reward=records.make_reward().pk)
    asked, scored = process.requests
    example = scored["groups"][0]["example"]
    assert said(asked) == said(example) == talk
    assert (example["reference"], example["fields"]) == ("4", {"topic": "sums"})
    assert [Criterion.model_validate(criterion).text for criterion in example["rubric"]] == ["Is kind"]


def test_a_saved_prompt_joins_a_new_version_that_keeps_everything_else(researcher):
    before = records.make_dataset([row | {"level": at} for at, row in enumerate(records.ROWS)])
    say(researcher, "One", **BOTH)
    say(researcher, "Two", **BOTH)
    after = save(researcher, 2, "?side=1", dataset=before.dataset_id, reference="2").context["version"]
    assert (after.dataset, after.number) == (before.dataset, 2)
    assert after.path("held_out").read_bytes() == before.path("held_out").read_bytes()
    *kept, added = ExampleFile(after.path("train"))
    assert kept == list(ExampleFile(before.path("train")))
    reply = ChatReply.objects.get(turn__number=1, side=1)
    assert [message.content for message in added.prompt] == ["One", reply.text, "Two"]
    assert added.reference == added.value("answer") == "2"
    assert "Turn 2 of researcher&#x27;s playground chat" in researcher.get(f"{after.get_absolute_url()}train/9/").text
    assert "A prompt from the playground" in researcher.get(after.get_absolute_url()).text


def test_a_prompt_is_not_saved_twice_or_on_both_sides(researcher):
    say(researcher, "One")
    version = save(researcher, name="Found").context["version"]
    assert (version.dataset.name, version.train_count) == ("Found", 1)
    assert "already has this prompt" in save(researcher, dataset=version.dataset_id).text
    assert "cannot also be held out" in save(researcher, dataset=version.dataset_id, split="held_out").text
    assert Dataset.objects.get().versions.count() == 1


def test_a_version_saved_during_the_copying_is_not_lost(researcher, monkeypatch):
    dataset, store = records.make_dataset(held_out_percent=0).dataset, saved_prompts.store_examples

    def overtaken(*arguments):
        records.make_dataset([*records.ROWS, {"prompt": "Meanwhile", "answer": "1"}], held_out_percent=0, into=dataset)
        return store(*arguments)

    monkeypatch.setattr(saved_prompts, "store_examples", overtaken)
    say(researcher, "One")
    version = save(researcher, dataset=dataset.pk).context["version"]
    assert [example.prompt[0].content for example in ExampleFile(version.path("train"))[-2:]] == ["Meanwhile", "One"]
