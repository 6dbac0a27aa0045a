"""What the playground's form holds when a page opens."""

import contextlib
from collections.abc import Mapping
from typing import Any

from rewards.refusals import Refusal
from webapp.candidates import candidate_for_page, offered_candidates
from webapp.models import Chat
from webapp.queries.chat_setups import Source, side_for
from workers.spec import STARTER_MODEL


def for_a_new_chat(asked: Mapping[str, Any]) -> dict[str, Any]:
    """The models that a link names, or else the latest run's before and after, with that run's reward and settings."""
    keys = [key for name in ("first", "second") if (key := asked.get(name, "").strip())]
    if not keys:
        offered = offered_candidates(endpoints=False)
        keys = [offered[0][1][at][0] for at in (-1, 0)] if offered else [STARTER_MODEL]
    values: dict[str, Any] = {}
    for name, key in zip(("first", "second"), keys, strict=False):
        values[name] = key
        with contextlib.suppress(Refusal):  # Sending a message will say what is wrong with it.
            values[name] = side_for(key).key
            if run := candidate_for_page(key).run:
                values |= run.spec.model_dump(include={"thinking", "max_new_tokens"})
                values["reward"] = run.reward_version_id and run.current_reward_version.pk
    return values | ({"reward": asked["reward"]} if asked.get("reward") else {})


def for_going_on(chat: Chat) -> dict[str, Any]:
    turn = chat.turns.reverse()[0]
    keys = dict(zip(("first", "second"), turn.replies.values_list("key", flat=True), strict=False))
    return turn.chosen | keys | {"reward": chat.reward_version_id}


def from_example(source: Source | None) -> dict[str, Any]:
    if source is None:
        return {"source": ""}
    example = source.example
    texts = {"system_prompt": source.system_prompt, "message": example.prompt[-1].content}
    return texts | {"source": source.key, "reference": example.reference}
