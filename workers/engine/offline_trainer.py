"""What we change in TRL's SFT, DPO and reward trainers, which is where this touches their private methods.

They keep the adapter, the optimiser loop and the checkpoint files. The attempt supplies each step's rows, which are
split by tokens so that memory is bounded and the update is the same.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import torch
from datasets import Dataset
from torch import Tensor
from transformers import PreTrainedModel, PrinterCallback, Trainer
from trl.trainer.utils import disable_dropout_in_model

from workers.engine.batching import Row, Totals, micro_batches
from workers.failure import diverged
from workers.spec import RunSpec


class OfflineSteps(Protocol):
    """The trainer's caller, which supplies each step's rows and hears how the update went."""

    def begin_step(self, step: int) -> Sequence[Row]: ...

    def end_step(self, metrics: dict[str, float]) -> None: ...

    def heed_commands(self) -> None:
        """May raise, to end training. Call it only where no update is half done."""


class OfflineTrainer(Trainer):
    """Goes before one of TRL's trainers among a class's bases."""

    def __init__(self, spec: RunSpec, steps: OfflineSteps, **trl_arguments: Any) -> None:
        self._spec = spec
        self._steps = steps
        self._step_metrics: dict[str, float] = {}
        # TRL insists on a dataset. It is not used.
        super().__init__(train_dataset=Dataset.from_dict({"input_ids": [[0]]}), **trl_arguments)
        self.remove_callback(PrinterCallback)
        disable_dropout_in_model(self.model)

    def _measure(self, rows: Sequence[Row], totals: Totals) -> dict[str, Tensor]:
        """These rows' share of the step's `loss`, and of each other metric."""
        raise NotImplementedError

    @property
    def inner_model(self) -> PreTrainedModel:
        """The transformers model, with any adapter's layers inside it."""
        return self.model.get_base_model() if self._spec.tuning == "lora" else self.model

    @torch.no_grad()
    def assess(self, rows: Sequence[Row], between: Callable[[], None] = lambda: None) -> dict[str, float]:
        """The metrics of these rows as one batch, with nothing learnt."""
        self.model.eval()
        return self._add_up(rows, lambda _loss: between())

    def restore(self, checkpoint: Path) -> None:
        """Load a checkpoint's weights now, for what is evaluated before `train` takes up its optimiser state."""
        self._load_from_checkpoint(str(checkpoint))

    def write_checkpoint(self) -> Path:
        self._save_checkpoint(self.model, trial=None)
        return Path(self.args.output_dir, f"checkpoint-{self.state.global_step}")

    def training_step(self, model: torch.nn.Module, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        def learn(loss: Tensor) -> None:
            if not loss.isfinite():
                raise diverged("The loss")
            self._steps.heed_commands()
            self.accelerator.backward(loss)

        rows = self._steps.begin_step(self.state.global_step + 1)
        model.train()
        self._step_metrics = self._add_up(rows, learn)
        return torch.tensor(self._step_metrics["loss"], device=self.args.device)

    def _add_up(self, rows: Sequence[Row], use_loss: Callable[[Tensor], None]) -> dict[str, float]:
        totals = Totals.of(rows)
        sums: defaultdict[str, float] = defaultdict(float)
        for micro_batch in micro_batches(rows, self._spec.micro_batch_tokens):
            with self.accelerator.autocast():
                measured = self._measure(micro_batch, totals)
            use_loss(measured["loss"])
            for name, share in measured.items():
                sums[name] += share.item()
        return dict(sums)

    def _prepare_dataset(self, dataset: Dataset, *_arguments: Any) -> Dataset:
        return dataset

    def get_train_dataloader(self) -> torch.utils.data.DataLoader[Any]:
        """A tick for each step."""
        ticks: Any = range(self.args.max_steps)
        return torch.utils.data.DataLoader(ticks, batch_size=None, collate_fn=lambda _tick: {})

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        if self._spec.tuning == "lora":
            return super()._load_from_checkpoint(resume_from_checkpoint, model)
        # Some families are saved under other names than they run with, and the usual loader skips those silently.
        saved = type(self.model).from_pretrained(resume_from_checkpoint, dtype=self.model.dtype)
        self.model.load_state_dict(saved.state_dict())

    def _get_grad_norm(self, model: torch.nn.Module, grad_norm: Any = None) -> Any:
        grad_norm = super()._get_grad_norm(model, grad_norm)
        # This runs before the optimiser's step, so the last checkpoint is never poisoned.
        if not math.isfinite(float(grad_norm)):
            raise diverged("The gradient")
        self._step_metrics |= {"grad_norm": float(grad_norm), "learning_rate": self._get_learning_rate()}
        return grad_norm

    def _maybe_log_save_evaluate(self, *_arguments: Any, **_keywords: Any) -> None:
        """Runs after every update, and again as the loop ends."""
        metrics, self._step_metrics = self._step_metrics, {}
        if metrics:
            self._steps.end_step(metrics)

    def create_model_card(self, *_arguments: Any, **_keywords: Any) -> None:
        """TRL's card would name a scratch folder as the model."""
