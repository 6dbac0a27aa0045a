import json

import pytest

from rewards.credentials import environment_without_secrets
from rewards.redaction import redact
from rewards.types import Score
from webapp.error_reports import RedactedReporter
from workers.failure import RunFailure
from workers.launching import engine_environment

KEY = 'sk-12/34"56é78'


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    monkeypatch.setenv("MY_JUDGE_API_KEY", KEY)
    monkeypatch.setenv("BROKER_URL", "redis://:hunter%402-hunter@localhost/0")
    monkeypatch.setenv("GRADELOOP_METRICS_TOKEN", "metrics-1234")
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        (f"Bad key {KEY}.", "Bad key [secret]."),
        (json.dumps({"key": KEY}), '{"key": "[secret]"}'),
        ("/v1?key=sk-12%2F34%2256%C3%A978&a=1", "/v1?key=[secret]&a=1"),
        ("AUTH hunter@2-hunter failed", "AUTH [secret] failed"),
        ("postgresql://ada:unknown@db/x", "postgresql://ada:[secret]@db/x"),
        ("Bearer gl_" + "a1" * 24, "Bearer [secret]"),
        ("Step 1 of http://localhost:8000/a@b", "Step 1 of http://localhost:8000/a@b"),
    ],
)
def test_a_secret_is_blanked_however_it_is_quoted(said, kept):
    assert redact(said) == kept


def test_reasons_that_are_stored_hold_none():
    assert Score.unscored(f"It said {KEY}").explanation == "It said [secret]"
    assert str(RunFailure(f"It said {KEY}.", "Try again.")) == "It said [secret]. Try again."


def test_the_engine_has_judges_keys_and_not_the_servers_and_a_checker_has_neither():
    names = {"MY_JUDGE_API_KEY", "BROKER_URL", "GRADELOOP_METRICS_TOKEN", "HF_HUB_DISABLE_IMPLICIT_TOKEN"}
    assert names & set(engine_environment(None)) == {"MY_JUDGE_API_KEY", "HF_HUB_DISABLE_IMPLICIT_TOKEN"}
    assert names & set(environment_without_secrets()) == {"HF_HUB_DISABLE_IMPLICIT_TOKEN"}


def test_the_debug_page_holds_none_and_no_markup(rf):
    page = RedactedReporter(rf.get("/"), ValueError, ValueError(f"<b>{KEY}</b>"), None).get_traceback_html()
    assert "&lt;b&gt;[secret]&lt;/b&gt;" in page
    assert "hunter" not in page
