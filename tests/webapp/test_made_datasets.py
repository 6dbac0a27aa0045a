import pytest

from tests.support import records
from tests.support.objectives import queued_run
from tests.support.pages import downloaded, form_values, submitted
from webapp.actions.datasets import DatasetImport, import_dataset, save_version, store_examples
from webapp.actions.items import add_texts
from webapp.actions.queues import create_queue
from webapp.importers.table import Source
from webapp.models import Dataset, Pipeline, Split, Stream
from webapp.review.questions import Questions
from workers.examples import ExampleFile
from workers.rows import changed, item_origin, row_origin

pytestmark = pytest.mark.django_db


@pytest.fixture
def source():
    return records.make_dataset()


@pytest.fixture
def item():
    queue = create_queue(None, "Second opinions", Questions(correctness=True), [], None, budget=1, audit_share=0)
    return add_texts(queue, [{"role": "user", "content": "What is 2 + 1?"}], ["3"], Stream.TARGETED)[0]


@pytest.fixture
def made(source, item):
    pipeline = Pipeline.objects.create(name="Chain", definition={}, dataset_version=source)
    stage = pipeline.stages.create(round=2, position=0, name="sample", run=queued_run("sample", dataset=source))
    columns = {"completion": "3", "reward": 0.5, "cut_off": False, "chosen": "3", "rejected": "4", "verified": True}
    row = changed(
        ExampleFile(source.path(Split.TRAIN))[2],
        **columns,
        came_from=[row_origin(source.digest, 2), item_origin(item.pk)],
    )
    placed = [(row, False), (row.model_copy(update={"reference": None}), False)]
    placed += [(example, True) for example in ExampleFile(source.path(Split.HELD_OUT))]
    version = store_examples(placed, "sample", {"stage": stage.pk, "versions": [source.pk], "queues": [item.queue_id]})
    stage.dataset_version = save_version(version, "", None, Dataset.objects.create(name="Made", pipeline=pipeline))
    stage.save()
    return version


def test_a_version_and_its_examples_link_to_what_they_came_from(researcher, made, source, item):
    stage, page = made.made_by.get(), researcher.get(made.get_absolute_url()).text
    for linked in (stage, stage.pipeline, stage.run, source, item.queue):
        assert f'href="{linked.get_absolute_url()}"' in page
    assert "sample, round 2" in page
    assert "some/model" in page
    assert "<strong>came_from</strong>" not in page
    assert "<strong>rejected</strong>" in page
    page = researcher.get(f"{made.get_absolute_url()}train/1/").text
    assert f'href="{source.get_absolute_url()}train/3/"' in page
    assert f'href="{item.get_absolute_url()}"' in page


def test_they_do_not_bury_uploaded_datasets(researcher, made, source):
    assert list(researcher.get("/datasets/").context["versions"]) == [source]
    assert "From a pipeline" in researcher.get("/datasets/?made=1").text
    page = researcher.get("/runs/new/?recipe=sft")
    assert form_values(page)["dataset"] == [str(source.pk)]
    assert page.text.index("Sums v1") < page.text.index("Made by the pipeline Chain") < page.text.index("Made v1")


def test_forms_start_from_what_a_person_made_and_a_trained_reward_names_its_stage(researcher, made, source):
    written, stage = records.make_reward(), made.made_by.get()
    stage.reward_version = records.make_reward({"kind": "exact_match"}, name="Trained")
    stage.save()
    pipeline_form = submitted(researcher.get("/pipelines/new/?template=coact").text, "pipeline-form")
    for values in (form_values(researcher.get("/runs/new/")), pipeline_form):
        assert (values["dataset"], values["reward"]) == ([str(source.pk)], [str(written.pk)])
    page = researcher.get(stage.reward_version.get_absolute_url()).text
    assert f'<option value="{source.pk}" selected>' in page
    assert f'href="{stage.get_absolute_url()}"' in page


def test_an_export_imports_with_the_same_columns_but_its_items_are_not_trusted(researcher, made, item, tmp_path):
    (tmp_path / "made.jsonl").write_bytes(downloaded(researcher.get(f"{made.get_absolute_url()}all.jsonl")))
    again = import_dataset(DatasetImport(Source.at(tmp_path / "made.jsonl")), "Again")
    assert list(ExampleFile(again.path(Split.TRAIN))) == list(ExampleFile(made.path(Split.TRAIN)))
    assert again.digest == made.digest
    page = researcher.get(f"{again.get_absolute_url()}train/1/").text
    assert "Example 3 of Sums v1" in page
    assert item.get_absolute_url() not in page
