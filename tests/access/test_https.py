import os
import subprocess
import sys

import httpx
import pytest

from tests.support.processes import serving

PUBLIC = {"GRADELOOP_PUBLIC_URL": "https://gradeloop.example.org"}


def test_djangos_deployment_check_is_clean(tmp_path):
    command = [
        sys.executable,
        "-m",
        "django",
        "check",
        "--deploy",
        "--fail-level=WARNING",
        "--settings=webapp.settings",
    ]
    env = os.environ | PUBLIC | {"GRADELOOP_HOME": str(tmp_path), "DJANGO_ALLOW_ASYNC_UNSAFE": ""}
    checked = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert checked.stdout == "System check identified no issues (0 silenced).\n", checked.stderr


@pytest.mark.django_db(transaction=True)
def test_behind_a_proxy_plain_http_is_sent_to_https_and_nothing_else_is(start):
    _, site = serving(start, **PUBLIC)

    def get(path, scheme):
        headers = {"Host": "gradeloop.example.org"} | ({"X-Forwarded-Proto": scheme} if scheme else {})
        return httpx.get(site + path, headers=headers, trust_env=False)

    assert get("/sign-in/", "http").headers["Location"] == "https://gradeloop.example.org/sign-in/"
    assert get("/healthz", "http").status_code == 200
    for scheme in ("https", None):
        page = get("/sign-in/", scheme)
        assert "Secure" in page.headers["Set-Cookie"]
        assert page.headers["Strict-Transport-Security"].startswith("max-age=604800")
    local = httpx.get(f"{site}/sign-in/", trust_env=False)
    assert (local.status_code, local.headers.get("Strict-Transport-Security")) == (200, None)


@pytest.mark.parametrize("path", ["/runs/", "/absent/", "/people/", "/api/v1/runs"])
def test_every_answer_forbids_inline_and_outside_code(researcher, path):
    policy = dict(part.split(" ", 1) for part in researcher.get(path)["Content-Security-Policy"].split("; "))
    assert set(policy.values()) == {"'self'", "'none'"}
    assert {policy[name] for name in ("default-src", "base-uri", "frame-ancestors")} == {"'none'"}
