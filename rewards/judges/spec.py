"""Which judge to ask, and how. It holds the name of a key's environment variable, never the key."""

import re
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

ENTAILMENT_MODEL = "facebook/bart-large-mnli"
_NOT_AN_ADDRESS = "Give an address that begins with http:// or https://, such as http://127.0.0.1:8001/v1."


class Judge(BaseModel):
    """With no settings it is the local entailment model.

    An endpoint with no `url` is still to be located: by its `name` among those that admins registered, or else by
    the command line.
    """

    # A key that was pasted into the wrong setting must not come back in the error.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    kind: Literal["endpoint", "entailment", "chat"] = Field("entailment", title="Kind")
    model: str = Field("", title="Model")
    name: str = Field("", title="Name", description="That of a registered endpoint.")
    temperature: float = Field(0, title="Temperature", ge=0, le=2)
    max_attempts: int = Field(3, title="Attempts", description="For one call, before it is unscored.", ge=1, le=10)
    max_tokens: int = Field(4096, title="Longest answer (tokens)", description="Its reasoning included.", ge=1)
    cache: bool = Field(True, title="Reuse answers", description="Turn off if the model behind the name can change.")

    url: str = Field("", title="Address", description="Up to and including /v1.")
    api_key_env: str = Field("", title="Key variable", description="The environment variable that holds the key.")
    concurrency: int = Field(8, title="Calls at once", ge=1, le=512)
    timeout_seconds: float = Field(120, title="Time limit (seconds)", gt=0, le=3600)
    input_price: float = Field(0, title="Price of a million input tokens", ge=0)
    output_price: float = Field(0, title="Price of a million output tokens", ge=0)
    budget: float | None = Field(None, title="Budget", description="The most that one run may spend.", gt=0)
    token_budget: int | None = Field(None, title="Token budget", description="The most that one run may use.", gt=0)

    @model_validator(mode="before")
    @classmethod
    def _kind_follows_from_the_rest(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        kind = values.get("kind") or ("endpoint" if values.get("url") or values.get("name") else "entailment")
        model = values.get("model") or (ENTAILMENT_MODEL if kind == "entailment" else "")
        return values | {"kind": kind, "model": model}

    @field_validator("model")
    @classmethod
    def _a_chat_model_is_named(cls, model: str, info: ValidationInfo) -> str:
        if info.data.get("kind") == "chat" and not model.strip():
            raise ValueError("Name the chat model, such as Qwen/Qwen3-4B-Instruct-2507, or its folder.")
        return model.strip()

    @field_validator("url")
    @classmethod
    def _is_a_web_address(cls, url: str) -> str:
        url = url.strip()
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            raise ValueError(_NOT_AN_ADDRESS) from None
        if url and not (usable and url.isprintable() and " " not in url):
            raise ValueError(_NOT_AN_ADDRESS)
        if "@" in parts.netloc or re.search(r"(?i)(^|&)[\w-]*(key|token)=", parts.query):
            raise ValueError("An address is stored and shown, so it cannot hold a password or key. Use a key variable.")
        return url

    @field_validator("api_key_env")
    @classmethod
    def _is_a_name_and_not_a_key(cls, name: str) -> str:
        name = name.strip()
        looks_random = re.search(r"(?=[^\W_]*[a-z])[^\W_]{24}", name)
        if name and (looks_random or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)):
            raise ValueError("Give the name of an environment variable, such as OPENAI_API_KEY, and not the key.")
        return name

    @field_validator("budget")
    @classmethod
    def _a_budget_can_be_reached(cls, budget: float | None, info: ValidationInfo) -> float | None:
        if budget and info.data.get("input_price") == info.data.get("output_price") == 0:
            raise ValueError("With no prices nothing is ever spent. Give the prices, or use a token budget.")
        return budget

    @property
    def is_local(self) -> bool:
        return self.kind != "endpoint"

    def unlocated(self) -> "Judge":
        """Without what belongs to the server."""
        return Judge.model_validate(self.model_dump(exclude=set(ENDPOINT_SETTINGS)))

    def __str__(self) -> str:
        where = f"local {self.kind} model" if self.is_local else self.name or self.url or "no endpoint chosen"
        return f"{self.model} ({where})"


# What belongs to the server rather than to the reward. A registered endpoint supplies these each time it is used.
ENDPOINT_SETTINGS = (
    *("url", "api_key_env", "concurrency", "timeout_seconds"),
    *("input_price", "output_price", "budget", "token_budget"),
)
