"""A run's folder: all that the engine reads and writes, so that a run can be replayed with no database."""

import fcntl
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter

from rewards.refusals import Refusal
from rewards.spec import RewardSpec
from workers.checksums import CHECKSUMS_FILE, mismatch_in, write_checksums
from workers.commands import COMMANDS, Command
from workers.durable import flush_draft, move_into_place
from workers.events import EVENTS, Event, Switched
from workers.journal import Journal
from workers.spec import RunSpec

_STATE_FILE = "gradeloop.json"
_LIMITS = TypeAdapter(dict[str, int])


class Job(BaseModel):
    """The content of `spec.json`."""

    model_config = ConfigDict(defer_build=True)

    format: Literal[1] = 1
    spec: RunSpec
    reward: RewardSpec | None = None


class Standing(BaseModel):
    """How a checkpoint did on held-out examples. Higher is better, and only those of one measure can be compared."""

    measure: str
    value: float


class CheckpointState(BaseModel):
    """What a checkpoint holds beside the trainer's own files."""

    step: int = 0
    commands_read: int = 0
    evaluated: bool = False  # Whether this step's held-out score has been reported.
    standing: Standing | None = None  # Only in a run that keeps its best checkpoint.
    model_revision: str | None = None
    started_from: str | None = None  # The run's model, which an adapter is merged into.
    method_states: dict[str, Any] = {}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.train_path = path / "train.jsonl"
        self.held_out_path = path / "held_out.jsonl"
        # What the run made, where its last checkpoint cannot be used as it stands.
        self.model_path = path / "model"
        self._job_path = path / "spec.json"
        self._limits_path = path / "memory-limits.json"

    def prepare(self, job: Job, train: Path, held_out: Path | None) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        link_or_copy(train, self.train_path)
        if held_out is not None:
            link_or_copy(held_out, self.held_out_path)
        _replace(self._job_path, job.model_dump_json(indent=2))

    def job(self) -> Job:
        return Job.model_validate_json(self._job_path.read_bytes())

    def commands(self) -> Journal[Command]:
        return Journal(self.path / "commands.jsonl", COMMANDS)

    def switches(self) -> Journal[Switched]:
        """What became of each switch of reward, in the order that it was decided."""
        return Journal(self.path / "switches.jsonl", TypeAdapter(Switched))

    def reward_path(self, switch: int) -> Path:
        return self.path / "rewards" / f"{switch}.json"

    def write_reward(self, switch: int, reward: RewardSpec) -> None:
        self.reward_path(switch).parent.mkdir(parents=True, exist_ok=True)
        _replace(self.reward_path(switch), reward.model_dump_json(indent=2))

    def reward(self, switch: int) -> RewardSpec:
        try:
            return RewardSpec.model_validate_json(self.reward_path(switch).read_bytes())
        except (OSError, ValueError) as error:
            cause = " ".join(str(error).split())[:300]
            raise Refusal(f"The engine cannot read the reward in rewards/{switch}.json: {cause}") from None

    def memory_limits(self) -> dict[str, int]:
        """Settings that were lowered for lack of memory."""
        return _LIMITS.validate_json(self._limits_path.read_bytes()) if self._limits_path.is_file() else {}

    def write_memory_limits(self, limits: dict[str, int]) -> None:
        _replace(self._limits_path, _LIMITS.dump_json(limits).decode())

    def attempt_path(self, attempt: int) -> Path:
        return self.path / "attempts" / str(attempt)

    def last_attempt(self) -> int:
        return max((int(path.name) for path in self.path.glob("attempts/[0-9]*")), default=0)

    def events(self, attempt: int) -> Journal[Event]:
        return Journal(self.attempt_path(attempt) / "events.jsonl", EVENTS)

    def log_path(self, attempt: int) -> Path:
        return self.attempt_path(attempt) / "engine.log"

    def scratch_path(self, attempt: int) -> Path:
        return self.attempt_path(attempt) / "scratch"

    def trace_path(self, step: int, *, held_out: bool = False) -> Path:
        return self.path / "trace" / f"{'held-out' if held_out else 'step'}-{step}.jsonl.gz"

    def role_trace_path(self, step: int) -> Path:
        """What a second role wrote."""
        return self.path / "trace" / f"role-{step}.jsonl.gz"

    def vectors_path(self, step: int) -> Path:
        return self.path / "vectors" / f"step-{step}.npy"

    def output_path(self) -> Path:
        """The model that a run which has succeeded gives to whatever comes after it."""
        return self.model_path if self.model_path.is_dir() else self.checkpoint_path(self.checkpoint_steps()[-1])

    def checkpoint_path(self, step: int) -> Path:
        return self.path / "checkpoints" / f"step-{step}"

    def checkpoint_steps(self) -> list[int]:
        return sorted(int(path.name.removeprefix("step-")) for path in self.path.glob("checkpoints/step-[0-9]*"))

    def pin_path(self, step: int) -> Path:
        """While this file exists, the checkpoint is spared. It is not in the checkpoint, or a fork would inherit it."""
        return self.path / "pins" / f"step-{step}"

    def holds_path(self, step: int) -> Path:
        """A file for each run or export that stands on the checkpoint. Any of them spares it, as a pin does."""
        return self.path / "holds" / f"step-{step}"

    def holds(self) -> list[Path]:
        return list(self.path.glob("holds/*/*"))

    def spare(self, step: int, mark: Path) -> bool:
        """Make a pin or a hold. False if the checkpoint has gone; otherwise no pruning can take it from now on."""
        with self._choosing():
            if not self.checkpoint_path(step).is_dir():
                return False
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
            return True

    def best_checkpoints(self) -> dict[str, tuple[float, int]]:
        """The value and step of the best by each measure. Of equals, the latest, which is likely to be kept anyway."""
        best: dict[str, tuple[float, int]] = {}
        for step in self.checkpoint_steps():
            try:
                standing = self._checkpoint_state(step).standing
            except (FileNotFoundError, ValueError):  # Deleted by hand just now, or damaged.
                continue
            if standing:
                best[standing.measure] = max((standing.value, step), best.get(standing.measure, (standing.value, 0)))
        return best

    def best_steps(self) -> list[int]:
        return sorted(step for _, step in self.best_checkpoints().values())

    def checkpoint_size(self, step: int) -> int:
        return sum(file.stat().st_size for file in _files_in(self.checkpoint_path(step)))

    def last_checkpoint(self) -> CheckpointState:
        """The state to go on from: the newest checkpoint's, or that of a run not yet begun."""
        steps = self.checkpoint_steps()
        if not steps:
            return CheckpointState()
        return self._checkpoint_state(steps[-1])

    def _checkpoint_state(self, step: int) -> CheckpointState:
        return CheckpointState.model_validate_json((self.checkpoint_path(step) / _STATE_FILE).read_bytes())

    def damage_in(self, step: int) -> str | None:
        """It reads the whole checkpoint."""
        try:
            self._checkpoint_state(step)
        except FileNotFoundError:
            return f"{_STATE_FILE} is missing"
        except ValueError:
            return f"{_STATE_FILE} cannot be understood"
        return mismatch_in(self.checkpoint_path(step))

    def move_damaged(self, step: int) -> Path:
        """It is not deleted, since its weights may be sound. Its pins and holds pass to the one that replaces it."""
        target = self.path / "damaged" / f"step-{step}"
        with self._choosing():
            target.parent.mkdir(exist_ok=True)
            self._set_aside(target)
            return self.checkpoint_path(step).rename(target)

    def amend_checkpoint(self, state: CheckpointState) -> None:
        _replace(self.checkpoint_path(state.step) / _STATE_FILE, state.model_dump_json())

    def adopt_checkpoint(self, source: "RunFolder", step: int) -> None:
        """Begin from another run's checkpoint. Raises FileNotFoundError if that is pruned before it is all here."""
        original, draft = source.checkpoint_path(step), self.path / "adopting"
        for file in _files_in(original):
            if file.name.startswith(_STATE_FILE):
                continue
            copy = draft / file.relative_to(original)
            copy.parent.mkdir(parents=True, exist_ok=True)
            link_or_copy(file, copy)
        if (damage := source.damage_in(step)) and original.is_dir():
            raise damaged(step, damage)
        # Read last: pruning begins by renaming the folder, so all that was listed above was whole.
        state = source._checkpoint_state(step)
        self.publish_checkpoint(draft, state.model_copy(update={"commands_read": 0}), keep=1)

    def publish_checkpoint(self, written: Path, state: CheckpointState, keep: int) -> None:
        """Move a written checkpoint into place in one rename, so that none is ever half there."""
        if not (written / CHECKSUMS_FILE).exists():  # One that is adopted has its own. The state may be amended.
            write_checksums(written, [file for file in _files_in(written) if file.name != _STATE_FILE])
        (written / _STATE_FILE).write_text(state.model_dump_json(), "utf-8")
        flush_draft(written)
        if (events := self.events(self.last_attempt()).path).exists():  # Its steps will not be reported again.
            flush_draft(events)
        target = self.checkpoint_path(state.step)
        target.parent.mkdir(exist_ok=True)
        move_into_place(written, target)
        self.prune(keep)

    def prune(self, keep: int) -> None:
        """Delete all but the latest `keep`, the best, the pinned and the held."""
        with self._choosing():
            best = self.best_steps()
            for step in self.checkpoint_steps()[:-keep]:
                if not (step in best or self.pin_path(step).exists() or any(self.holds_path(step).glob("*"))):
                    self._set_aside(self.checkpoint_path(step))
        self.clear_discarded()

    def discard_checkpoint(self, step: int) -> None:
        """Whatever spares it. A finished model goes with the last. `clear_discarded` then frees the space."""
        with self._choosing():
            if self.checkpoint_steps() == [step]:
                self._set_aside(self.model_path)
            self._set_aside(self.checkpoint_path(step))
            self._set_aside(self.holds_path(step))

    def clear_discarded(self) -> None:
        for folder in self.path.glob("discarded/*"):
            shutil.rmtree(folder, ignore_errors=True)

    def _set_aside(self, folder: Path) -> None:
        if folder.is_dir():
            (self.path / "discarded").mkdir(exist_ok=True)
            folder.rename(self.path / "discarded" / uuid.uuid4().hex)

    @contextmanager
    def _choosing(self) -> Iterator[None]:
        """The engine prunes while pages pin. Neither does anything slow under this lock."""
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / "checkpoints.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def damaged(step: int, damage: str) -> Refusal:
    return Refusal(f"The checkpoint at step {step:,} is damaged: {damage}. Choose another.", "checkpoint")


def checkpoint_state_in(folder: Path) -> CheckpointState | None:
    """None for a folder that is not one of our checkpoints."""
    file = folder / _STATE_FILE
    return CheckpointState.model_validate_json(file.read_bytes()) if file.is_file() else None


def checkpoint_at(model: str) -> tuple[RunFolder, int] | None:
    """The run's folder and the step, for a model that is named as a checkpoint. It may have been deleted."""
    path, step = Path(model), Path(model).name.removeprefix("step-")
    if not (path.is_absolute() and path.parent.name == "checkpoints" and step.isdecimal()):
        return None
    # Other trainers name their folders so too, and nothing of ours belongs in those.
    return (RunFolder(path.parent.parent), int(step)) if any(path.parent.glob(f"*/{_STATE_FILE}")) else None


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _replace(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.draft")
    draft.write_text(text, "utf-8")
    flush_draft(draft)
    move_into_place(draft, path)


def link_or_copy(source: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)
