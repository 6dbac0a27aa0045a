import pytest
from django.urls import reverse

from tests.support import objectives, records
from webapp.models import Run

# A stored definition may be from before these.
LATER_SETTINGS = {"objective", "evaluate", "keep_best", "report_to", "gameable_column", "hidden_reference"}


@pytest.mark.slow
def test_a_run_with_an_early_definition_opens_in_every_page_that_judges_it(researcher):
    old, new = (objectives.finished_run("grpo", records.make_reward(), metrics={"reward": 0.5}) for _ in range(2))
    definition = {name: value for name, value in old.definition.items() if name not in LATER_SETTINGS}
    Run.objects.filter(pk=old.pk).update(definition=definition)
    key = f"run:{old.pk}@2"
    addresses = [
        *(reverse(name, args=[old.pk]) for name in ("run_evaluations", "run_evidence", "run_model_card")),
        reverse("compare_runs", query={"run": [old.pk, new.pk]}),
        reverse("compare_runs", query={"run": old.pk}),
        reverse("new_sweep", query={"run": old.pk}),
        reverse("new_evaluation", query={"model": key}),
        reverse("new_comparison", query={"first": f"run:{old.pk}@0", "second": key}),
        reverse("new_blind_spot_probe", query={"model": key}),
        reverse("new_weight_geometry", query={"first": key}),
        reverse("choose_run"),
    ]
    pages = {address: researcher.get(address) for address in addresses}
    assert [address for address, page in pages.items() if page.status_code != 200 or old.name not in page.text] == []
