import json
from collections.abc import Callable, Iterator
from random import Random
from typing import Literal

import regex
from pydantic import Field, model_validator

from rewards.calculator import calculate
from rewards.context import StepContext
from rewards.programs.cells import run_cell
from rewards.registry import ADVANCED, Needs
from rewards.types import Completion, Example
from workers.methods.environments.slot import Episode, MultiTurn, Observation, Outcome
from workers.prompting import with_system
from workers.types import ToolCall

_HOW = {
    "calculator": "For arithmetic, write <calculator>12 * (3 + 4)</calculator>.",
    "python": "To run Python, write <python>print(12 * 7)</python>.",
}
_THEN = "Then stop, and you will be given the result. A reply with no call is your final answer."
# A turn that was cut off may lack the closing tag of its JSON, which is still whole.
_CALL = regex.compile(
    r"<(calculator|python)>(.*?)</\1>|<tool_call>(.*?)(?:</tool_call>|$)", regex.DOTALL | regex.IGNORECASE
)
_FENCE = regex.compile(r"^\s*```\w*[ \t]*\n|\n[ \t]*```\s*$")
_MOST_CALLS = 8


class Tools(MultiTurn):
    """The model may call a calculator and sandboxed Python. Its first reply with no call is the answer that terms read.

    A call is `<calculator>…</calculator>` or `<python>…</python>`, or a `<tool_call>` with a JSON name and arguments,
    as many chat models write. Each Python call starts afresh, with no network and no outside files, and gives what it
    printed and the value of a last expression. A failed call gives its error. The return is the sum of the turns'
    rewards, which is 0 less what calls cost.
    """

    title = "Tools"
    steps_at_once = 8
    charts = {
        "turns": "Of the model's, in an episode.",
        "tool_calls": "In an episode.",
        "failed_call_share": "Calls that gave an error.",
    }

    kind: Literal["tools"] = "tools"
    max_turns: int = Field(4, title="Most turns", description="Of the model's, its answer included.", ge=1, le=1000)
    calculator: bool = Field(True, title="Calculator")
    python: bool = Field(True, title="Python")
    explain: bool = Field(True, title="Explain the tools", description="In the system prompt. Turn off if yours does.")
    call_cost: float = Field(0.0, title="Cost of a call", ge=0)
    failure_cost: float = Field(0.1, title="Cost of a failed call", ge=0)
    call_seconds: float = Field(5.0, title="Seconds a call", gt=0, le=600, json_schema_extra=ADVANCED)
    call_megabytes: int = Field(512, title="Memory for a call (MB)", ge=64, le=65_536, json_schema_extra=ADVANCED)
    result_characters: int = Field(
        500, title="Longest result", description="In characters.", ge=20, json_schema_extra=ADVANCED
    )

    @model_validator(mode="after")
    def _has_a_tool(self) -> "Tools":
        if not (self.calculator or self.python):
            raise ValueError("Turn on the calculator, Python, or both.")
        return self

    def needs(self) -> Needs:
        return Needs(sandbox=self.python)

    def pose(self, example: Example, chance: Random, context: StepContext) -> Example:
        return with_system(example, " ".join([*map(_HOW.__getitem__, self._tools()), _THEN]) * self.explain)

    def begin(self, example: Example, chance: Random, context: StepContext) -> Episode:
        return _Session(self)

    def call(self, tool: str, given: str) -> ToolCall:
        # JSON can spell half of a surrogate pair, which no file could hold.
        tool, given = (text.encode(errors="replace").decode() for text in (tool, given))
        tools = self._tools()
        try:
            if tool not in tools:
                raise ValueError(f"Call {' or '.join(tools)}, as in {_HOW[next(iter(tools))].partition('write ')[2]}")
            result, failed = tools[tool](given) or "(nothing was printed)", False
        except ValueError as error:
            result, failed = f"Error: {error}", True
        most = self.result_characters
        return ToolCall(tool, given, result if len(result) <= most else f"{result[:most]}… (cut)", failed)

    def _tools(self) -> dict[str, Callable[[str], str]]:
        def python(code: str) -> str:
            return run_cell(_FENCE.sub("", code), self.call_seconds, self.call_megabytes)

        both: dict[str, Callable[[str], str]] = {"calculator": calculate, "python": python}
        return {name: tool for name, tool in both.items() if getattr(self, name)}


class _Session:
    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._calls: list[ToolCall] = []

    def step(self, reply: str) -> Observation:
        calls = [self._tools.call(*each) for each in list(calls_in(Completion(reply).answer))[:_MOST_CALLS]]
        if not calls:
            return Observation()
        self._calls += calls
        cost = sum(self._tools.failure_cost if call.failed else self._tools.call_cost for call in calls)
        results = "\n".join(f"<tool_response>\n{call.result}\n</tool_response>" for call in calls)
        return Observation.saying(results, reward=0.0 - cost, speaker="tool", calls=calls)

    def settle(self) -> Outcome:
        failed = sum(call.failed for call in self._calls) / len(self._calls) if self._calls else None
        return Outcome(metrics={"tool_calls": len(self._calls), "failed_call_share": failed})


def calls_in(reply: str) -> Iterator[tuple[str, str]]:
    """Each tool's name and what it is given. One that cannot be read has no name."""
    for tag, given, written in _CALL.findall(reply):
        if tag:
            yield tag.lower(), given
            continue
        try:
            call = json.loads(written)
            arguments = call.get("arguments", call.get("parameters"))
            (given,) = (json.loads(arguments) if isinstance(arguments, str) else arguments).values()
            yield str(call["name"]).lower(), str(given)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            yield "", written
