"""What a model folder is made of. A stage's output is often an adapter, which may stand on an earlier stage's."""

import json
from dataclasses import dataclass
from pathlib import Path

from workers.failure import RunFailure
from workers.folder import checkpoint_state_in
from workers.homes import beside

ADAPTER_CONFIG = "adapter_config.json"
_TOKENIZER_CONFIG = "tokenizer_config.json"


@dataclass(frozen=True)
class Lineage:
    base: str  # A hub name, or a folder with whole weights.
    adapters: tuple[Path, ...] = ()  # To merge into it, first to last.
    revision: str | None = None  # Of a base on the hub, as the first adapter was trained on.

    @property
    def tokenizer_folder(self) -> Path | None:
        """The last adapter that was saved with a tokenizer, whose chat template may not be the base's."""
        return next((folder for folder in reversed(self.adapters) if (folder / _TOKENIZER_CONFIG).is_file()), None)


def lineage(model: str) -> Lineage:
    adapters: list[Path] = []
    revision = None
    while (folder := Path(model)).is_absolute() and (folder / ADAPTER_CONFIG).is_file():
        try:
            config = json.loads((folder / ADAPTER_CONFIG).read_bytes())
            state = checkpoint_state_in(folder)
            model = (state and state.started_from) or config["base_model_name_or_path"]
            if folder in adapters or not (isinstance(model, str) and model):
                raise ValueError
            model = beside(folder, model)
        except (ValueError, KeyError, TypeError):
            advice = f"Set `base_model_name_or_path` in its {ADAPTER_CONFIG}."
            raise RunFailure(f"The adapter in {folder} does not say which model it adapts.", advice) from None
        revision = (state and state.model_revision) or config.get("revision")
        adapters.insert(0, folder)
    return Lineage(model, tuple(adapters), revision)
