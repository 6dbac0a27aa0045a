"""What a term may read besides the replies: earlier terms' scores, and the policy."""

import json
from typing import Literal

import pytest
import torch
from pydantic import Field, ValidationError
from transformers import AutoModelForCausalLM

from rewards.component import Component
from rewards.context import StepContext
from rewards.derived import DerivedComponent
from rewards.judges.types import Reply, Unreadable
from rewards.judges.writing import Written
from rewards.registry import TERM, Needs
from rewards.scoring import score_groups
from rewards.spec import RewardSpec
from rewards.types import Completion, CompletionGroup, Score
from tests.support import folders
from tests.support.examples import example, reward
from tests.support.tiny_models import tiny_tokenizer
from workers import pipeline
from workers.commands import Stop


class Doubled(DerivedComponent):
    kind: Literal["doubled"] = "doubled"
    term: str = Field("exact_match", json_schema_extra=TERM)

    def derive(self, batch, context):
        return [Score(2 * one.values[self.term]) for one in batch]


class Asking(Component):
    kind: Literal["asking"] = "asking"

    def needs(self):
        return Needs(policy=True)

    def score_groups(self, groups, context):
        written = context.policy.write([group.example.prompt for group in groups], 4)
        return [[Score(one.token_count)] * len(group.completions) for group, one in zip(groups, written, strict=True)]


def with_term(spec, term):
    return spec.model_copy(update={"terms": (*spec.terms, term)})


def test_a_term_reads_an_earlier_one_and_shares_its_fate():
    spec = with_term(reward({"kind": "exact_match", "only_column": "marked"}), Doubled())
    replies = [Completion("4"), Completion("5")]
    examples = [example(reference="4", marked=1), example(reference="4"), example(marked=1)]
    scored, passed_over, failed = score_groups(spec, [CompletionGroup(one, replies) for one in examples])
    assert [result.terms["doubled"].value for result in scored] == [2, 0]
    assert not passed_over[0].terms["doubled"].applicable
    assert failed[0].terms["doubled"] == Score.unscored("It reads “exact_match”, which is unscored.")


def test_a_term_may_read_only_those_above_it():
    terms = [{"kind": "group_scaled", "term": "exact_match"}, {"kind": "exact_match"}]
    with pytest.raises(ValidationError, match="reads “exact_match”, which must be a term above it"):
        RewardSpec.model_validate({"terms": terms})


def test_outside_a_run_a_term_that_needs_the_policy_leaves_the_others_standing():
    spec = with_term(reward({"kind": "exact_match"}), Asking())
    ((result,),) = score_groups(spec, [CompletionGroup(example(reference="4"), [Completion("4")])], StepContext())
    assert result.value == 1
    assert not result.terms["asking"].applicable


def test_the_policy_gives_the_log_probabilities_of_plain_transformers(tiny_model, tmp_path, monkeypatch):
    seen = []

    def watching(spec, groups, context, **options):
        replies = [(group.example.prompt, reply) for group in groups for reply in group.completions]
        seen.append((replies, context.policy.logprobs(replies), context.policy.logprobs(replies, untrained=True)))
        return score_groups(spec, groups, context, **options)

    monkeypatch.setattr(pipeline, "score_groups", watching)
    folders.train(tmp_path, tiny_model, steps=2, temperature=0.7, learning_rate=0.05)
    model, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_model), tiny_tokenizer()

    def plainly(messages, reply):
        chat = [message.model_dump() for message in messages]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
        logits = model(torch.tensor([[*prompt, *reply.token_ids]])).logits[0, len(prompt) - 1 : -1]
        return pytest.approx(logits.log_softmax(-1)[range(len(logits)), reply.token_ids].tolist(), abs=1e-4)

    (first, present, _), (second, trained, untrained) = seen
    assert present == [plainly(*reply) for reply in first]
    assert untrained == [plainly(*reply) for reply in second]
    assert trained != [plainly(*reply) for reply in second]


def test_a_stop_that_comes_while_a_term_samples_stops_the_run(tiny_model, tmp_path, monkeypatch):
    folder = folders.prepare(tmp_path, tiny_model)

    def stopping(spec, groups, context, **options):
        if context.step == 2:
            folder.commands().append(Stop(attempt=1))
        return score_groups(with_term(spec, Asking()), groups, context, **options)

    monkeypatch.setattr(pipeline, "score_groups", stopping)
    assert folders.attempt(folder).outcome == "stopped"
    assert folder.checkpoint_steps() == [1]


@pytest.mark.parametrize(
    ("text", "read"),
    [(json.dumps({"answer": 42}), "42"), ("<think>41?</think> Paris\n", "Paris"), ('{"answer": ["a", "b"]}', "a\nb")],
)
def test_a_judges_own_text_is_read_with_or_without_json(text, read):
    assert Written("answer", "the answer").read(Reply(text=text), ()) == read


def test_text_that_is_cut_off_is_taken_only_where_that_will_do():
    cut = Reply(text="It begins", cut_off=True)
    assert Written("summary", "a summary", may_be_cut=True).read(cut, ()) == "It begins"
    with pytest.raises(Unreadable):
        Written("answer", "the answer").read(cut, ())
