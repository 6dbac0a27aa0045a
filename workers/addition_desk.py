"""The engine's side of additions: it hears experts' decisions, and reports what is new or has changed."""

from collections.abc import Callable, Sequence

from rewards.additions import Decision
from rewards.context import MethodStates
from workers.commands import DecideAddition
from workers.events import Acknowledged, Added, AdditionRecord, Event
from workers.folder import RunFolder

_RECORDS_AN_EVENT = 200


class AdditionDesk:
    """Each attempt reads every command and reports every addition, so that no crash or fork can lose one."""

    def __init__(
        self, folder: RunFolder, holding: bool, places: Sequence[int], report: Callable[[Event], object]
    ) -> None:
        """`places` gives each training example's index in the whole dataset."""
        self._commands = folder.commands()
        self._commands_read = 0
        self._holding = holding
        self._places = places
        self._report = report
        self._reported: dict[str, Decision | None] = {}

    def heed(self, states: MethodStates, step: int) -> bool:
        """Before a step. Returns whether the states have changed."""
        changed = (states.has_additions or self._holding) and states.additions.holding != self._holding
        if changed:
            states.additions.holding = self._holding
        latest: dict[str, bool] = {}
        for number, command in self._commands.read(after=self._commands_read):
            self._commands_read = number
            if isinstance(command, DecideAddition):
                latest[command.key] = command.approved
                self._report(Acknowledged(command=number))
        for key, approved in latest.items():
            decisions = states.additions.decisions
            if key not in decisions or decisions[key].approved != approved:
                decisions[key], changed = Decision(approved=approved, from_step=step), True
        return changed

    def report(self, states: MethodStates) -> None:
        if not states.has_additions:
            return
        log = states.additions
        news = [
            AdditionRecord(addition=one, example_index=self._places[one.example], decision=log.decisions.get(one.key))
            for additions in log.by_example.values()
            for one in additions
            if one.key not in self._reported or self._reported[one.key] != log.decisions.get(one.key)
        ]
        news.sort(key=lambda record: record.addition.step)
        self._reported |= {record.addition.key: record.decision for record in news}
        for start in range(0, len(news), _RECORDS_AN_EVENT):
            self._report(Added(records=news[start : start + _RECORDS_AN_EVENT]))
