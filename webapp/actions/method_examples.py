from webapp.actions.datasets import DatasetImport, import_dataset
from webapp.actions.rewards import save_reward
from webapp.importers.table import Source
from webapp.models import DatasetVersion, RewardVersion, User
from workers.catalogue import Entry


def load_example(entry: Entry, user: User) -> tuple[DatasetVersion, RewardVersion | None]:
    """A catalogue entry's dataset and reward, added unless they are there."""
    held_out = Source.at(entry.eval_dataset_path) if entry.eval_dataset_path else None
    name = f"Example: {entry.dataset_path.stem.replace('_', ' ')}"
    dataset = import_dataset(DatasetImport(Source.at(entry.dataset_path), held_out), name, user, reuse=True)
    return dataset, save_reward(entry.reward, entry.title, user, reuse=True) if entry.reward else None
