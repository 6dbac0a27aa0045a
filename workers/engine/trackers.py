"""transformers' integration callbacks, driven by our metrics and steps in place of a Trainer's.

They are never given a model or told of a checkpoint, so they have no weights to upload.
"""

import json
import os
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformers.integrations import MLflowCallback, TensorBoardCallback, WandbCallback
from transformers.trainer_callback import TrainerControl, TrainerState

from workers.metrics import TERM_PREFIX
from workers.mirroring import Opening, Point, Progress

_HELD_OUT_PREFIX = "held_out_"


@dataclass(frozen=True)
class _Arguments:
    """As much of TrainingArguments as the callbacks read. The real ones would tell of settings that no run used."""

    run_name: str
    settings: dict[str, Any]
    output_dir: str = ""

    def to_dict(self) -> dict[str, Any]:
        return dict(self.settings)

    def to_json_string(self) -> str:
        return json.dumps(self.settings, indent=2)


class Tracker(ABC):
    callback: Any

    def open(self, opening: Opening, progress: Progress) -> None:
        """Begins the tracker's run, or takes up the one in `progress`, where it then notes which that is."""
        self._arguments = _Arguments(opening.name, opening.settings)
        self._start(opening, progress)
        self.callback.on_train_begin(self._arguments, TrainerState(), TrainerControl())

    @abstractmethod
    def _start(self, opening: Opening, progress: Progress) -> None: ...

    def send(self, point: Point) -> None:
        logs = {_named(name, point.held_out): value for name, value in point.values.items() if value is not None}
        self.callback.on_log(self._arguments, TrainerState(global_step=point.step), TrainerControl(), logs=logs)

    def close(self, outcome: str) -> None:
        self.callback.on_train_end(self._arguments, TrainerState(), TrainerControl())


class TensorBoard(Tracker):
    def __init__(self) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter
        self.callback = TensorBoardCallback()

    def _start(self, opening: Opening, progress: Progress) -> None:
        name = re.sub(r"[^\w-]+", "-", opening.name).strip("-")[:50]
        progress.tracker_run = progress.tracker_run or f"{name or 'run'}-{opening.key[:8]}"
        # It alone can forget the steps that are about to be done again, and so show their new values.
        progress.sent = min(progress.sent, (opening.from_step, True))
        self.callback.tb_writer = self._writer(
            str(Path(self.callback.logging_dir, progress.tracker_run)),
            purge_step=opening.from_step + 1,
        )


class WeightsAndBiases(Tracker):
    def __init__(self) -> None:
        import wandb

        self._wandb = wandb
        self.callback = WandbCallback()

    def _start(self, opening: Opening, progress: Progress) -> None:
        progress.tracker_run = opening.key
        # All of these would describe this process, which trains nothing.
        unwanted = {"x_disable_meta": True, "x_disable_stats": True, "x_save_requirements": False, "disable_git": True}
        settings = self._wandb.Settings.model_validate({"console": "off", "save_code": False, **unwanted})
        self._run = self._wandb.init(id=opening.key, name=opening.name, resume="allow", settings=settings)

    def close(self, outcome: str) -> None:
        super().close(outcome)
        self._run.finish(exit_code=int(outcome in ("failed", "interrupted")))


class MLflow(Tracker):
    def __init__(self) -> None:
        import mlflow

        self._mlflow = mlflow
        self.callback = MLflowCallback()

    def _start(self, opening: Opening, progress: Progress) -> None:
        if progress.tracker_run:
            self._mlflow.start_run(run_id=progress.tracker_run)
            return
        if not os.environ.get("MLFLOW_EXPERIMENT_ID"):
            self._mlflow.set_experiment(os.environ.get("MLFLOW_EXPERIMENT_NAME") or "gradeloop")
        progress.tracker_run = self._mlflow.start_run(run_name=opening.name).info.run_id

    def send(self, point: Point) -> None:
        self.callback._async_log = False  # Otherwise a point that was lost would count as sent, and nobody be told.
        super().send(point)

    def close(self, outcome: str) -> None:
        self._mlflow.flush_async_logging()
        self._mlflow.end_run({"succeeded": "FINISHED", "stopped": "KILLED"}.get(outcome, "FAILED"))


TRACKERS: dict[str, type[Tracker]] = {"tensorboard": TensorBoard, "wandb": WeightsAndBiases, "mlflow": MLflow}


def _named(metric: str, held_out: bool) -> str:
    """transformers files a name under evaluation if it begins with `eval_`. Trackers read names as paths."""
    name = metric.removeprefix(_HELD_OUT_PREFIX)
    kind, *rest = name.split(":" if name.startswith(TERM_PREFIX) else "/", 1)
    path = "/".join(re.sub(r"[^\w -]", "_", part) or "_" for part in (kind, *rest))
    return f"eval_{path}" if held_out or name != metric else path
