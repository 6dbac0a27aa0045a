"""Everything that an operator can configure. All of it comes from environment variables."""

import contextlib
import ipaddress
import os
import secrets
import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GRADELOOP_", env_ignore_empty=True, hide_input_in_errors=True)

    home: Path = Path("~/.gradeloop")
    database_url: str = Field("", validation_alias="DATABASE_URL", pattern=r"^$|^(postgres|postgresql|sqlite)://")
    broker_url: str = Field("", validation_alias="BROKER_URL", pattern=r"^$|^rediss?://")
    artefact_url: str = Field("", pattern=r"^$|^[a-z][a-z0-9]*://[^@?#]*[^@?#/]/?$")  # With no room for a password.
    secret_key: str = ""
    public_url: str = Field("", pattern=r"^$|^https?://[^/]+/?$")
    allowed_hosts: Annotated[list[str], NoDecode] = []
    model_roots: Annotated[list[Path], NoDecode] = []
    lease_seconds: float = Field(30, ge=2)
    stop_grace_seconds: float = Field(120, ge=0)
    max_interruptions: int = Field(3, ge=1)
    max_upload_mb: int = Field(1024, ge=1)
    requests_per_minute: int = Field(6000, ge=0)
    anonymous_requests_per_minute: int = Field(600, ge=0)
    keep_rollouts_days: int | None = Field(None, ge=1, le=36_500)
    keep_exports_days: int | None = Field(None, ge=1, le=36_500)
    keep_verdicts_days: int | None = Field(None, ge=1, le=36_500)
    keep_chats_days: int | None = Field(None, ge=1, le=36_500)
    keep_audit_log_days: int | None = Field(None, ge=1, le=36_500)
    allow_remote_code: bool = False
    allow_unsandboxed_code: bool = False
    worker_address: str = Field("", pattern=r"^$|^[A-Za-z0-9][A-Za-z0-9.-]{0,252}$")
    cpu_devices: int = Field(1, ge=1, le=1024)
    visible_cpu_devices: Annotated[list[int], NoDecode] = []
    gpu_free_share: float | None = Field(None, ge=0, lt=1)
    inference_gpu: str = ""
    inference_idle_seconds: float = Field(300, gt=0)
    webhook_url: str = Field("", pattern=r"^$|^https?://\S+$", repr=False)
    oidc_issuer: str = Field("", pattern=r"^$|^https?://\S+$")
    oidc_client_id: str = ""
    oidc_client_secret: str = Field("", repr=False)
    oidc_default_role: Literal["", "expert", "researcher"] = ""
    trusted_proxies: Annotated[list[str], NoDecode] = ["127.0.0.1", "::1"]
    hsts_seconds: int = Field(7 * 24 * 3600, ge=0)
    log_format: Literal["plain", "json"] = "plain"
    metrics_token: str = Field("", repr=False)
    debug: bool = False

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("allowed_hosts", "trusted_proxies", "visible_cpu_devices", mode="before")
    @classmethod
    def _split_list(cls, entries: Any) -> Any:
        return entries.replace(",", " ").split() if isinstance(entries, str) else entries

    @field_validator("trusted_proxies")
    @classmethod
    def _networks(cls, proxies: list[str]) -> list[str]:
        # uvicorn would take a misspelt one for a name, and quietly trust nothing.
        return proxies if proxies == ["*"] else [str(ipaddress.ip_network(each, strict=False)) for each in proxies]

    @field_validator("oidc_client_id")
    @classmethod
    def _given_with_the_issuer(cls, client_id: str, info: ValidationInfo) -> str:
        if info.data.get("oidc_issuer") and not client_id:
            raise ValueError("It is needed with GRADELOOP_OIDC_ISSUER")
        return client_id

    @field_validator("visible_cpu_devices")
    @classmethod
    def _among_the_cpu_devices(cls, numbers: list[int], info: ValidationInfo) -> list[int]:
        count = info.data.get("cpu_devices", 1)
        if not all(0 <= number < count for number in numbers):
            raise ValueError(f"GRADELOOP_CPU_DEVICES is {count}, so the devices are numbered from 0 to {count - 1}")
        return sorted(set(numbers))

    @field_validator("model_roots", mode="before")
    @classmethod
    def _split_roots(cls, roots: Any) -> Any:
        if isinstance(roots, str):
            return [Path(root).expanduser().resolve() for root in roots.split(os.pathsep) if root]
        return roots

    @property
    def site(self) -> str:
        """The public address, ready for a path to be added. Empty if there is none."""
        return self.public_url.rstrip("/")

    def folder(self, name: str) -> Path:
        """A folder of the home, which only its owner may enter. Both are made on first use."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self.home / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def signing_key(self) -> str:
        """The configured key, or one that is generated at first start and kept in the home."""
        if self.secret_key:
            return self.secret_key
        path = self.folder(".") / "secret_key"
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=self.home) as draft:
                draft.write(secrets.token_urlsafe(50))
                draft.flush()
                # A link appears whole or not at all, so processes that start together agree on one key.
                with contextlib.suppress(FileExistsError):
                    path.hardlink_to(draft.name)
        return path.read_text().strip()
