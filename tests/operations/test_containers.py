"""No image is built. The files are validated, and the commands that they hold are run directly."""

import re
import shutil
import ssl
import subprocess
import sys
import zipfile
from contextlib import suppress

import httpx
import pytest
from playwright.sync_api import expect

from tests.support import containers
from tests.support.chromium import browser_faults, page  # noqa: F401
from tests.support.containers import CHECKOUT, arguments_of
from tests.support.processes import GRADELOOP, free_port, on_test_database, refreshed, wait_for
from tests.support.records import make_run
from webapp.env import Environment
from webapp.models import Change, RunState

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("profile", ["gpu", "cpu"])
def test_compose_accepts_the_file_and_only_the_proxy_is_published(profile, tmp_path):
    services = containers.services(tmp_path, PGPASSWORD="a/b@c", COMPOSE_PROFILES=profile)
    assert [name for name, service in services.items() if service.get("ports")] == ["proxy"]
    known = {field.validation_alias or f"GRADELOOP_{name.upper()}" for name, field in Environment.model_fields.items()}
    for service in (services["web"], services[f"{profile}-worker"]):
        environment = service["environment"]
        assert environment["PGPASSWORD"] == services["postgres"]["environment"]["POSTGRES_PASSWORD"] == "a/b@c"
        assert {name for name in environment if name.startswith("GRADELOOP_")} <= known
        assert service["volumes"] == services["web"]["volumes"]
        assert arguments_of("USER", service["build"]["target"])[-1] == "1000:1000"


def test_compose_refuses_to_start_without_a_database_password(tmp_path):
    refused = containers.compose_config(tmp_path)
    assert refused.returncode != 0
    assert "Set it in docker/.env" in refused.stderr


def test_the_files_that_the_image_copies_make_a_whole_wheel(tmp_path):
    let_in = re.findall(r"^!(.+)", (CHECKOUT / ".dockerignore").read_text(), re.MULTILINE)
    for *sources, target in map(str.split, arguments_of("COPY", "wheel")):
        assert set(sources) <= set(let_in)
        for source in sources:
            copy = shutil.copytree if (CHECKOUT / source).is_dir() else shutil.copy
            copy(CHECKOUT / source, tmp_path / target)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--wheel"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        shipped = set(wheel.namelist())
    assets = [path for folder in ("templates", "static") for path in (CHECKOUT / folder).rglob("*") if path.is_file()]
    assert {f"webapp/{path.relative_to(CHECKOUT)}" for path in assets} <= shipped
    assert {"workers/recipes/grpo.toml", "jobs/cli/main.py", "rewards/spec.py"} <= shipped


class Deployment:
    """The compose file's services, as processes on the test's database and on free loopback ports."""

    def __init__(self, folder):
        self.ports = {name: free_port() for name in ("https_port", "http_port", "web_port")}
        self.site = f"https://localhost:{self.ports['https_port']}"
        filled_in = {"GRADELOOP_PUBLIC_URL": self.site, "PGPASSWORD": "unused", "COMPOSE_PROFILES": "cpu"}
        self.services = containers.services(folder, **filled_in)

    def environment(self, name):
        given = self.services[name]["environment"]
        return on_test_database(**{key: value for key, value in given.items() if key.startswith("GRADELOOP_")})

    def here(self, command):
        program = {"gradeloop": GRADELOOP, "python": sys.executable}[command[0]]
        port = str(self.ports["web_port"])
        return [program, *(word.replace("0.0.0.0", "127.0.0.1").replace("8000", port) for word in command[1:])]

    def launch(self, start, name):
        return start(self.here(containers.command_of(self.services[name])), self.environment(name))

    def execute(self, name, command):
        return subprocess.run(self.here(command), env=self.environment(name), capture_output=True, text=True)

    def is_healthy(self, name):
        return self.execute(name, self.services[name]["healthcheck"]["test"][1:]).returncode == 0


@pytest.mark.django_db(transaction=True)
def test_the_services_commands_serve_a_live_run_over_tls(start, page, tiny_model, tmp_path):  # noqa: F811
    deployment = Deployment(tmp_path)
    assert not deployment.is_healthy("web")
    assert not deployment.is_healthy("cpu-worker")
    deployment.launch(start, "web")
    worker = deployment.launch(start, "cpu-worker")
    wait_for(lambda: deployment.is_healthy("web") and deployment.is_healthy("cpu-worker"))

    proxy_settings = deployment.services["proxy"]["environment"] | {"HOME": str(tmp_path)}
    start(containers.proxy_command(tmp_path, proxy_settings, **deployment.ports), proxy_settings)

    def trusting_the_proxy():
        with suppress(OSError, httpx.TransportError):
            root = tmp_path / ".local/share/caddy/pki/authorities/local/root.crt"
            trust = ssl.create_default_context(cafile=root)
            return httpx.get(f"{deployment.site}/readyz", verify=trust, trust_env=False).is_success and trust

    trust = wait_for(trusting_the_proxy)
    plain = httpx.get(f"http://localhost:{deployment.ports['http_port']}/runs/", trust_env=False)
    assert plain.headers["Location"].startswith("https://localhost")

    link = deployment.execute("web", ["gradeloop", "sign-in-link"]).stdout.strip()
    assert link.startswith(deployment.site)
    forged = {"X-Forwarded-For": "203.0.113.9"}
    tab = page.context.browser.new_page(ignore_https_errors=True, extra_http_headers=forged)
    tab.goto(link)
    assert all(cookie["secure"] for cookie in tab.context.cookies() if cookie["name"].startswith("gradeloop"))
    assert set(Change.objects.exclude(address="").values_list("address", flat=True)) == {"127.0.0.1"}
    assert httpx.get(f"{deployment.site}/runs/", verify=trust, trust_env=False).is_redirect

    run = make_run(tiny_model, steps=100_000, checkpoint_every=100_000, keep_best=False)
    with tab.expect_websocket(lambda socket: socket.url.startswith("wss://")):
        tab.goto(f"{deployment.site}/runs/{run.pk}/")
    expect(tab.locator('.chart[data-metric="reward"]')).to_have_attribute("data-points", re.compile(r"\d\d"))

    worker.process.terminate()  # As `docker compose stop` does.
    assert worker.process.wait(120) == 0
    assert (refreshed(run).state, run.checkpoints.get().step) == (RunState.QUEUED, run.step)
    assert not deployment.is_healthy("cpu-worker")
