from webapp.urls import (
    accounts,
    agreement,
    audits,
    datasets,
    judges,
    labels,
    methods,
    pipeline_editor,
    pipelines,
    queues,
    repairs,
    review,
    rewards,
    rubrics,
    runs,
    trying,
)

_SUBJECTS = (
    accounts,
    datasets,
    rubrics,
    judges,
    rewards,
    trying,
    methods,
    runs,
    pipeline_editor,
    pipelines,
    review,
    queues,
    audits,
    agreement,
    labels,
    repairs,
)

urlpatterns = [route for subject in _SUBJECTS for route in subject.urlpatterns]
