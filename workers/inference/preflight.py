"""The checks before a launch that need the model: its tokenizer and shape, and on request a few real groups."""

import math
import time
from collections.abc import Iterator, Sequence
from itertools import islice

from transformers import PreTrainedTokenizerBase

from rewards.context import StepContext
from rewards.loading_lock import LOADING
from rewards.readiness import require_keys, require_ready, require_sandbox_for
from rewards.refusals import Refusal
from workers import distilling
from workers.engine.chat import Chat
from workers.engine.loading import context_length, load_outline
from workers.engine.teachers import check_teacher
from workers.examples import ExampleFile
from workers.failure import RunFailure
from workers.inference.caller import Caller
from workers.inference.memory import Shape, memory_finding
from workers.inference.requests import Finding, Findings, Preflight, Split
from workers.inference.sampling import policy_for
from workers.inference.stored_preflight import stored_reply_findings
from workers.inference.trial_groups import describe_groups
from workers.inference.tuning_preflight import tuning_findings
from workers.methods.objectives.distillation import Distillation
from workers.methods.objectives.grpo import Grpo
from workers.methods.objectives.offline import Offline
from workers.methods.objectives.two_roles import TwoRoles
from workers.pipeline import Pipeline
from workers.records import group_record
from workers.role_view import LentRole
from workers.spec import RunSpec


def preflight(request: Preflight, caller: Caller) -> Findings:
    spec = request.spec
    caller.report(f"Reading the tokenizer and shape of {spec.model}")
    if isinstance(spec.objective, Offline):
        return Findings(findings=[*_readiness(request), *stored_reply_findings(request), *_held_out_prompts(request)])
    with LOADING:
        outline, tokenizer = load_outline(spec.model)
    chat, context = Chat(outline, tokenizer, spec.thinking), context_length(outline)
    lengths = _prompt_lengths(spec, chat, request.splits)

    longest = min(max(lengths.values()), context or max(lengths.values()))
    # A prompt that overfills the student's context has its own finding, or is skipped.
    row = min(longest + spec.max_new_tokens, context or longest + spec.max_new_tokens)
    teacher_findings, teachers = _teachers(request, tokenizer, row, caller)
    tuning = tuning_findings(spec, outline)
    findings = [*_readiness(request), *teacher_findings, _length_finding(spec, lengths, context), *tuning]
    if all(finding.level == "good" for finding in tuning):
        findings.append(memory_finding(spec, Shape.of(outline), longest, request.hardware, teachers))
    can_try = isinstance(spec.objective, Distillation) or (
        isinstance(spec.objective, Grpo | TwoRoles) and request.reward
    )
    if not (request.groups and can_try) or any(finding.level == "error" for finding in findings):
        return Findings(findings=findings)
    return _with_real_groups(request, findings, chat, context, caller)


def _prompt_lengths(spec: RunSpec, chat: Chat, splits: Sequence[Split]) -> dict[str, int]:
    lengths = {}
    for split in splits:
        examples = ExampleFile(split.path)
        for index in split.longest_prompts:
            prompt = spec.longest_prompt(examples[index], training=split is splits[0])
            lengths[f"{split.name} example {index + 1:,}"] = len(chat.encode_prompt(prompt))
    return lengths


def _held_out_prompts(request: Preflight) -> Iterator[Finding]:
    """A run on stored replies answers only these, and only for a reward to score."""
    spec, held_out = request.spec, request.splits[1:]
    if request.reward and spec.evaluate and held_out and spec.objective.makes == "model":
        with LOADING:
            outline, tokenizer = load_outline(spec.model)
        lengths = _prompt_lengths(spec, Chat(outline, tokenizer, spec.thinking), held_out)
        finding = _length_finding(spec, lengths, context_length(outline))
        yield finding.model_copy(update={"subject": "Held-out prompts"})


def _readiness(request: Preflight) -> Iterator[Finding]:
    try:
        if request.reward:
            require_ready(request.reward)
    except Refusal as refusal:
        yield Finding(subject="Reward", level="error", text=refusal.message)
    try:
        require_keys(request.spec.judges())
        require_sandbox_for(request.spec.methods())
    except Refusal as refusal:
        yield Finding(subject="Methods", level="error", text=refusal.message)


def _teachers(
    request: Preflight, tokenizer: PreTrainedTokenizerBase, longest: int, caller: Caller
) -> tuple[list[Finding], list[Shape]]:
    findings, shapes = [], []
    spec, terms = request.spec, request.reward.terms if request.reward else ()
    distilled = spec.objective.models if isinstance(spec.objective, Distillation) else ()
    for name in dict.fromkeys(
        [*distilled, *spec.teachers, *(name for term in terms for name in term.needs().teachers)]
    ):
        caller.report(f"Reading the tokenizer and shape of {name}")
        try:
            with LOADING:
                shapes.append(Shape.of(check_teacher(name, tokenizer, longest)))
            findings.append(Finding(subject="Teacher", level="good", text=f"“{name}” has the student's tokenizer."))
        except RunFailure as failure:
            findings.append(Finding(subject="Teacher", level="error", text=str(failure)))
    return findings, shapes


def _length_finding(spec: RunSpec, lengths: dict[str, int], context: int | None) -> Finding:
    place = max(lengths, key=lengths.__getitem__)
    longest = lengths[place]
    if context is None or longest + spec.max_new_tokens <= context:
        room = f", and the model's context is {context:,}" if context else ""
        return Finding(subject="Prompt length", level="good", text=f"The longest prompt has {longest:,} tokens{room}.")
    over = sum(length + spec.max_new_tokens > context for length in lengths.values())
    text = (
        f"{over:,} of the {len(lengths):,} longest prompts do not fit the model's context of {context:,} with "
        f"{spec.max_new_tokens:,} new tokens. The longest, {place}, has {longest:,}."
    )
    if spec.skip_long_prompts:
        return Finding(subject="Prompt length", level="warning", text=f"{text} They will be skipped.")
    shorter = f"Set max new tokens to {context - longest:,}, or turn" if longest < context else "Turn"
    return Finding(
        subject="Prompt length", level="error", text=f"{text} {shorter} on “Skip prompts that are too long”."
    )


def _with_real_groups(
    request: Preflight, findings: list[Finding], chat: Chat, context: int | None, caller: Caller
) -> Findings:
    spec = request.spec
    few = spec.model_copy(update={"prompts_per_step": request.groups, "max_refills": 0})
    step = StepContext(1, spec.seed, ledger=caller.ledger)
    examples = ExampleFile(request.splits[0].path)
    drawn = (examples[index] for index in step.random.sample(range(len(examples)), min(len(examples), 1000)))
    room = (context or math.inf) - spec.max_new_tokens
    short = (one for one in drawn if len(chat.encode_prompt(spec.longest_prompt(one, training=True))) <= room)
    fitting = list(islice(short, request.groups))
    if not fitting:
        raise Refusal("None of the prompts that were drawn fits the model's context.")
    with policy_for(spec, caller.report) as policy:
        started = time.perf_counter()
        if isinstance(spec.objective, Distillation):
            groups = distilling.collect(few, request.reward, fitting, policy, step).groups
        else:
            assert request.reward
            step.second_role = LentRole(few, policy, step) if spec.objective.has_second_role else None
            groups = Pipeline(few, request.reward).collect(fitting, policy, step).groups
        seconds = time.perf_counter() - started
    findings += describe_groups(spec, groups, step.ledger.total(), policy.seconds_sampling, seconds)
    return Findings(findings=findings, groups=[group_record(group) for group in groups])
