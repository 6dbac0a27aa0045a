"""A switch of reward, where the attempt before may have been on another host."""

from concurrent.futures import Future, wait
from functools import partial

from rewards.spec import RewardSpec
from webapp.artefacts import StoreError, has_store
from webapp.artefacts.named_models import reward_here
from webapp.artefacts.store import Missing
from webapp.models import RewardSwitch, Run
from webapp.monitoring.background import in_background
from workers.events import Switched
from workers.folder import RunFolder

# Long enough to find that nothing is lacking, and well within the shortest lease.
_PATIENCE_SECONDS = 0.5


def journal_decisions(run: Run, folder: RunFolder) -> None:
    """The database hears of a decision before the store does, and the engine must not make it a second time."""
    journal = folder.switches()
    known = {outcome.switch for _, outcome in journal.read()}
    sent = {getattr(command, "switch", None) for _, command in folder.commands().read()}
    for switch in run.switches.exclude(pk__in=known):
        if switch.from_step is not None or (switch.refusal and switch.pk in sent):
            journal.append(Switched(switch=switch.pk, from_step=switch.from_step, refusal=switch.refusal))


class RewardModels:
    """Fetches those of a new reward while the run trains on."""

    def __init__(self) -> None:
        self._fetching: dict[int, Future[RewardSpec]] = {}

    def are_here(self, switch: RewardSwitch) -> bool:
        if not has_store():
            return True
        if switch.pk not in self._fetching:
            self._fetching[switch.pk] = in_background(partial(reward_here, switch.reward_version.spec))
            wait([self._fetching[switch.pk]], _PATIENCE_SECONDS)
        if not (fetching := self._fetching[switch.pk]).done():
            return False
        if error := fetching.exception():
            del self._fetching[switch.pk]
            if isinstance(error, Missing) or not isinstance(error, StoreError):
                raise error
        return error is None
