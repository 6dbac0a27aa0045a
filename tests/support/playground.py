"""Chats, through the actions, errands and generation code that the playground's page uses."""

import io
import json

import pytest
from pydantic import TypeAdapter

from jobs import playground
from rewards.refusals import Refusal
from tests.support.errands import run_errands
from webapp.actions.chats import start_chat
from webapp.models import ChatReply, ChatSettings
from webapp.queries.chat_setups import Setup, side_for
from workers.inference.answering import answer
from workers.inference.caller import Caller
from workers.inference.requests import Request


class InThisProcess:
    """Does the inference process's work without starting one, which would take seconds to import torch."""

    def __init__(self):
        self.requests = []

    def ask(self, request, progress, on_text=lambda _: None):
        class Lines(io.BytesIO):
            def write(self, line):
                if "text" in (message := json.loads(line)):
                    on_text(message["text"])

        self.requests.append(request)
        return answer(TypeAdapter(Request).validate_python(request), Caller(Lines()))


def setup_of(*keys, reward=None, **settings):
    return Setup([side_for(str(key)) for key in keys], ChatSettings(**{"max_new_tokens": 16} | settings), reward)


def playground_reply(key, prompt, max_new_tokens=16, **settings):
    """The reply to one message, greedy unless told otherwise. The test needs `transactional_db`."""
    chat = start_chat(setup_of(key, max_new_tokens=max_new_tokens, **settings), prompt, "", None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(playground, "PROCESS", InThisProcess())
        run_errands()
    reply = ChatReply.objects.get(turn__chat=chat)
    if reply.problem:
        raise Refusal(reply.problem)
    return reply.text
