"""Takes purged examples out of a run's folder. Weights are left as they are."""

import json
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from webapp.erasing import erase, erase_in_other_homes, files_of, lines_of, rewrite
from webapp.purging.wanted import Wanted
from workers.checksums import CHECKSUMS_FILE
from workers.folder import RunFolder

Scrub = Callable[[Any], Any]

# What cannot be searched, and is not needed again.
_ERASED = {"scratch", "discarded", "adopting", "vectors"}
_MODELS = ("checkpoints", "damaged", "model")
_STATE, _SAMPLED_AHEAD = "gradeloop.json", "next-step.json"
_EMPTIED_LOG = b"An admin purged examples that this run had read, so its log was emptied.\n"


@dataclass(frozen=True)
class Reading:
    """What a run read of the purged examples."""

    positions: Mapping[str, Collection[int]] = field(default_factory=dict)  # By split.
    split: str = "train"  # The one that its steps are about.
    additions: Collection[str] = ()  # The keys of what a model wrote for them.


def scrub_run_folder(folder: RunFolder, wanted: Wanted, read: Reading, go_on: Callable[[], None]) -> None:
    def scrub_by(split: str, place: str = "example_index") -> Scrub:
        def is_about_it(entry: dict[str, Any]) -> bool:
            position, key = entry.get(place), entry.get("key")
            is_added = isinstance(key, str) and key in read.additions
            # With long prompts skipped, a method knows examples by other places. The replies that it kept can all go.
            is_kept_reply = place == "example" and entry.keys() >= {place, "token_ids"} and read.positions.get(split)
            return bool(is_added or is_kept_reply) or (
                isinstance(position, int) and position in read.positions.get(split, ())
            )

        return lambda value: wanted.scrub(value, is_about_it)

    def scrub_event(event: Any) -> Any:
        is_held_out = isinstance(event, dict) and event.get("type") == "evaluated"
        return scrub_by("held_out" if is_held_out else read.split)(event)

    for path in files_of(folder.path):
        go_on()
        parts = path.relative_to(folder.path).parts
        if _ERASED.intersection(parts) or path.suffix == ".draft":
            erase(path)
        elif path.name == _SAMPLED_AHEAD:
            _drop_from_checkpoint(path)
        elif path.name == _STATE:
            _scrub_document(path, scrub_by("train", "example"))  # What a model has added to an example.
        elif parts[0] in _MODELS or path in (folder.train_path, folder.held_out_path):
            continue
        elif path.suffix in (".log", ".txt"):
            rewrite(path, [_EMPTIED_LOG])
        elif parts[0] == "trace":
            rewrite(path, _scrubbed_trace(path, scrub_by("held_out" if "held-out" in path.name else read.split)))
        elif path.suffix == ".jsonl":
            rewrite(path, _scrubbed_journal(path, scrub_event))
        elif path.suffix == ".json":
            _scrub_document(path, scrub_by(read.split, "index" if parts[0] == "findings" else "example_index"))
    erase_in_other_homes(folder.path)


def has_mention(path: Path, wanted: Wanted) -> bool:
    """For a file of lines, which may be JSON."""
    return any(wanted.is_mentioned_in(_parsed(line)) for line in lines_of(path))


def _drop_from_checkpoint(path: Path) -> None:
    """A step that was sampled ahead is sampled afresh on resuming. The checkpoint must not then look damaged."""
    with suppress(FileNotFoundError):
        _scrub_document(
            path.with_name(CHECKSUMS_FILE),
            lambda sums: {name: sums[name] for name in sums if name != path.name} if isinstance(sums, dict) else sums,
        )
    erase(path)


def _scrubbed_trace(path: Path, scrub: Scrub) -> Iterator[bytes]:
    with suppress(EOFError, ValueError, zlib.error):  # Its engine was killed while writing it, and the rest is lost.
        for line in lines_of(path):
            yield from map(_line, scrub([json.loads(line)]))


def _scrubbed_journal(path: Path, scrub: Scrub) -> Iterator[bytes]:
    """Entries are known by their line, so each whole one stays."""
    return (_line(scrub(_parsed(line))) for line in lines_of(path) if line.endswith(b"\n"))


def _scrub_document(path: Path, scrub: Scrub) -> None:
    before = _parsed(b"".join(lines_of(path)))
    if (after := scrub(before)) != before:
        rewrite(path, [_line(after)])


def _parsed(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return content.decode(errors="replace")


def _line(value: Any) -> bytes:
    return json.dumps(value).encode() + b"\n"
