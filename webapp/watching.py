"""Notices changes to a run for the pages that show it: one poller for each run in each web process."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field

from channels.db import database_sync_to_async
from channels.layers import get_channel_layer
from django.db import Error

from webapp.actions.notifications import run_channel
from webapp.models import Run
from webapp.queries.audits import RunAudit
from webapp.queries.chart_points import width_for
from webapp.queries.dashboard import dashboard_runs, data_fragment, shared_fragments

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
# With Redis to announce changes, polling only covers for a lost announcement.
_FALLBACK_POLL_SECONDS = 2.0

Update = tuple[int, dict[str, str]]
Position = tuple[int, int | None]  # A page's sequence number, and how many steps each of its points stands for.


@dataclass(frozen=True)
class _Rendered:
    run: Run
    audit: RunAudit
    fragments: Mapping[str, str]


@dataclass
class _Change:
    """It is rendered once for all pages, and its chart points once for all that are at the same position."""

    sequence: int
    superseded: asyncio.Event = field(default_factory=asyncio.Event)
    rendered: _Rendered | None = None
    updates: dict[Position, asyncio.Task[tuple[Position, dict[str, str]]]] = field(default_factory=dict)


class RunWatch:
    def __init__(self, run_id: int) -> None:
        self.viewers = 0
        self._run_id = run_id
        self._change = _Change(-1)
        self._announced = asyncio.Event()
        self._tasks = [asyncio.create_task(self._poll()), asyncio.create_task(self._listen())]

    async def update_after(self, sequence: int) -> Update:
        (reached, _), fragments = await self.update_for((sequence, None))
        return reached, fragments

    async def update_for(self, position: Position) -> tuple[Position, dict[str, str]]:
        """Waits until the run is past the position. Returns the fragments, and where they leave the page."""
        while (change := self._change).sequence <= position[0]:
            await change.superseded.wait()
        if position not in change.updates:
            change.updates[position] = asyncio.create_task(database_sync_to_async(self._render)(change, position))
        try:
            return await asyncio.shield(change.updates[position])
        except Error:
            change.updates.pop(position, None)
            raise

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _render(self, change: _Change, position: Position) -> tuple[Position, dict[str, str]]:
        """Calls take turns on one thread."""
        if change.rendered is None:
            run = dashboard_runs().get(pk=self._run_id)
            audit = RunAudit(run)
            change.rendered = _Rendered(run, audit, shared_fragments(run, audit))
        run, audit = change.rendered.run, change.rendered.audit
        fragments = {**change.rendered.fragments, "data": data_fragment(run, audit, *position)}
        return (run.sequence, width_for(run.step)), fragments

    async def _poll(self) -> None:
        read = database_sync_to_async(Run.objects.filter(pk=self._run_id).values_list("sequence", flat=True).get)
        while True:
            self._announced.clear()
            try:
                sequence = await read()
            except Error as error:
                logger.warning("Could not poll run %d: %s", self._run_id, error)
                sequence = self._change.sequence
            if sequence != self._change.sequence:
                self._change.superseded.set()
                self._change = _Change(sequence)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_FALLBACK_POLL_SECONDS if get_channel_layer() else _POLL_SECONDS):
                    await self._announced.wait()

    async def _listen(self) -> None:
        layer = get_channel_layer()
        if layer is None:
            return
        try:
            channel = await layer.new_channel()
            await layer.group_add(run_channel(self._run_id), channel)
            try:
                while True:
                    await layer.receive(channel)
                    self._announced.set()
            finally:
                await layer.group_discard(run_channel(self._run_id), channel)
        except Exception as error:
            logger.warning("Could not listen to Redis (%s). Live pages will poll.", error)


_watches: dict[int, RunWatch] = {}


@contextlib.asynccontextmanager
async def watching(run_id: int) -> AsyncIterator[RunWatch]:
    watch = _watches[run_id] = _watches.get(run_id) or RunWatch(run_id)
    watch.viewers += 1
    try:
        yield watch
    finally:
        watch.viewers -= 1
        if not watch.viewers:
            _watches.pop(run_id).close()
