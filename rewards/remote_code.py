"""Whether a model may run Python of its own as it loads. Only the operator can say so, and nothing confines it."""

import os

ALLOW_REMOTE_CODE = "GRADELOOP_ALLOW_REMOTE_CODE"
HOW_TO_ALLOW = f"If its authors are to be trusted with the worker, the operator can set {ALLOW_REMOTE_CODE}=1 there."


def remote_code_allowed() -> bool:
    """For `trust_remote_code`. Left unsaid, transformers would ask at the terminal."""
    return os.environ.get(ALLOW_REMOTE_CODE, "").strip().lower() in ("1", "true", "yes", "on")


def is_for_lack_of_trust(error: BaseException) -> bool:
    """transformers has no exception type for it."""
    return not remote_code_allowed() and "trust_remote_code" in str(error)
