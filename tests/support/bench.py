"""A stage's bench in memory, with no database and no model."""

import random

from rewards.types import Example, Message
from workers.rows import CAME_FROM, changed


def row(prompt, reference=None, system=None, **fields):
    messages = [Message(role="system", content=system)] if system else []
    return Example(prompt=(*messages, Message(role="user", content=prompt)), reference=reference, fields=fields)


def prompts_of(rows):
    return [each.prompt[-1].content for each in rows]


def column_of(rows, column):
    return [each.value(column) for each in rows]


class MemoryBench:
    """Rows come from "row 1", "row 2" and so on. It records what was asked of it.

    `replies` maps an example to its list of Sampled, `vectors` maps a prompt's text to its vector, `judge` maps a
    Question to its Judgement or None, and `labelled` maps "pairs" or "demonstrations" to rows.
    """

    def __init__(
        self,
        rows=(),
        *,
        earlier=(),
        replies=None,
        vectors=None,
        judge=lambda question: None,
        asked_before=(),
        labelled=None,
        baseline=None,
        seed=0,
    ):
        self.random = random.Random(seed)
        self._rows, self._earlier = _marked(rows, "row"), _marked(earlier, "earlier")
        self._replies, self._vectors, self._judge = replies, vectors, judge
        self._asked_before, self._labelled, self._baseline = set(asked_before), labelled or {}, baseline or {}
        self.facts, self.sampled, self.embedded, self.questions = {}, [], [], []
        self.sampling = self.embedding = self.embedder = self.asking = self.queues = None
        self.trained = False

    def perform(self, stage):
        return list(stage.perform(self) or ())

    def rows(self):
        return self._rows

    def earlier_rows(self):
        return self._earlier

    def sample(self, prompts, sampling, *, scored, max_new_tokens=0):
        self.sampled, self.sampling = list(prompts), sampling
        return [self._replies(prompt) for prompt in prompts]

    def embed(self, examples, embedding, model=""):
        self.embedded, self.embedding, self.embedder = list(examples), embedding, model
        return [self._vectors[text] for text in prompts_of(examples)]

    def train(self):
        self.trained = True

    def ask(self, questions, asking):
        self.questions, self.asking = list(questions), asking
        return [self._judge(question) for question in questions]

    def asked_before(self):
        return self._asked_before

    def labelled_rows(self, form, queues):
        self.queues = tuple(queues)
        return list(self._labelled.get(form, ()))

    def baseline(self, column):
        return dict(self._baseline)

    def note(self, label, value):
        self.facts[label] = value


def _marked(rows, name):
    return [changed(each, **{CAME_FROM: [f"{name} {number}"]}) for number, each in enumerate(rows, 1)]
