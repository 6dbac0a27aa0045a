"""The playground's errands. Models and rewards run in the inference process; this carries their work to the page."""

import time
from typing import Any

from jobs.inference import PROCESS
from jobs.progress import Abandoned, Progress
from rewards.refusals import Refusal
from rewards.types import CompletionGroup, RewardResult
from webapp.actions.chat_replies import fail_reply, finish_reply, record_scores, record_text
from webapp.actions.chats import ScoreChat
from webapp.actions.saved_prompts import save_prompt
from webapp.candidates import candidate_for_page
from webapp.models import Chat, ChatReply, ChatTurn, Errand, RewardVersion
from webapp.queries.chats import example_for, turns_of
from webapp.queries.rewards import ready_to_score
from workers.inference.requests import ScoredGroups, ScoreGroups, WriteReply, Written

_SECONDS_BETWEEN_WRITES = 0.1


def _answer(errand: Errand, progress: Progress) -> dict[str, Any]:
    reply = ChatReply.objects.select_related("turn__chat").filter(errand=errand, ending="").first()
    if reply is None:
        return {}
    due = 0.0

    def store(text: str) -> None:
        nonlocal due
        if time.monotonic() >= due:
            if not record_text(errand, text):
                raise Abandoned
            due = time.monotonic() + _SECONDS_BETWEEN_WRITES

    try:
        written = PROCESS.ask(_request_for(reply).model_dump(mode="json"), progress, store)
    except Refusal as refusal:
        fail_reply(errand, refusal.message)
    else:
        finish_reply(errand, Written.model_validate(written))
    return {}


def _request_for(reply: ChatReply) -> WriteReply:
    turn = reply.turn
    candidate = candidate_for_page(reply.key)  # Its checkpoint may have been pruned while this was queued.
    run = candidate.start_of or candidate.run
    as_trained = run.spec.model_dump(include={"precision", "tuning"}) if run else {}
    return WriteReply(
        model=candidate.model,
        revision=candidate.revision,
        prompt=example_for(list(turns_of(turn.chat)), turn.number, reply.side).prompt,
        **turn.settings.model_dump(exclude={"system_prompt"}),
        **as_trained,
    )


def _score(errand: Errand, progress: Progress) -> dict[str, Any]:
    chat = Chat.objects.filter(pk=ScoreChat.model_validate(errand.request).chat).first()
    if chat is None or chat.reward_version is None:
        return {}
    turns = list(turns_of(chat))
    for turn in reversed(turns):
        if ChatTurn.objects.filter(pk=turn.pk, scoring=errand).exists():
            try:
                record_scores(errand, turn, _results(chat.reward_version, turns, turn, progress))
            except Refusal as refusal:
                record_scores(errand, turn, {}, refusal.message)
    return {}


def _results(
    reward: RewardVersion, turns: list[ChatTurn], turn: ChatTurn, progress: Progress
) -> dict[int, RewardResult]:
    replies = [reply for reply in turn.replies.all() if reply.was_given]
    groups = [CompletionGroup(example_for(turns, turn.number, reply.side), [reply.completion]) for reply in replies]
    # Replies to one and the same conversation are a group, which a term may compare.
    if len(groups) == 2 and groups[0].example == groups[1].example:
        groups = [CompletionGroup(groups[0].example, [reply.completion for reply in replies])]
    request = ScoreGroups(reward=ready_to_score(reward.spec), groups=groups)
    scored = ScoredGroups.model_validate(PROCESS.ask(request.model_dump(mode="json"), progress))
    results = [result for group in scored.results for result in group]
    return {reply.pk: result for reply, result in zip(replies, results, strict=True)}


def _save(errand: Errand, progress: Progress) -> dict[str, Any]:
    return save_prompt(errand, progress.report)


HANDLERS = {"answer_in_chat": _answer, "score_chat": _score, "save_prompt": _save}
