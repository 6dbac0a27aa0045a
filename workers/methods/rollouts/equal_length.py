from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, cast

from pydantic import Field

from rewards.context import StepContext
from workers.methods.environments.slot import Environment
from workers.methods.rollouts.continuing import beginning_of, joined
from workers.methods.rollouts.independent import open_group
from workers.methods.rollouts.slot import RolloutStrategy
from workers.types import Group, OpenPolicy, Policy, Prompt, Request, Rollout, Sampling, Segment, Turn

if TYPE_CHECKING:
    from workers.spec import RunSpec


@dataclass
class _Tree:
    group: Group
    spare: int  # Replies that no chain has yet claimed.
    pairs: int = 0


@dataclass
class _Chain:
    """Two tracks are about to go on from its beginning."""

    tree: _Tree
    beginning: Turn = field(default_factory=lambda: Turn([], "", True, []))
    segments: list[Segment] = field(default_factory=list)


class EqualLength(RolloutStrategy):
    """Samples two tracks from one beginning, and cuts both where the first ends. The other begins the next pair.

    Every reply is whole, and scored as usual. A segment that several share is trained on in only one of them, and what
    the last track wrote after its cut in none. A group may have one reply fewer than the samples per prompt.
    """

    title = "Equal-length pairs"
    paper = "EqLen, arXiv:2604.17328"
    single_turn_only = True
    makes_segments = True

    kind: Literal["equal_length"] = "equal_length"
    chain: int = Field(
        4, title="Replies a chain", description="Chains are sampled side by side, so shorter is faster.", ge=2, le=4096
    )

    def conflicts(self, spec: RunSpec) -> Iterator[tuple[str, str]]:
        yield from super().conflicts(spec)
        if spec.advantage.kind != "segment_pairs":
            yield "advantage", f"The replies of “{self.title}” share segments. Choose “Within equal-length pairs”."

    def collect(
        self,
        prompts: Sequence[Prompt],
        policy: Policy,
        environment: Environment,
        sampling: Sampling,
        context: StepContext,
    ) -> list[Group]:
        trees = [_Tree(open_group(prompt, policy, 0), sampling.samples_per_prompt) for prompt in prompts]
        abreast, chains = max(sampling.samples_per_prompt // self.chain, 1), list[_Chain]()
        while chains := chains + [new for tree in trees for new in _new_chains(tree, chains, abreast)]:
            requests = [_request(chain, sampling) for chain in chains for _ in range(2)]
            tracks = iter(policy.generate(requests, sampling.temperature, context.random.getrandbits(32)))
            onward = [_cut(chain, [next(tracks), next(tracks)], cast(OpenPolicy, policy)) for chain in chains]
            chains = [chain for chain in onward if chain]
        return [tree.group for tree in trees]


def _new_chains(tree: _Tree, chains: Sequence[_Chain], abreast: int) -> list[_Chain]:
    count = min(abreast - sum(chain.tree is tree for chain in chains), tree.spare // 2)
    tree.spare -= 2 * count
    return [_Chain(tree) for _ in range(count)]


def _request(chain: _Chain, sampling: Sampling) -> Request:
    group, begun = chain.tree.group, chain.beginning.token_ids
    return Request(group.prompt_ids + begun, sampling.tokens_for(group.prompt) - len(begun))


def _cut(chain: _Chain, tracks: list[Turn], policy: OpenPolicy) -> _Chain | None:
    """Keeps the replies that are whole. Returns the chain that the longer track begins, if it may."""
    tree, start = chain.tree, len(chain.beginning.token_ids)
    tracks.sort(key=lambda track: len(track.token_ids))
    end = start + len(tracks[0].token_ids)
    tree.pairs += 1
    for side, track in enumerate(tracks):
        reply, segments = (
            joined(chain.beginning, track, policy),
            [*chain.segments, Segment(tree.pairs, side, start, end)],
        )
        if len(reply.token_ids) > end and tree.spare:
            tree.spare -= 1
            return _Chain(tree, beginning_of(reply, end), segments)
        # The segment that led here has had no reply of its own until this one.
        first = chain.segments[-1].start if chain.segments and not side else start
        reply.trained = [first <= place < end for place in range(len(reply.token_ids))]
        tree.group.rollouts.append(Rollout([reply], truncated=not reply.ended, segments=segments))
    return None
