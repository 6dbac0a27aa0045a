"""A second set of LoRA weights, with an optimiser of its own, that takes turns with the policy's in the model's layers.

The model only ever has one adapter. So the faster layers, vLLM's weights and the checkpoint's own files need not know.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from peft import PeftModel, set_peft_model_state_dict
from peft.utils import SAFETENSORS_WEIGHTS_NAME
from safetensors.torch import load_file
from transformers import TrainingArguments
from transformers.trainer import OPTIMIZER_NAME

# Two deep: the trainer would take an adapter that is directly in a checkpoint's subfolder for the one to resume.
FOLDER = "roles/second"


class SecondAdapter:
    def __init__(self, model: PeftModel, arguments: TrainingArguments) -> None:
        """It begins as a copy of the model's own adapter, which must be untrained."""
        self.is_worn = False
        self._model = model
        self._slots = [weights for weights in model.parameters() if weights.requires_grad]
        # While it is worn, these hold the policy's instead.
        self.weights = [torch.nn.Parameter(weights.detach().clone()) for weights in self._slots]
        betas = (arguments.adam_beta1, arguments.adam_beta2)
        self._optimiser = torch.optim.AdamW(
            self.weights, betas=betas, eps=arguments.adam_epsilon, weight_decay=arguments.weight_decay
        )

    def wear(self, worn: bool) -> None:
        """Gradients go with their weights. Nothing is copied."""
        if worn == self.is_worn:
            return
        for slot, own in zip(self._slots, self.weights, strict=True):
            slot.data, own.data = own.data, slot.data
            slot.grad, own.grad = own.grad, slot.grad
        self.is_worn = worn

    @contextmanager
    def worn(self) -> Iterator[None]:
        self.wear(True)
        try:
            yield
        finally:
            self.wear(False)

    def gradients(self) -> list[torch.Tensor]:
        """Zeros where there has been no backward pass, since momentum still moves the weights."""
        for weights in self.weights:
            if weights.grad is None:
                weights.grad = torch.zeros_like(weights)
        return [weights.grad for weights in self.weights if weights.grad is not None]

    def step(self, learning_rate: float) -> None:
        self._optimiser.param_groups[0]["lr"] = learning_rate
        self._optimiser.step()
        self._optimiser.zero_grad()

    def save(self, checkpoint: Path) -> None:
        with self.worn():
            self._model.save_pretrained(str(checkpoint / FOLDER))
        (checkpoint / FOLDER / "README.md").unlink(missing_ok=True)  # PEFT's empty model card.
        torch.save(self._optimiser.state_dict(), checkpoint / FOLDER / OPTIMIZER_NAME)

    def load(self, checkpoint: Path) -> None:
        if not (folder := checkpoint / FOLDER).is_dir():  # A fork of a run that had one role.
            return
        with self.worn():
            set_peft_model_state_dict(self._model, load_file(folder / SAFETENSORS_WEIGHTS_NAME))
        self._optimiser.load_state_dict(torch.load(folder / OPTIMIZER_NAME, "cpu", weights_only=True))
