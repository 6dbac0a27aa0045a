"""The playground in Chromium, on the embedded stack with a real worker and inference process."""

import pytest
from django.conf import settings
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support import records
from tests.support.browsing import SIGN_IN_LINK, follow, press
from tests.support.processes import GRADELOOP, on_test_database, refreshed
from tests.support.tiny_models import save_tiny_model
from webapp.models import Chat, ChatReply, Role

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


@pytest.fixture
def endless_model(tiny_model):
    """Its stop tokens are less likely than the letter “a”, whatever it is asked."""
    from safetensors.torch import load_file, save_file

    folder = save_tiny_model(tiny_model.with_name("endless"), max_position_embeddings=40_000)
    weights = load_file(folder / "model.safetensors")
    head = weights["lm_head.weight"]
    head[:68], head[70:], head[69] = 0, 0, -head[68]  # So one of “a” and “b” is always above the rest.
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


def test_a_chat_is_streamed_stopped_scored_and_saved(page, start, client, endless_model):
    dataset, reward = records.make_dataset(), records.make_reward({"kind": "exact_match"})
    server = start([GRADELOOP, "up", "--port", "0"], on_test_database())
    page.goto(server.printed(SIGN_IN_LINK))
    page.goto(f"{server.site}/playground/?first=tiny&second=endless&reward={reward.pk}")
    page.get_by_label("Max new tokens").fill("30000")
    page.locator("#found-examples button").first.click()
    message = page.get_by_label("Message", exact=True)
    expect(message).to_have_value(dataset_prompt := "What is 0 + 1?")
    message.press("Enter")

    tiny, endless = page.locator("#reply-1-0"), page.locator("#reply-1-1")
    expect(tiny).to_contain_text("does not fit the model's context of 256")
    expect(endless.locator(".prose")).not_to_be_empty()
    expect(endless.locator(".prose")).not_to_have_text(endless.locator(".prose").inner_text())
    message.fill("And then?")
    press(page, "Stop")
    expect(endless).to_contain_text("Stopped")
    expect(endless.locator("strong.number")).to_have_text("0.00")
    before = page.locator("#turns").inner_text()
    page.reload()
    assert page.locator("#turns").inner_text() == before
    expect(message).to_have_value("And then?")

    page.get_by_label("Max new tokens").fill("5")
    press(page, "Ask again")
    expect(page.locator("strong.number")).to_have_count(2)
    message.press("Enter")
    expect(page.locator("#turn-2").get_by_text("This example has no “reference”.")).to_have_count(2)
    assert ChatReply.objects.get(turn__number=2, side=1).token_count == 5

    follow(page.locator("#turn-2"), "Save to a dataset")
    page.get_by_label("Dataset", exact=True).select_option("Sums")
    press(page, "Save prompt")
    follow(page, "example 9")
    expect(page.get_by_text(dataset_prompt)).to_be_visible()
    assert refreshed(dataset.dataset).versions.count() == 2

    chat = Chat.objects.get()

    def listen(user, origin=server.site):
        client.force_login(user)
        cookie = {"Cookie": f"{settings.SESSION_COOKIE_NAME}={client.session.session_key}"}
        address = f"{server.site.replace('http', 'ws')}/ws/chats/{chat.pk}/"
        return connect(address, origin=origin, additional_headers=cookie, proxy=None)

    with listen(chat.created_by) as socket:
        socket.send("0")
        assert "And then?" in socket.recv(30)
    for arguments in ([records.make_user("other", Role.ADMIN)], [chat.created_by, "https://elsewhere.example"]):
        with pytest.raises(InvalidStatus, match="403"):
            listen(*arguments)
