"""A run's folder as everything but its engine sees it: it has the checkpoints that the store has."""

from pathlib import Path

from django.db.models import Sum

from webapp.artefacts.fetching import fetch
from webapp.artefacts.index import exists, path_of, stamps_under, whole_under
from webapp.artefacts.named_models import is_outline
from webapp.artefacts.publishing import publish, share
from webapp.artefacts.removal import remove
from workers.checksums import CHECKSUMS_FILE, mismatch_in
from workers.folder import RunFolder, checkpoint_state_in, damaged


class StoredRunFolder(RunFolder):
    def output_path(self) -> Path:
        return self.model_path if exists(self.model_path) else self.checkpoint_path(self.checkpoint_steps()[-1])

    def spare(self, step: int, mark: Path) -> bool:
        """The database spares it in the store. The mark spares this home's copy, if the engine is here."""
        if not exists(self.checkpoint_path(step)):
            return False
        with self._choosing():
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
        return True

    def checkpoint_steps(self) -> list[int]:
        states = whole_under(self.path / "checkpoints").filter(name__endswith="/gradeloop.json")
        return sorted(int(path_of(state).parent.name.removeprefix("step-")) for state in states)

    def checkpoint_size(self, step: int) -> int:
        return whole_under(self.checkpoint_path(step)).aggregate(size=Sum("size"))["size"] or 0

    def adopt_checkpoint(self, source: RunFolder, step: int) -> None:
        """The weights are shared in the store, and never pass through this home."""
        original, own = source.checkpoint_path(step), self.checkpoint_path(step)
        fetch(original / CHECKSUMS_FILE)
        sizes = {path: size for path, (size, _) in stamps_under(original).items()}
        if sizes and (damage := mismatch_in(original, sizes)):
            raise damaged(step, damage)
        if not share(original, own) or not (state := checkpoint_state_in(fetch(own, is_outline))):
            raise FileNotFoundError(original)
        self.amend_checkpoint(state.model_copy(update={"commands_read": 0}))
        publish(own)

    def _set_aside(self, folder: Path) -> None:
        if exists(folder):
            remove(folder)
        super()._set_aside(folder)
