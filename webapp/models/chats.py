"""The playground's conversations. The database carries a reply's text from the worker to the page."""

from datetime import timedelta
from functools import cached_property
from typing import Literal

from django.db import models
from django.urls import reverse
from django.utils import timezone
from pydantic import BaseModel, TypeAdapter

from rewards.types import Completion, Example, RewardResult
from webapp.models.errands import Errand, ErrandState
from webapp.models.versions import Authored

_RESULTS = TypeAdapter(RewardResult)
_USUAL_WAIT = timedelta(seconds=8)


class ChatSettings(BaseModel):
    system_prompt: str = ""
    temperature: float = 0
    max_new_tokens: int = 256
    seed: int = 0
    thinking: Literal["auto", "on", "off"] = "auto"


class Chat(Authored):
    title = models.CharField(max_length=120)
    opening = models.JSONField(default=list, help_text="The earlier messages of the example that it began from.")
    source = models.ForeignKey("DatasetVersion", models.SET_NULL, null=True, related_name="+")
    source_split = models.CharField(max_length=20, blank=True)
    source_place = models.PositiveIntegerField(null=True, help_text="Of that example in its split, counted from 1.")
    reward_version = models.ForeignKey("RewardVersion", models.SET_NULL, null=True, related_name="+")
    sequence = models.PositiveIntegerField(default=0, help_text="Raised whenever its owner changes its turns.")
    used_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-used_at", "-pk"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("chat", args=[self.pk])


class ChatTurn(models.Model):
    chat = models.ForeignKey(Chat, models.CASCADE, related_name="turns")
    number = models.PositiveIntegerField()
    asked = models.JSONField(help_text="An example whose prompt is this turn's one message.")
    chosen = models.JSONField(help_text="The ChatSettings that it was answered with.")
    scoring = models.ForeignKey(Errand, models.SET_NULL, null=True, related_name="+")
    scoring_error = models.TextField(blank=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["chat", "number"], name="chat_turn_number")]

    def __str__(self) -> str:
        return f"Turn {self.number} of chat {self.chat_id}"

    @cached_property
    def example(self) -> Example:
        return Example.model_validate(self.asked)

    @property
    def text(self) -> str:
        return self.example.prompt[-1].content

    @property
    def settings(self) -> ChatSettings:
        return ChatSettings.model_validate(self.chosen)

    @property
    def scoring_problem(self) -> str:
        return self.scoring_error or (self.scoring.error if self.scoring else "")


class ReplyEnding(models.TextChoices):
    ENDED = "ended"
    CUT_OFF = "cut_off"
    STOPPED = "stopped"
    FAILED = "failed"


class ChatReply(models.Model):
    turn = models.ForeignKey(ChatTurn, models.CASCADE, related_name="replies")
    side = models.PositiveSmallIntegerField()
    key = models.TextField(help_text="Names its model, as webapp/candidates.py reads it.")
    label = models.TextField()
    errand = models.ForeignKey(Errand, models.SET_NULL, null=True, related_name="+")
    text = models.TextField(blank=True)
    ending = models.CharField(max_length=20, choices=ReplyEnding, blank=True)
    error = models.TextField(blank=True)
    token_count = models.PositiveIntegerField(null=True)
    seconds = models.FloatField(null=True)
    score = models.JSONField(null=True, help_text="A RewardResult, by the chat's reward.")

    class Meta:
        ordering = ["side"]
        constraints = [models.UniqueConstraint(fields=["turn", "side"], name="chat_reply_side")]

    def __str__(self) -> str:
        return f"Reply of {self.label}"

    @property
    def is_pending(self) -> bool:
        return not self.ending and self.errand is not None and self.errand.is_pending

    @property
    def is_overdue(self) -> bool:
        """Whether a worker would normally have taken it by now."""
        errand = self.errand
        return bool(errand and errand.state == ErrandState.QUEUED and timezone.now() - errand.created_at > _USUAL_WAIT)

    @property
    def problem(self) -> str:
        """A worker that dies leaves no ending, and then only the errand knows why."""
        if self.ending or self.is_pending:
            return self.error
        return (self.errand and self.errand.error) or "This reply was interrupted."

    @property
    def was_given(self) -> bool:
        """Whether it is part of its side's history, and can be scored."""
        if self.ending == ReplyEnding.STOPPED:
            return bool(self.text)
        return self.ending in (ReplyEnding.ENDED, ReplyEnding.CUT_OFF)

    @property
    def completion(self) -> Completion:
        return Completion(self.text, self.token_count, truncated=self.ending != ReplyEnding.ENDED)

    @cached_property
    def result(self) -> RewardResult | None:
        return None if self.score is None else _RESULTS.validate_python(self.score)

    @property
    def unscored_because(self) -> str:
        """Unless a term already says."""
        if self.result is None:
            return self.turn.scoring_problem
        a_term_failed = any(term.value is None and term.applicable for term in self.result.terms.values())
        return "" if a_term_failed else self.result.error or ""
