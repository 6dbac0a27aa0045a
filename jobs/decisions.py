"""Passes experts' decisions on additions to the engine, as commands."""

from webapp.actions.additions import note_sent
from webapp.models import Run
from workers.commands import DecideAddition


def pass_on_decisions(run: Run, *, check_all: bool = False) -> None:
    """An attempt begins with `check_all`, since its folder may be an older copy than the database."""
    decided = run.additions.exclude(approved=None) if check_all else run.additions.filter(unsent=True)
    if not (additions := list(decided.only("run", "key", "approved", "unsent").order_by("decided_at"))):
        return
    commands = run.folder.commands()
    sent = {one.key: one.approved for _, one in commands.read() if isinstance(one, DecideAddition)}
    for addition in additions:
        if sent.get(addition.key) != addition.approved:
            commands.append(DecideAddition(key=addition.key, approved=bool(addition.approved)))
        if addition.unsent:
            note_sent(addition)
