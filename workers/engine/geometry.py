"""An attempt at weight geometry. One copy of the base model is moved to wherever a step measures."""

import math
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from rewards.refusals import Refusal
from workers.diagnostics.ancestry import Ancestor, common_bases
from workers.diagnostics.findings import GeometryStep, LinePoint, write_finding
from workers.engine.batching import Row
from workers.engine.chat import Chat
from workers.engine.frozen import Frozen
from workers.engine.loading import context_length, load_lineage, load_tokenizer
from workers.engine.preparation import describe_setup
from workers.engine.reply_logprobs import distributions, packed
from workers.engine.similarity import linear_cka, overlap, start_cosine
from workers.engine.updates import load_update, weights_of
from workers.events import Activity, Event, Notice
from workers.examples import ExampleFile
from workers.failure import RunFailure
from workers.folder import RunFolder
from workers.journal import Journal
from workers.lineage import lineage
from workers.methods.objectives.weight_geometry import STEPS_BEFORE_THE_LINE, WeightGeometry
from workers.rows import reply_in


class GeometryAttempt(Frozen):
    def __init__(self, folder: RunFolder, number: int, events: Journal[Event]) -> None:
        super().__init__(folder, number, events)
        assert isinstance(self._spec.objective, WeightGeometry)
        self._objective = self._spec.objective
        checkpoints = self._objective.first, self._objective.second

        events.append(Activity(text="Loading the base model and the two updates"))
        base = lineage(self._spec.model)
        base = replace(base, revision=self._settled.model_revision or base.revision or self._base().revision)
        # In float32 on any device: bfloat16 would round most of an update away.
        model, self._settled.model_revision = load_lineage(base, torch.float32)
        self._model = model.to("cuda" if torch.cuda.is_available() else "cpu")
        self._weights = weights_of(self._model)
        self._updates = [load_update(checkpoint, base, self._weights) for checkpoint in checkpoints]
        self._shares = (0.0, 0.0)  # How much of each update the weights now hold.
        self._rows = self._read_rows(Chat(self._model, load_tokenizer(lineage(checkpoints[0])), self._spec.thinking))
        in_float32 = self._spec.model_copy(update={"precision": "float32"})
        self._setup = describe_setup(in_float32, self._settled.model_revision)

    def _base(self) -> Ancestor:
        try:
            shared = common_bases(self._objective.first, self._objective.second)
        except Refusal as refusal:
            raise RunFailure(refusal.message, "Then compare again.") from None
        if named := [ancestor for ancestor in shared if Path(ancestor.model) == Path(self._spec.model)]:
            return named[0]
        reason = f"The two checkpoints were not trained from “{self._spec.model}”."
        raise RunFailure(reason, f"Set the run's model to “{shared[0].model}”.")

    def _read_rows(self, chat: Chat) -> list[Row]:
        examples = ExampleFile(
            self._folder.train_path if self._objective.split == "train" else self._folder.held_out_path
        )
        chosen, rows = self._objective.sample_of(len(examples)), []
        for example in map(examples.__getitem__, chosen):
            if (answer := reply_in(example)) is not None:
                prompt_ids = chat.encode_prompt(example.prompt)
                answer_ids = chat.encode_reply(prompt_ids, answer)
                if len(prompt_ids) + len(answer_ids) <= (context_length(self._model) or math.inf):
                    rows.append(Row(prompt_ids, (answer_ids,)))
        if not rows:
            raise RunFailure("No example has an answer and fits the model's context.", "Compare on another dataset.")
        if skipped := len(chosen) - len(rows):
            self._events.append(Notice(text=f"Skipped {skipped} of the examples, as too long or without an answer."))
        return rows

    @torch.no_grad()
    def _do_step(self, positions: range) -> tuple[dict[str, float], None]:
        if self._step < STEPS_BEFORE_THE_LINE:
            found = self._compare_states() if self._step else self._compare_weights()
        else:
            found = self._measure_at(self._objective.positions()[self._step - STEPS_BEFORE_THE_LINE])
        self._check_not_replaced()
        write_finding(self._folder, self._step + 1, found)
        return {}, None

    def _compare_weights(self) -> GeometryStep:
        first, second = self._updates
        modules = []
        for name in (name for name in self._weights if name in first or name in second):
            self.heed_commands()
            if not all(update[name].up.isfinite().all() for update in self._updates if name in update):
                raise RunFailure(f"A checkpoint's {name} is not a finite number.", "Compare an earlier checkpoint.")
            modules.append(overlap(name.removesuffix(".weight"), first.get(name), second.get(name), self._model.device))
        adapters = sum(any(change.down is not None for change in update.values()) for update in self._updates)
        return GeometryStep(modules=modules, adapters=adapters, start_cosine=start_cosine(first, second))

    def _compare_states(self) -> GeometryStep:
        by_layer = zip(self._states_with(1.0, 0.0), self._states_with(0.0, 1.0), strict=True)
        return GeometryStep(cka=[linear_cka(*pair) for pair in by_layer], prompts=len(self._rows))

    def _states_with(self, first: float, second: float) -> Tensor:
        """After each layer, of each prompt's last token, from which the answer begins."""
        self._move_to(first, second)
        states = []
        for row in self._rows:
            self.heed_commands()
            token_ids_1T = torch.tensor([row.prompt_ids], device=self._model.device)
            output = self._model.base_model(input_ids=token_ids_1T, output_hidden_states=True, use_cache=False)
            states.append(torch.stack([states_1TH[0, -1] for states_1TH in output.hidden_states[1:]]))
        return torch.stack(states, 1)

    def _measure_at(self, position: float | None) -> GeometryStep:
        self._move_to(*((0.0, 0.0) if position is None else (1 - position, position)))
        total, tokens = 0.0, 0
        for _, micro_batch in packed(self._rows, self._model, self._spec):
            self.heed_commands()
            total -= float(distributions(self._model, micro_batch).gather(1, micro_batch.targets_N[:, None]).sum())
            tokens += len(micro_batch.targets_N)
        mean = total / tokens if math.isfinite(total) else None
        return GeometryStep(
            point=LinePoint(position=position, cross_entropy=mean, examples=len(self._rows), tokens=tokens)
        )

    def _move_to(self, first: float, second: float) -> None:
        for update, held, wanted in zip(self._updates, self._shares, (first, second), strict=True):
            for name, change in update.items() if wanted != held else ():
                self._weights[name].add_(change.whole(self._model.device), alpha=wanted - held)
        self._shares = first, second
