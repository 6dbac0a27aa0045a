from abc import abstractmethod
from collections.abc import Sequence

from rewards.context import StepContext
from rewards.registry import Registry
from workers.methods.base import TrainingMethod
from workers.types import Group


class AdvantageEstimator(TrainingMethod):
    """Sets the advantage of each scored rollout, or of its turns. An unscored rollout is no part of any baseline."""

    @abstractmethod
    def assign(self, groups: Sequence[Group], context: StepContext) -> None: ...


class AdvantageShaper(TrainingMethod):
    """Adjusts the advantages that the estimator set."""

    def prepare(self, groups: Sequence[Group], context: StepContext) -> None:
        """Called before the estimator. A `bonus` that it gives a rollout counts as reward with any estimator."""

    @abstractmethod
    def shape(self, groups: Sequence[Group], context: StepContext) -> None: ...


ESTIMATORS = Registry(AdvantageEstimator, "workers.methods.advantages")
SHAPERS = Registry(AdvantageShaper, "workers.methods.advantages")
