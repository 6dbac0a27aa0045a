from abc import abstractmethod
from collections.abc import Sequence

from rewards.context import StepContext
from rewards.registry import Registry
from workers.methods.base import TrainingMethod
from workers.types import Group


class Filter(TrainingMethod):
    """Keeps, drops or replaces scored groups, or takes single rollouts out of the loss by setting `excluded`.

    The pipeline samples new groups in place of dropped ones, up to the run's limit on refills.
    """

    @abstractmethod
    def apply(self, groups: Sequence[Group], context: StepContext) -> list[Group]: ...


FILTERS = Registry(Filter, "workers.methods.filters")
