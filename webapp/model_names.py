"""Which models a page may name."""

import re
from pathlib import Path

from django.conf import settings

from rewards.refusals import Refusal
from webapp.artefacts.named_models import stored_as
from workers.spec import STARTER_MODEL

_HUB_NAME = re.compile(r"(?:\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_HUB_ADDRESS = re.compile(r"^https?://(?:huggingface\.co|hf\.co)/([^?#]+?)(?:/(?:tree|blob)/.*|[?#].*)?$")


def model_for_page(name: str) -> str:
    """The model that a page may use for what was typed: a hub name, or a folder under one of the configured roots."""
    name = _HUB_ADDRESS.sub(r"\1", name).rstrip("/") or name
    roots = [settings.ENV.folder("models").resolve(), *settings.ENV.model_roots]
    # What a run has trained may be named too, by its whole path.
    trained = [settings.ENV.folder("runs").resolve()] if Path(name).is_absolute() else []
    for root in [*roots, *trained]:
        try:
            folder = (root / name).resolve()
            if folder.is_relative_to(root) and (Path(name).is_absolute() or folder.is_dir() or stored_as(str(folder))):
                return str(folder)
        except (OSError, ValueError):  # Too long to be a path, or with a NUL in it.
            break
    if stored := stored_as(name, even_if_present=True):  # As another host's home has it.
        return str(stored)
    if _HUB_NAME.fullmatch(name) and ".." not in name:
        return name
    if name.startswith(("/", ".", "~")):
        raise Refusal(
            f"Model folders must be under {' or '.join(map(str, roots))}. Copy it there, or add its parent to "
            "GRADELOOP_MODEL_ROOTS and restart.",
            field="model",
        )
    raise Refusal(f"This is not a model's name. Names look like {STARTER_MODEL}.", field="model")
