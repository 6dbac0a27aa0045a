"""Reads `docker/`, so that its commands can be run with no Docker engine."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import yaml

CHECKOUT = Path(__file__).parents[2]
DOCKER = CHECKOUT / "docker"


def stages():
    """Each build stage's instructions, as (name, arguments), after those of the stage that it is built on."""
    found = {}
    text = (DOCKER / "Dockerfile").read_text().replace("\\\n", " ")
    for name, arguments in re.findall(r"^([A-Z]+) (.+)", text, re.MULTILINE):
        if name == "FROM":
            parent, _, stage = arguments.split()
            found[stage] = list(found.get(parent, []))
        else:
            found[stage].append((name, arguments))
    return found


def arguments_of(instruction, stage):
    return [arguments for name, arguments in stages()[stage] if name == instruction]


def command_of(service):
    return json.loads(arguments_of("CMD", service["build"]["target"])[-1])


def compose_config(folder, **filled_in):
    """What Compose itself says of the file, with the example settings filled in."""
    program = shutil.which("docker-compose")
    assert program, "Install docker-compose. It needs no Docker engine here."
    copy = shutil.copytree(DOCKER, folder / "docker", ignore=shutil.ignore_patterns(".env", "certificates"))
    settings = dict(re.findall(r"^(\w+)=(.*)", (copy / "example.env").read_text(), re.MULTILINE)) | filled_in
    (copy / ".env").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return subprocess.run([program, "config"], cwd=copy, env={"HOME": str(folder)}, capture_output=True, text=True)


def services(folder, **filled_in):
    config = compose_config(folder, **filled_in)
    assert config.returncode == 0, config.stderr
    return yaml.safe_load(config.stdout)["services"]


def proxy_command(folder, environment, https_port, http_port, web_port):
    """Caddy with the shipped Caddyfile. Only its addresses are moved, to loopback."""
    program = shutil.which("caddy")
    assert program, "Install Caddy."
    adapt = [program, "adapt", "--config", DOCKER / "Caddyfile"]
    adapted = subprocess.run(adapt, env=environment, capture_output=True, text=True, check=True).stdout
    assert '"web:8000"' in adapted
    config = json.loads(adapted.replace('"web:8000"', f'"127.0.0.1:{web_port}"'))
    config["apps"]["http"] |= {"http_port": http_port, "https_port": https_port}
    for server in config["apps"]["http"]["servers"].values():
        server["listen"] = [f"127.0.0.1:{https_port}"]
    (folder / "caddy.json").write_text(json.dumps(config))
    return [program, "run", "--config", folder / "caddy.json"]
