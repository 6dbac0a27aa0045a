"""What we change in TRL's SFT, DPO and reward trainers, which is where this touches their private methods.

They keep the adapter, the optimiser loop and the checkpoint files. The attempt supplies each step's rows, which are
split by tokens so that memory is bounded and the update is the same.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from datasets import Dataset
from torch import Tensor
from trl.trainer.utils import disable_dropout_in_model

from workers.engine.batching import Row, Totals, micro_batches
from workers.engine.dealing import deal
from workers.engine.ranked_trainer import RankedTrainer
from workers.failure import diverged
from workers.spec import RunSpec


class OfflineSteps(Protocol):
    """The trainer's caller, which supplies each step's rows and hears how the update went."""

    def begin_step(self, step: int) -> Sequence[Row]: ...

    def end_step(self, metrics: dict[str, float]) -> None: ...

    def heed_commands(self) -> None:
        """May raise, to end training. Call it only where no update is half done."""


@dataclass(frozen=True)
class _Hand:
    rows: Sequence[Row]
    totals: Totals
    filler: Row  # For a rank that must keep in step once its own rows are done.
    learns: bool


class OfflineTrainer(RankedTrainer):
    """Goes before one of TRL's trainers among a class's bases."""

    def __init__(self, spec: RunSpec, steps: OfflineSteps, **trl_arguments: Any) -> None:
        self._steps = steps
        self._step_metrics: dict[str, float] = {}
        self._between: Callable[[], None] = steps.heed_commands
        # TRL insists on a dataset. It is not used.
        super().__init__(spec, train_dataset=Dataset.from_dict({"input_ids": [[0]]}), **trl_arguments)
        self.ranks.offer(self._work_through)
        disable_dropout_in_model(self.model)

    def _measure(self, rows: Sequence[Row], totals: Totals) -> dict[str, Tensor]:
        """These rows' share of the step's `loss`, and of each other metric."""
        raise NotImplementedError

    def _readied(self, rows: Sequence[Row]) -> Sequence[Row]:
        """The leader's chance to add to the rows before they are dealt out."""
        return rows

    def assess(self, rows: Sequence[Row], between: Callable[[], None] = lambda: None) -> dict[str, float]:
        """The metrics of these rows as one batch, with nothing learnt."""
        self._between = between
        try:
            metrics = self._add_up(rows, learns=False)
        finally:
            self._between = self._steps.heed_commands
        self.sizes.agree()
        return metrics

    def _accumulate(self) -> float:
        self._step_metrics = self._add_up(self._steps.begin_step(self.state.global_step + 1), learns=True)
        return self._step_metrics["loss"]

    def _note_update(self, metrics: dict[str, float]) -> None:
        self._step_metrics |= metrics

    def _add_up(self, rows: Sequence[Row], *, learns: bool) -> dict[str, float]:
        rows = sorted(self._readied(rows), key=lambda row: -row.length)
        totals, dealt = Totals.of(rows), deal(rows, self.ranks.count, lambda row: row.length)
        return _summed(self.ranks.ask(self._work_through, [_Hand(own, totals, rows[-1], learns) for own in dealt]))

    def _work_through(self, hand: _Hand) -> dict[str, float]:
        def work(tokens: int) -> dict[str, float]:
            self._limit_tokens(tokens)
            self.model.zero_grad()
            own = list(micro_batches(hand.rows, tokens))
            fillers = self._fillers(len(own))
            shares = [self._pass(rows, hand, weight=1) for rows in own]
            for _ in range(fillers):
                self._pass([hand.filler], hand, weight=0)
            return _summed(shares)

        self.model.train(hand.learns)
        with self._computing(), torch.set_grad_enabled(hand.learns):
            return self.sizes.fit("micro_batch_tokens", work)

    def _pass(self, rows: Sequence[Row], hand: _Hand, weight: int) -> dict[str, float]:
        with self.accelerator.autocast():
            measured = self._measure(rows, hand.totals)
        if hand.learns and not measured["loss"].isfinite():
            raise diverged("The loss")
        self._between_passes()
        if hand.learns:
            self.accelerator.backward(weight * measured["loss"])
        return {name: share.item() for name, share in measured.items()}

    def _between_passes(self) -> None:
        if not self.shards:  # Ranks that share a model cannot leave off one at a time.
            self._between()

    def _limit_tokens(self, tokens: int) -> None:
        self._spec = self._spec.model_copy(update={"micro_batch_tokens": tokens})

    def _prepare_dataset(self, dataset: Dataset, *_arguments: Any) -> Dataset:
        return dataset

    def get_train_dataloader(self) -> torch.utils.data.DataLoader[Any]:
        """A tick for each step."""
        ticks: Any = range(self.args.max_steps)
        return torch.utils.data.DataLoader(ticks, batch_size=None, collate_fn=lambda _tick: {})

    def _maybe_log_save_evaluate(self, *_arguments: Any, **_keywords: Any) -> None:
        """Runs after every update, and again as the loop ends."""
        metrics, self._step_metrics = self._step_metrics, {}
        if metrics:
            self._steps.end_step(metrics)


def _summed(shares: Iterable[dict[str, float]]) -> dict[str, float]:
    sums: defaultdict[str, float] = defaultdict(float)
    for share in shares:
        for name, value in share.items():
            sums[name] += value
    return dict(sums)
