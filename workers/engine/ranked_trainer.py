"""What our trainers share: one update from the work of every rank, and checkpoints that do not depend on their number.

Every rank runs the optimiser loop. In each update the leader deals out the work, and the others obey it until released.
"""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor
from transformers import PreTrainedModel, PrinterCallback, Trainer
from transformers.trainer import OPTIMIZER_NAME, SCHEDULER_NAME

from workers.engine.linear_layers import speed_up
from workers.engine.ranks import current_ranks
from workers.engine.repeatable import repeatable
from workers.engine.sharding import Shards, load_divided
from workers.engine.sizes import Sizes
from workers.failure import diverged
from workers.spec import RunSpec

Pass = TypeVar("Pass")


class Following:
    """Stands in for the course on a rank that has none."""

    def begin_step(self, step: int) -> NoReturn:
        raise AssertionError("Only the leader begins a step.")

    def end_step(self, *_arguments: Any) -> NoReturn:
        raise AssertionError("Only the leader ends a step.")

    def heed_commands(self) -> None:
        current_ranks().heed_leader()


class RankedTrainer(Trainer):
    """Goes before one of TRL's trainers among a class's bases."""

    def __init__(self, spec: RunSpec, **trl_arguments: Any) -> None:
        self._spec = spec
        self.ranks = current_ranks()
        self.sizes = Sizes(spec)
        self.shards: Shards | None = None
        self._restored: str | None = None
        self._whole_state: tuple[dict[str, Tensor], dict[str, Any]] | None = None
        self.ranks.meet()  # TRL's own waits time out, and a download may be slow.
        super().__init__(**trl_arguments)
        self.remove_callback(PrinterCallback)
        if not self._is_to_shard:  # FSDP gathers a layer's weights only when it is called.
            speed_up(self.inner_model)
        # This keeps DistributedDataParallel off, which would need every rank to have as many micro-batches.
        self.accelerator.prepare_model = partial(self.accelerator.prepare_model, evaluation_mode=True)
        self.ranks.offer(self._restore, self._train, self._gather_state)

    def _accumulate(self) -> float:
        """The leader's: have every rank add up the gradients of its share. Returns the loss."""
        raise NotImplementedError

    def _note_update(self, metrics: dict[str, float]) -> None:
        raise NotImplementedError

    @property
    def spec(self) -> RunSpec:
        return self._spec

    @property
    def inner_model(self) -> PreTrainedModel:
        """The transformers model, with any adapter's layers inside it."""
        return self.model.get_base_model() if self._spec.tuning == "lora" else self.model

    def restore(self, checkpoint: Path) -> None:
        """Load a checkpoint's weights now, for what is evaluated before `train` takes up its optimiser state."""
        self.ranks.ask_all(self._restore, str(checkpoint))

    def write_checkpoint(self) -> Path:
        if self.shards:
            self._whole_state = self.ranks.ask_all(self._gather_state, None)[0]
        try:
            self._save_checkpoint(self.model, trial=None)
        finally:
            self._whole_state = None
        return Path(self.args.output_dir, f"checkpoint-{self.state.global_step}")

    def train(self, resume_from_checkpoint: str | None = None) -> Any:
        self.ranks.tell(self._train, resume_from_checkpoint)
        return self._train(resume_from_checkpoint)

    def training_step(self, model: torch.nn.Module, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        loss = 0.0
        with repeatable(self.args.device):
            if self.ranks.leads:
                loss = self._accumulate()
                self.sizes.agree()
                self.ranks.release()
            else:
                self.ranks.obey()
        # Skipping the backward pass must not also skip the optimiser, whose momentum still moves the weights.
        for weights in self._trained():
            if weights.grad is None:
                weights.grad = torch.zeros_like(weights)
        if not self.shards:
            self.ranks.add_up(weights.grad for weights in self._trained())
        return torch.tensor(loss, device=self.args.device)

    def describe_devices(self) -> dict[str, str]:
        if self.ranks.count == 1:
            return {"Devices": "1"}
        return {"Devices": f"{self.ranks.count}, {'FSDP' if self._is_to_shard else 'data-parallel'}"}

    @property
    def _is_to_shard(self) -> bool:
        return self.ranks.count > 1 and self._spec.used("parallelism") == "fsdp"

    def whole_weights(self) -> AbstractContextManager[None]:
        return self.shards.whole() if self.shards else nullcontext()

    def _computing(self) -> AbstractContextManager[None]:
        return self.shards.computing() if self.shards else nullcontext()

    def _fillers(self, passes: int) -> int:
        """How many idle passes keep this rank in step with others that share its model. Ask before any pass."""
        return self.ranks.most(passes) - passes if self.shards else 0

    def _in_step(self, passes: list[Pass]) -> list[Pass]:
        """With the last repeated as filler, for a caller in whose result a repeat replaces what it repeats."""
        return [*passes, *passes[-1:] * self._fillers(len(passes))]

    def _trained(self) -> Iterator[Any]:
        return (weights for weights in self.model.parameters() if weights.requires_grad)

    def _restore(self, checkpoint: str) -> None:
        self._load_from_checkpoint(checkpoint)

    def _train(self, checkpoint: str | None) -> Any:
        if checkpoint:
            self._load_from_checkpoint(checkpoint)
        self.ranks.copy_from_leader(self._trained())
        if self._is_to_shard:
            self._shard()
        return super().train(resume_from_checkpoint=checkpoint)

    def _shard(self) -> None:
        self.shards = Shards(self.inner_model, self.ranks)
        self.sizes.can_retry = False

    def _gather_state(self, _nothing: None) -> Any:
        assert self.shards
        weights = self.model.state_dict(keep_vars=True)
        if self._spec.tuning == "lora":
            weights = {name: tensor for name, tensor in weights.items() if tensor.requires_grad}
        state = self.shards.gathered(weights), self.shards.gathered(self.optimizer.state_dict())
        return state if self.ranks.leads else None

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        super()._save(output_dir, self._whole_state[0] if self._whole_state else state_dict)

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        if not self._whole_state:
            return super()._save_optimizer_and_scheduler(output_dir)
        torch.save(self._whole_state[1], Path(output_dir, OPTIMIZER_NAME))
        torch.save(self.lr_scheduler.state_dict(), Path(output_dir, SCHEDULER_NAME))

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        if not (self.shards and checkpoint):
            return super()._load_optimizer_and_scheduler(checkpoint)
        load_divided(self.optimizer, torch.load(Path(checkpoint, OPTIMIZER_NAME), "cpu", weights_only=True, mmap=True))
        self.lr_scheduler.load_state_dict(torch.load(Path(checkpoint, SCHEDULER_NAME), weights_only=True))

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        if resume_from_checkpoint == self._restored:
            return
        if self._spec.tuning == "lora":
            super()._load_from_checkpoint(resume_from_checkpoint, model)
        else:
            # Some families are saved under other names than they run with, and the usual loader skips those silently.
            saved = type(self.model).from_pretrained(resume_from_checkpoint, dtype=self.model.dtype)
            self.model.load_state_dict(saved.state_dict())
        self._restored = resume_from_checkpoint

    def _get_grad_norm(self, model: torch.nn.Module, grad_norm: Any = None) -> Any:
        grad_norm = super()._get_grad_norm(model, grad_norm)
        if isinstance(grad_norm, DTensor):
            grad_norm = grad_norm.full_tensor()
        if self.ranks.leads:
            # This runs before the optimiser's step, so the last checkpoint is never poisoned.
            if not math.isfinite(float(grad_norm)):
                raise diverged("The gradient")
            self._note_update({"grad_norm": float(grad_norm), "learning_rate": self._get_learning_rate()})
        return grad_norm

    def store_flos(self) -> None:
        """It would be a collective, where the leader saves alone."""

    def log(self, *_arguments: Any, **_keywords: Any) -> None:
        """The course reports each step."""

    def create_model_card(self, *_arguments: Any, **_keywords: Any) -> None:
        """TRL's card would credit its own method and name a scratch folder as the model."""
