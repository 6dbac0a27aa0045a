"""This machine and its settings."""

import shutil
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import psutil
from django.conf import settings

from jobs.devices import local_devices
from jobs.doctor.findings import Finding
from rewards.programs.languages import LANGUAGES
from rewards.programs.toolchains import require_toolchain
from rewards.refusals import Refusal
from rewards.sandbox.self_test import OPT_IN, isolation_in_use
from webapp.monitoring.readiness import try_writing

_LITTLE_SPACE = 5 * 10**9
_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "ceph", "lustre", "gpfs", "beegfs", "fuse.sshfs", "fuse.glusterfs")
_TRAINING_STACK = ("torch", "transformers", "trl", "peft")


def check_settings() -> Iterator[Finding]:
    env = settings.ENV
    if env.debug:
        yield Finding("warning", "GRADELOOP_DEBUG shows tracebacks to any visitor. Unset it.")
    if env.public_url.startswith("http://"):
        yield Finding("warning", "GRADELOOP_PUBLIC_URL is plain HTTP, so passwords travel unencrypted. Use TLS.")
    for root in env.model_roots:
        if not root.is_dir():
            yield Finding("warning", f"GRADELOOP_MODEL_ROOTS names {root}, which is not a folder here.")
    yield Finding("ok", f"The public address is {env.public_url}." if env.public_url else "No public address is set.")


def check_home() -> Iterator[Finding]:
    home = settings.ENV.home
    try:
        try_writing(home)
    except OSError as error:
        yield Finding("fault", f"{home} cannot be written: {error.strerror}.")
        return
    free = shutil.disk_usage(home).free
    space = f"{home} has {free / 10**9:,.1f} GB free."
    yield Finding("warning", f"{space} Checkpoints may fill it.") if free < _LITTLE_SPACE else Finding("ok", space)
    if home.stat().st_mode & 0o007:
        yield Finding("warning", f"Any account on this machine may enter {home}. Run `chmod o-rwx` on it.")
    if not settings.ENV.database_url and (kind := _file_system(home)).startswith(_NETWORK_FILE_SYSTEMS):
        yield Finding("warning", f"The embedded database is on {kind}, where SQLite may corrupt it. Use PostgreSQL.")


def _file_system(folder: Path) -> str:
    above = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    return max(above, key=lambda mount: len(mount.mountpoint)).fstype if above else ""


def check_training() -> Iterator[Finding]:
    versions = {name: _version(name) for name in _TRAINING_STACK}
    if missing := [name for name, version in versions.items() if not version]:
        yield Finding("warning", f"This host cannot train without {', '.join(missing)}. Install the `train` extra.")
        return
    devices = local_devices()
    stack = ", ".join(f"{name} {version}" for name, version in versions.items())
    yield Finding("ok", f"{stack}, on {'; '.join(device.label for device in devices)}.")
    if any(device.gpu for device in devices):
        if versions["torch"].endswith("+cpu"):
            yield Finding("fault", "There is a GPU, but this build of torch cannot use one. Install its CUDA build.")
        if not _version("vllm"):
            yield Finding("warning", "There is a GPU, but no vLLM to sample with. Install the `gpu` extra.")


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def check_sandbox() -> Iterator[Finding]:
    try:
        isolation = isolation_in_use()
    except Refusal as refusal:
        yield Finding("warning", f"A reward that runs code would be refused: “{refusal.message}”")
        return
    if isolation.is_sandbox:
        yield Finding("ok", f"Code runs under {isolation.description}.")
    else:
        yield Finding("warning", f"No sandbox works, and {OPT_IN} lets code run with this account's full access.")


def check_languages() -> Iterator[Finding]:
    try:
        isolation_in_use()
    except Refusal:
        yield Finding("skipped", "It needs a sandbox.")
        return
    working = []
    for language in LANGUAGES.values():
        try:
            require_toolchain(language)
            working.append(language.title)
        except Refusal as refusal:
            yield Finding("warning", refusal.message)
    yield Finding("ok", f"Code tests can run {', '.join(working)}.")
