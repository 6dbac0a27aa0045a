import tarfile

import pytest
from playwright.sync_api import expect
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.support import records
from tests.support.browsing import SIGN_IN_LINK, follow, press
from tests.support.processes import GRADELOOP, on_test_database
from webapp.actions.runs import launch_run
from workers.spec import RunSpec

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]

PROMPT = "Pick a number."


def greedy_reply(folder):
    model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    chat = [{"role": "user", "content": PROMPT}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    written = model.generate(**prompt, max_new_tokens=4)[0, prompt["input_ids"].shape[1] :]
    return tokenizer.decode(written, skip_special_tokens=True)


def test_from_a_finished_run_to_comparison_playground_and_download(page, start, guessing_model, tmp_path):
    """The model says 1 until it has learnt that every answer is 3."""
    dataset = records.make_dataset([{"prompt": f"Guess {n}", "answer": "3"} for n in range(20)], "Threes", 50)
    settings = {"steps": 10, "max_new_tokens": 4, "learning_rate": 0.002}
    spec = RunSpec.model_validate({"model": str(guessing_model), **settings})
    launch_run(spec, dataset, records.make_reward({"kind": "exact_match"}), "Threes", wake=False)
    server = start([GRADELOOP, "up", "--port", "0"], on_test_database())
    page.goto(server.printed(SIGN_IN_LINK))
    follow(page, "Runs")
    follow(page, "Threes")
    expect(page.locator("#run-state")).to_have_text("Succeeded")

    follow(page, "See if it beats its base model")
    expect(page.locator("#verdict")).to_contain_text("Better.")
    expect(page.locator("#difference")).to_contain_text("+1.00")
    expect(page.locator("#examples .group")).to_have_count(10)

    follow(page, "Chat with both")
    page.get_by_label("Message", exact=True).fill(PROMPT)
    page.keyboard.press("Enter")
    expect(page.locator("#reply-1-0 .prose")).to_have_text("1")
    expect(page.locator("#reply-1-1 .prose")).to_have_text("3")

    follow(page, "Runs")
    page.get_by_role("checkbox", name="Threes").check()
    press(page, "Compare")
    follow(page, "Export step 10")
    page.locator("#new-export select[name=form]").select_option("merged")
    press(page, "Export")
    expect(page.get_by_label("Serve it with vLLM")).to_contain_text("vllm serve")
    with page.expect_download() as download:
        follow(page, "Download")
    with tarfile.open(download.value.path()) as archive:
        archive.extractall(tmp_path / "unpacked", filter="data")
    (folder,) = (tmp_path / "unpacked").iterdir()
    assert (greedy_reply(guessing_model), greedy_reply(folder)) == ("1", "3")
    assert "from 0.000 to 1.000" in (folder / "README.md").read_text()

    page.goto((folder / "evidence.html").as_uri())
    expect(page.get_by_text("It scores higher than the model that it started from.")).to_be_visible()
    expect(page.get_by_role("img", name="Held-out score. From 0 at step 0 to 1 at step 10.")).to_be_visible()
