"""A policy that says what a test tells it to. Each character is a token, and 0 ends a turn."""

from rewards.context import MethodStates, StepContext
from tests.support.examples import example, reward
from workers.pipeline import Pipeline
from workers.spec import RunSpec
from workers.types import Turn

EXACT, RETURN = {"kind": "exact_match"}, {"kind": "episode_return"}


class Scripted:
    """`script` is the replies in order, or a function of the text so far."""

    end_of_turn = 0

    def __init__(self, script, logprob=None, reading=None):
        replies = None if callable(script) else iter(script)
        self._reply = script if callable(script) else lambda _: next(replies)
        self._logprob, self._reading = logprob, reading
        self.batches = []

    def encode_prompt(self, messages):
        return list(map(ord, "".join(f"{message.content}|" for message in messages)))

    def encode_reply(self, prompt_ids, text):
        return [*map(ord, text), 0]

    def decode(self, token_ids):
        return "".join(chr(token) for token in token_ids if token)

    def token_ends(self, token_ids):
        return [len(self.decode(token_ids[: place + 1])) for place in range(len(token_ids))]

    def observe(self, messages):
        token_ids = [ord("|"), *self.encode_prompt(messages)]
        return Turn(token_ids, messages[0].content, False, [0.0] * len(token_ids))

    def generate(self, requests, temperature, seed):
        self.batches.append([self.decode(request.token_ids) for request in requests])
        said = [
            self.encode_reply((), self._reply(self.decode(one.token_ids)))[: one.max_new_tokens] for one in requests
        ]
        return [Turn(ids, self.decode(ids), True, [-0.5] * len(ids), ended=ids[-1] == 0) for ids in said]

    def logprobs(self, replies, *, untrained=False):
        return [[self._logprob(self.decode(prompt), self.decode(ids))] * len(ids) for prompt, ids in replies]

    def read(self, replies, reading):
        return [self._reading(self.decode(ids), len(ids)) for _, ids in replies]


class Steps:
    """Steps of the real pipeline. The methods' state is saved and read again between them, as on a resume."""

    def __init__(self, *terms, examples=None, **settings):
        spec = RunSpec.model_validate({"model": "m", "prompts_per_step": 1, "max_new_tokens": 2000} | settings)
        self.pipeline = Pipeline(spec, reward(*terms or [EXACT]))
        self._examples = examples or [example("Q", "yes")]
        self._saved, self._step = {}, 0

    def take(self, policy, **options):
        self._step += 1
        self.policy = policy if isinstance(policy, Scripted) else Scripted(policy, **options)
        states = MethodStates(self._saved)
        batch = self.pipeline.collect(self._examples, self.policy, StepContext(self._step, 0, states))
        self._saved = states.dump()
        return batch


def rollouts_of(batch):
    return [rollout for group in batch.groups for rollout in group.rollouts]


def advantages_of(batch):
    return [rollout.advantage for rollout in rollouts_of(batch)]


def trained_text(rollout):
    return "".join(
        chr(token) if token else "$" for token, on in zip(rollout.token_ids, rollout.mask, strict=True) if on
    )
