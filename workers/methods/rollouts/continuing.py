"""Replies that go on from a beginning which they did not write."""

from dataclasses import replace

from workers.types import OpenPolicy, Turn


def beginning_of(turn: Turn, length: int) -> Turn:
    """Its first tokens. The text is left for `joined` to work out."""
    likeliest = turn.likeliest and turn.likeliest[:length]
    return Turn(turn.token_ids[:length], "", True, turn.sampler_logprobs[:length], ended=False, likeliest=likeliest)


def joined(beginning: Turn, rest: Turn, policy: OpenPolicy) -> Turn:
    """One reply, which is trained on only where `rest` begins."""
    if not beginning.token_ids:
        return rest
    token_ids = beginning.token_ids + rest.token_ids
    return replace(
        rest,
        token_ids=token_ids,
        text=policy.decode(token_ids),
        sampler_logprobs=beginning.sampler_logprobs + rest.sampler_logprobs,
        likeliest=rest.likeliest and (beginning.likeliest or [[] for _ in beginning.token_ids]) + rest.likeliest,
        trained=[False] * len(beginning.token_ids) + rest.mask,
    )
