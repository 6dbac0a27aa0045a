"""Lays a step's rollouts out as micro-batches, computing shared text once where the model allows.

Then a micro-batch is one row: what all its prompts begin with, and each prompt's remainder followed by its completions.
Positions and a mask give every completion the numbers of a row of its own. Otherwise each does have its own row.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import PreTrainedModel

from workers.engine.architectures import shareable_length
from workers.engine.tree_mask import Block, Tree
from workers.pipeline import Lesson, Share
from workers.spec import RunSpec
from workers.types import Rollout

# A plain row joins a micro-batch only while it is at least this share of the longest there, which bounds the padding.
_LEAST_FILL = 0.85
# Short completions are attended over together, up to this many tokens, since each call has a cost of its own.
_BLOCK_TOKENS = 128
# On a GPU, one masked call is cheaper than many small ones while the row is within this many times the model's width.
_DENSE_WIDTHS = 4
_NEVER = -100.0  # A log-probability. Infinity would turn masked sums into NaN.


@dataclass(frozen=True)
class Limits:
    micro_batch_tokens: int
    shareable_length: float
    hidden_size: int

    @classmethod
    def of(cls, spec: RunSpec, model: PreTrainedModel, *others: PreTrainedModel) -> "Limits":
        """`others` read the same micro-batches."""
        return cls(
            micro_batch_tokens=spec.micro_batch_tokens,
            shareable_length=min(map(shareable_length, (model, *others))) if spec.share_prompts else 0,
            hidden_size=model.get_input_embeddings().weight.shape[1],
        )


@dataclass
class Row:
    prompt_ids: list[int]
    shares: list[Share]

    @property
    def length(self) -> int:
        return len(self.prompt_ids) + sum(_input_length(share) for share in self.shares)


@dataclass
class MicroBatch:
    """R rows of L tokens that hold B rollouts; N is the number of completion tokens in them."""

    token_ids_RL: Tensor
    positions_RL: Tensor
    segments_RL: Tensor | None  # 0 on prompts, and a number for each completion. None where nothing is shared.
    predictors_N: Tensor  # For each completion token, the place in the flattened rows whose output predicts it.
    targets_N: Tensor
    present_BT: Tensor
    mask_BT: Tensor
    advantages_BT: Tensor
    sampler_logprobs_BT: Tensor
    weights_B1: Tensor
    old_logprobs_BT: Tensor | None = None
    reference_logprobs_BT: Tensor | None = None
    tree: Tree | None = None
    masks_densely: bool = False
    # These are None unless some rollout has them.
    sampler_unknown_B1: Tensor | None = None
    imitated_B1: Tensor | None = None
    top_ids_NK: Tensor | None = None
    top_logprobs_NK: Tensor | None = None

    def attention_mask(self, dtype: torch.dtype) -> Tensor | None:
        if self.tree is None:
            return None  # Padding is on the right, where causal attention already hides it.
        return self.tree.dense(dtype) if self.masks_densely else self.tree.mask(dtype)

    def by_rollout(self, values_N: Tensor) -> Tensor:
        return values_N.new_zeros(self.present_BT.shape).masked_scatter(self.present_BT, values_N)

    def by_rollout_and_rank(self, values_NK: Tensor) -> Tensor:
        empty_BTK = values_NK.new_zeros(*self.present_BT.shape, values_NK.shape[1])
        return empty_BTK.masked_scatter(self.present_BT[..., None], values_NK)


def pack(lessons: Iterable[Lesson], limits: Limits, device: torch.device) -> list[MicroBatch]:
    sharing: list[Row] = []
    plain: list[Row] = []
    for lesson in lessons:
        for share in sorted(lesson.shares, key=_input_length):
            row = Row(lesson.prompt_ids, [share])
            (sharing if row.length < limits.shareable_length else plain).append(row)
    return [
        *(_shared_row(rows, limits, device) for rows in _filled(sharing, limits.micro_batch_tokens)),
        *(_plain_rows(rows, device) for rows in _of_like_length(plain, limits.micro_batch_tokens)),
    ]


def common_length(prompts: Sequence[Sequence[int]]) -> int:
    """How many tokens they all begin with, leaving each at least one of its own."""
    most = min(map(len, prompts)) - 1
    return next((at for at in range(most) if any(prompt[at] != prompts[0][at] for prompt in prompts)), most)


def _filled(singles: Sequence[Row], most_tokens: int) -> Iterator[list[Row]]:
    """Prompts that begin alike go together. One whose completions overfill a micro-batch is repeated in the next."""
    rows: list[Row] = []
    unshared = common = 0
    for single in sorted(singles, key=lambda row: row.prompt_ids):
        same_prompt = bool(rows) and rows[-1].prompt_ids == single.prompt_ids
        if same_prompt:
            unshared += _input_length(single.shares[0])
        else:
            unshared += single.length
            common = common_length([row.prompt_ids for row in (*rows[:1], single)])  # Sorted, so the ends decide.
        if rows and unshared - common * (len(rows) - same_prompt) > most_tokens:
            yield rows
            rows, unshared = [single], single.length
        elif same_prompt:
            rows[-1].shares += single.shares
        else:
            rows.append(single)
    if rows:
        yield rows


def _of_like_length(rows: Sequence[Row], most_tokens: int) -> list[list[Row]]:
    batches: list[list[Row]] = []
    for row in sorted(rows, key=lambda row: -row.length):
        width = batches[-1][0].length if batches else 0
        if batches and (len(batches[-1]) + 1) * width <= most_tokens and row.length >= _LEAST_FILL * width:
            batches[-1].append(row)
        else:
            batches.append([row])
    return batches


def _input_length(share: Share) -> int:
    return sum(len(turn.token_ids) for turn in share.rollout.turns) - 1  # The last token predicts nothing.


def _plain_rows(rows: Sequence[Row], device: torch.device) -> MicroBatch:
    width = max(row.length for row in rows)
    token_ids = [row.prompt_ids + row.shares[0].rollout.token_ids[:-1] for row in rows]
    predictors = [
        number * width + at for number, row in enumerate(rows) for at in range(len(row.prompt_ids) - 1, row.length)
    ]
    return _micro_batch(rows, token_ids, [range(row.length) for row in rows], predictors, device)


def _shared_row(rows: Sequence[Row], limits: Limits, device: torch.device) -> MicroBatch:
    if len(rows) == 1 and len(rows[0].shares) == 1:
        return _plain_rows(rows, device)
    common = common_length([row.prompt_ids for row in rows]) if len(rows) > 1 else 0
    token_ids, positions, segments = rows[0].prompt_ids[:common], list(range(common)), [0] * common
    blocks, root = ([Block((common,))], (0,)) if common else ([], ())
    predictors: list[int] = []
    for row in rows:
        prompt = len(row.prompt_ids)
        token_ids += row.prompt_ids[common:]
        positions += range(common, prompt)
        segments += [0] * (prompt - common)
        prompt_end, sees = len(token_ids) - 1, (*root, len(blocks))
        blocks.append(Block((prompt - common,), root))
        for segment, share in enumerate(row.shares, start=1):
            inputs = share.rollout.token_ids[:-1]
            predictors += [prompt_end, *range(len(token_ids), len(token_ids) + len(inputs))]
            token_ids += inputs
            positions += range(prompt, prompt + len(inputs))
            segments += [segment] * len(inputs)
            if inputs:
                joins = blocks[-1].sees == sees and sum(blocks[-1].lengths) + len(inputs) <= _BLOCK_TOKENS
                blocks.append(Block((*(blocks.pop().lengths if joins else ()), len(inputs)), sees))
    micro_batch = _micro_batch(rows, [token_ids], [positions], predictors, device)
    micro_batch.segments_RL, micro_batch.tree = torch.tensor([segments], device=device), Tree(blocks, device)
    micro_batch.masks_densely = device.type != "cpu" and len(token_ids) <= _DENSE_WIDTHS * limits.hidden_size
    return micro_batch


def _micro_batch(
    rows: Sequence[Row],
    token_ids: Sequence[Sequence[int]],
    positions: Sequence[Sequence[int]],
    predictors: Sequence[int],
    device: torch.device,
) -> MicroBatch:
    def padded(lists: Sequence[Sequence[float]], dtype: torch.dtype = torch.float32) -> Tensor:
        longest = max(map(len, lists))
        return torch.tensor([[*items, *[0] * (longest - len(items))] for items in lists], dtype=dtype, device=device)

    shares = [share for row in rows for share in row.shares]
    rollouts = [share.rollout for share in shares]

    def flags(values: Sequence[bool]) -> Tensor | None:
        return torch.tensor(values, device=device)[:, None] if any(values) else None

    top_ids_NK, top_logprobs_NK = _likeliest(rollouts, device)
    return MicroBatch(
        token_ids_RL=padded(token_ids, torch.long),
        positions_RL=padded(positions, torch.long),
        segments_RL=None,
        predictors_N=torch.tensor(predictors, device=device),
        targets_N=torch.tensor([token for rollout in rollouts for token in rollout.token_ids], device=device),
        present_BT=padded([[True] * len(rollout.token_ids) for rollout in rollouts], torch.bool),
        mask_BT=padded([rollout.mask for rollout in rollouts]),
        advantages_BT=padded([rollout.token_advantages for rollout in rollouts]),
        sampler_logprobs_BT=padded(
            [[logprob for turn in rollout.turns for logprob in turn.sampler_logprobs] for rollout in rollouts]
        ),
        weights_B1=padded([[share.weight] for share in shares]),
        sampler_unknown_B1=flags([rollout.sampler_unknown for rollout in rollouts]),
        imitated_B1=flags([rollout.imitated for rollout in rollouts]),
        top_ids_NK=top_ids_NK,
        top_logprobs_NK=top_logprobs_NK,
    )


def _likeliest(rollouts: Sequence[Rollout], device: torch.device) -> tuple[Tensor | None, Tensor | None]:
    """A token that was not sampled gets candidates with no probability."""
    turns = [turn for rollout in rollouts for turn in rollout.turns]
    width = max((len(place) for turn in turns for place in turn.likeliest or ()), default=0)
    if not width:
        return None, None
    places = [place for turn in turns for place in turn.likeliest or [[]] * len(turn.token_ids)]
    filled = [[*place, *[(0, _NEVER)] * (width - len(place))] for place in places]
    top_ids_NK = torch.tensor([[token for token, _ in place] for place in filled], device=device)
    return top_ids_NK, torch.tensor([[max(logprob, _NEVER) for _, logprob in place] for place in filled], device=device)
