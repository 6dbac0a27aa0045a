"""The embedded broker: kombu's filesystem transport, made safe against a reader that arrives mid-write."""

import time
import uuid
from pathlib import Path
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps


class Channel(filesystem.Channel):
    def _put(self, queue: str, payload: Any, **_options: Any) -> None:
        # Readers take a file by the ending of its name, so the draft is invisible until it is renamed.
        draft = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4().hex}.draft")
        try:
            draft.write_text(dumps(payload), "utf-8")
            draft.rename(draft.with_suffix(f".{queue}.msg"))
        finally:
            draft.unlink(missing_ok=True)  # A full disk leaves an empty one.


class Transport(filesystem.Transport):
    Channel = Channel
