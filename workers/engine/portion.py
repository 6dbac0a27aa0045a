"""One rank's lessons for a step, which can be packed again in smaller micro-batches between its updates."""

from collections.abc import Sequence
from itertools import count, groupby

import torch
from torch import Tensor

from workers.engine.packing import Limits, MicroBatch, pack
from workers.pipeline import Lesson, Share
from workers.types import Continuation, Rollout, Turn


class Portion:
    def __init__(self, lessons: Sequence[Lesson]) -> None:
        self._weights = [share.weight for lesson in lessons for share in lesson.shares]
        # A share's weight is the one number that packing carries along for each rollout, so its place travels there.
        places = count()
        self._lessons = [
            Lesson(lesson.prompt_ids, [Share(share.rollout, next(places)) for share in lesson.shares])
            for lesson in lessons
        ]
        self._limits: Limits | None = None
        self._packed: list[tuple[list[int], MicroBatch]] = []

    @classmethod
    def of_replies(cls, replies: Sequence[Continuation]) -> "Portion":
        """For a pass that only reads. Neighbours with one prompt share it."""
        return cls(
            [
                Lesson(list(prompt_ids), [Share(bare_rollout(reply_ids), 0.0) for _, reply_ids in own])
                for prompt_ids, own in groupby(replies, key=lambda reply: reply[0])
            ]
        )

    def packed(self, limits: Limits, device: torch.device) -> list[tuple[list[int], MicroBatch]]:
        """Each comes with its rollouts' places among all of the portion's."""
        if limits != self._limits:
            # After a step's first update, the weights that gave these are gone.
            old = self._old_logprobs()
            self._packed = [self._weighed(each, old) for each in pack(self._lessons, limits, device)]
            self._limits = limits
        return self._packed

    def _old_logprobs(self) -> dict[int, Tensor]:
        return {
            place: logprobs_T[present_T]
            for places, micro_batch in self._packed
            if micro_batch.old_logprobs_BT is not None
            for place, logprobs_T, present_T in zip(
                places, micro_batch.old_logprobs_BT, micro_batch.present_BT, strict=True
            )
        }

    def _weighed(self, micro_batch: MicroBatch, old: dict[int, Tensor]) -> tuple[list[int], MicroBatch]:
        places = micro_batch.weights_B1[:, 0].long().tolist()
        micro_batch.weights_B1 = micro_batch.weights_B1.new_tensor([[self._weights[place]] for place in places])
        if all(place in old for place in places):
            micro_batch.old_logprobs_BT = micro_batch.by_rollout(torch.cat([old[place] for place in places]))
        return places, micro_batch


def filler(limits: Limits, device: torch.device) -> MicroBatch:
    """It counts for nothing, and takes a rank through the same layers as those that still have work."""
    return pack([Lesson([0, 0], [Share(bare_rollout([0]), 0.0)])], limits, device)[0]


def bare_rollout(token_ids: Sequence[int]) -> Rollout:
    return Rollout([Turn(list(token_ids), "", by_policy=True, sampler_logprobs=[0.0] * len(token_ids))])
