import io
import re
import tomllib
import zipfile
from html import unescape

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from lxml import html

from tests.support import records, review
from tests.support.pages import downloaded, submitted
from webapp.actions.pipeline_files import import_pipeline_from_disk
from webapp.forms.stages import fresh_card, stages_on_offer
from webapp.models import DatasetVersion, Pipeline, PipelineState, Role, Stream
from workers.spec import STARTER_MODEL
from workers.staging.file import PipelineFile, spec_from
from workers.staging.templates import templates

NEW = "/pipelines/new/"
ROWS = [{"prompt": f"Riddle {number}", "answer": str(number), "tier": "easy"} for number in range(10)]
TWO_STEPS = """
model = "some/model"
dataset = "riddles.jsonl"
reward = "../exact.toml"
lora_rank = 4
datasets = { worked = "/etc/worked.jsonl" }
models = { big = "some/teacher" }

[[stages]]
name = "warm up"
recipe = "sft"
data = "worked"
schedule = "cosine"
samples_per_prompt = 3
evaluate = false
objective = { epochs = 2 }

[[stages]]
name = "distil"
recipe = "on-policy-distillation"
model = "start"
objective = { teacher = "warm up", teachers = { sums = "big" } }
"""


class Editor:
    """The form as a browser holds it."""

    def __init__(self, client, response):
        self.client = client
        self.show(response)

    def show(self, response):
        assert response.status_code == 200
        self.page = html.fromstring(response.text)
        self.action = self.page.get_element_by_id("pipeline-form").get("action")
        self.values = submitted(response.text.replace("\r\n", "\n"), "pipeline-form")
        return self

    def key(self, name):
        keys = [*self.values.get("stages", ()), *self.values.get("inputs", ())]
        return next(key for key in keys if self.values[f"{key}-name"] == [name])

    def names(self):
        return [self.values[f"{key}-name"][0] for key in self.values["stages"]]

    def set(self, stage=None, **values):
        prefix = f"{self.key(stage)}-" if stage else ""
        self.values |= {prefix + name.replace("__", "-"): [str(value)] for name, value in values.items()}
        return self

    def post(self, **button):
        return self.client.post(self.action, self.values | button)

    def press(self, **button):
        return self.show(self.post(**button))

    def launch(self):
        response = self.post()
        assert response.status_code == 302, self.show(response).errors()
        return Pipeline.objects.first()

    def errors(self):
        """By the id of the field, with a stage's name in place of its key."""
        names = {key: self.values[f"{key}-name"][0] for key in self.values.get("stages", ())}
        found = {error.get("id")[3:-6]: error.text for error in self.page.find_class("field-error")}
        found = {re.sub(r"^\w+", lambda key: names.get(key[0], key[0]), at): text for at, text in found.items()}
        notes = self.page.xpath("//form//p[@role='alert']/text()")
        return found | ({"": " ".join(notes)} if notes else {})

    def options(self, stage, wire):
        return [option.text for option in self.page.get_element_by_id(f"id_{self.key(stage)}-{wire}")]


@pytest.fixture
def opened(researcher):
    records.make_dataset(ROWS, "Riddles")
    records.make_reward({"kind": "exact_match"}, name="Exact")
    review.make_expert("ada")
    return lambda query: Editor(researcher, researcher.get(f"{NEW}?{query}"))


@pytest.fixture
def coact(opened):
    return opened("template=coact").set(experts="ada")


def upload(client, **files):
    chosen = [SimpleUploadedFile(name.replace("_", "."), content) for name, content in files.items()]
    return client.post("/pipelines/import/", {"pipeline_files": chosen})


def two_steps(client):
    lines = [f'{{"prompt": "Riddle {at}", "answer": "{at}", "domain": "sums"}}\n' for at in range(10)]
    files = {
        "PIPELINE_toml": TWO_STEPS.encode(),
        "riddles_jsonl": "".join(lines).encode(),
        "worked_jsonl": "".join(lines).replace("domain", "completion").encode(),
        "exact_toml": b'[[terms]]\nkind = "exact_match"\n',
    }
    return Editor(client, upload(client, **files))


@pytest.mark.parametrize("name", templates())
def test_a_template_comes_through_the_form_and_its_file_unchanged(opened, monkeypatch, name):
    monkeypatch.setattr("webapp.forms.pipelines.check_pipeline", lambda *_: None)  # Each needs data of its own.
    editor = opened(f"template={name}")
    for key in editor.values.get("inputs", ()):
        if editor.values[f"{key}-value"] == [""]:
            is_model = editor.values[f"{key}-product"] == ["model"]
            editor.values[f"{key}-value"] = [STARTER_MODEL if is_model else editor.values["dataset"][0]]
    response = editor.post(export="")
    assert "attachment" in response.get("Content-Disposition", ""), editor.show(response).errors()
    assert PipelineFile.from_toml(response.content).spec == spec_from({"template": name, "model": STARTER_MODEL}, name)


def test_the_first_page_offers_each_template_with_what_it_needs(researcher):
    page = unescape(researcher.get(NEW).text)
    assert all(f"?template={name}" in page and template.needs in page for name, template in templates().items())
    assert "Empty pipeline" in page
    assert [researcher.get(f"{NEW}?{query}").status_code for query in ("template=x", "clone=x")] == [404, 404]


def test_every_stage_on_offer_can_be_added_under_a_name_of_its_own(opened):
    editor = opened("template=")
    assert editor.press(check="").errors() == {"": "Add a stage."}
    choices = [choice for family in stages_on_offer().values() for choice, _, _ in family]
    assert {"train:sft", "train:grpo", "vote"} <= set(choices)
    for choice in choices:
        card = fresh_card(choice, "key")
        assert card.sketch.kind == choice.partition(":")[0]
        assert all(
            field.label and str(field)
            for part in card.parts()
            for field in part.visible_fields()
            if field.name not in card.wired
        )
    editor.press(add="draw").set("draw", count=7).press(add="draw").press(add="train:grpo")
    assert editor.names() == ["draw", "draw 2", "grpo"]
    assert [getattr(stage, "count", None) for stage in editor.launch().spec.stages] == [7, 256, None]


def test_wires_offer_what_can_feed_them_and_spell_out_their_default(coact):
    assert coact.options("review", "data")[:5] == [
        "Automatic: vote",
        "the pipeline's dataset",
        "draw",
        "sample",
        "vote",
    ]
    assert "generate, a round ago" in coact.options("review", "data")
    assert len(coact.set(rounds=1).press(check="").options("review", "data")) == 5

    def hides_reward():
        return "hidden" in coact.page.get_element_by_id(f"id_{coact.key('sample')}-reward_wire").attrib

    assert hides_reward()
    coact.set("sample", score="on").press(check="")
    assert not hides_reward()


def test_a_renamed_stage_keeps_what_is_wired_to_it(coact):
    pipeline = coact.set("review", name="ask them").launch()
    assert pipeline.spec.stages[-1].data == ("ask them", "vote-new")
    assert pipeline.spec.experts == ("ada",)


def test_a_moved_or_removed_stage_is_refused_at_the_wire_that_it_breaks(coact):
    stages = coact.values["stages"]
    stages[1], stages[2] = stages[2], stages[1]
    assert coact.set("draw", count=11).press().errors().keys() == {"vote-data"}
    assert coact.names()[:3] == ["draw", "vote", "sample"]
    assert coact.values[f"{coact.key('draw')}-count"] == ["11"]
    assert [card.get("id") for card in coact.page.xpath("//li[details[@open]]")] == [f"card-{coact.key('vote')}"]

    coact.values["stages"] = [key for key in stages if key != coact.key("review")]
    assert "removed" in coact.press().errors()["train-data"]
    assert not Pipeline.objects.exists()


@pytest.mark.parametrize(
    ("stage", "values", "field", "words"),
    [
        (None, {"model": "/etc"}, "model", "must be under"),
        (None, {"score_by": "teir"}, "score_by", "Did you mean “tier”"),
        (None, {"shared__seed": "many"}, "shared-seed", "whole number"),
        ("draw", {"leave_out": "hard"}, "draw-column", "Name the column"),
        ("draw", {"name": "vote"}, "vote-name", "has this name"),
        ("review", {"overlap": 2}, "review-overlap", "wait for 2 experts"),
        ("train", {"objective__beta": 0}, "train-objective-beta", "more than 0"),
        ("train", {"run__learning_rate": 3}, "train-run-learning_rate", "less than 1"),
        ("train", {"other": "shedule = 'cosine'"}, "train-other", "Did you mean “schedule”"),
        ("train", {"other": "learning_rate = 1e-4"}, "train-other", "also set above"),
        ("train", {"other": "steps 4"}, "train-other", "not valid TOML"),
    ],
)
def test_a_refusal_lands_on_its_field(coact, stage, values, field, words):
    errors = coact.set(stage, **values).press().errors()
    assert errors.keys() == {field}
    assert words in errors[field]


def test_a_check_asks_for_experts_and_launches_nothing(opened):
    editor = opened("template=coact")
    assert editor.press(check="").errors() == {"experts": "Choose who will label for “review”."}
    assert editor.set(experts="ada").press(check="").errors() == {}
    assert not Pipeline.objects.exists()


def test_nothing_that_an_imported_file_says_is_lost(researcher):
    pipeline = two_steps(researcher).launch()
    assert pipeline.spec.stages == PipelineFile.from_toml(TWO_STEPS.encode()).spec.stages
    assert (pipeline.spec.models, pipeline.spec.shared["lora_rank"]) == ({"big": "some/teacher"}, 4)
    assert {wire: each.dataset.name for wire, each in pipeline.datasets.items()} == {
        "start": "riddles",
        "worked": "worked",
    }


@pytest.mark.parametrize(
    ("values", "field"),
    [
        ({"objective__teacher": "/etc"}, "distil-objective-teacher"),
        ({"objective__teachers": '{"sums": "../up"}'}, "distil-objective-teachers"),
        ({"objective__teacher": "", "other": "objective = { teacher = '/etc' }"}, ""),
    ],
)
def test_a_teacher_cannot_be_a_folder_outside_the_roots(researcher, values, field):
    errors = two_steps(researcher).set("distil", **values).press().errors()
    assert errors.keys() == {field}
    assert "must be under" in errors[field]


def test_an_import_says_what_did_not_come_and_opens_no_path(researcher, tmp_path):
    (tmp_path / "worked.jsonl").write_text('{"prompt": "Private"}\n')
    response = upload(researcher, PIPELINE_toml=TWO_STEPS.replace("/etc", str(tmp_path)).encode())
    assert "worked.jsonl did not come with the file" in response.text
    assert not DatasetVersion.objects.exists()
    assert Editor(researcher, response).press().errors()["dataset"] == "Choose a dataset."

    assert "import it under Runs" in upload(researcher, RUN_toml=b'model = "a/b"').text
    alike = TWO_STEPS.replace("worked.jsonl", "riddles.jsonl").encode()
    assert "cannot be told apart" in upload(researcher, PIPELINE_toml=alike, riddles_jsonl=b"{}").text


def test_exports_and_a_clone_give_the_same_pipeline(researcher, tmp_path):
    first = two_steps(researcher).set(name="Two steps").launch()
    toml = researcher.get(f"/pipelines/{first.pk}/PIPELINE.toml").content
    bundle = downloaded(researcher.get(f"/pipelines/{first.pk}/pipeline.zip"))
    assert tomllib.loads(toml.decode())["name"] == "Two steps"
    ways = upload(researcher, PIPELINE_toml=toml), upload(researcher, all_zip=bundle)
    for response in (*ways, researcher.get(f"{NEW}?clone={first.pk}")):
        again = Editor(researcher, response).launch()
        assert again != first
        assert (again.spec, again.datasets, again.rewards) == (first.spec, first.datasets, first.rewards)

    zipfile.ZipFile(io.BytesIO(bundle)).extractall(tmp_path)
    on_disk = import_pipeline_from_disk(tmp_path / "PIPELINE.toml")
    assert (on_disk.file.spec, on_disk.datasets, on_disk.rewards) == (first.spec, first.datasets, first.rewards)


def test_a_stopped_pipeline_takes_new_settings_but_not_new_stages(researcher, coact):
    pipeline = coact.launch()
    address = f"/pipelines/{pipeline.pk}/edit/"
    assert researcher.get(address).status_code == 302
    pipeline.stages.all().delete()
    Pipeline.objects.update(state=PipelineState.STOPPED)

    editor = Editor(researcher, researcher.get(address))
    assert "Clone it" in editor.set("draw", name="pick").press().errors()[""]
    amended = editor.set("pick", name="draw", count=9).set(rounds=6).launch()
    assert (amended.pk, amended.state) == (pipeline.pk, PipelineState.RUNNING)
    assert (amended.spec.rounds, amended.spec.stages[0].count) == (6, 9)
    assert amended.spec.stages[1:] == pipeline.spec.stages[1:]


def test_more_rounds_alone_leave_a_training_stage_as_it_was(researcher):
    pipeline = two_steps(researcher).launch()
    pipeline.stages.all().delete()
    pipeline.definition["stages"][1]["settings"]["objective"]["teachers"] = {}  # Which the form shows as blank.
    pipeline.state = PipelineState.STOPPED
    pipeline.save()
    amended = Editor(researcher, researcher.get(f"/pipelines/{pipeline.pk}/edit/")).set(rounds=2).launch()
    assert amended.definition == pipeline.definition | {"rounds": 2}


def test_only_queues_with_labels_are_offered_to_read(opened):
    labelled = review.make_queue(name="Labelled")
    review.make_queue(name="Bare")
    item = labelled.items.create(prompt=[{"role": "user", "content": "Riddle 1"}], stream=Stream.MANUAL)
    item.replies.create(position=0, text="1")
    review.label(item, "ben", correct=True)
    editor = opened("template=").press(add="labels_to_pairs")
    name = f"{editor.values['stages'][0]}-queues"
    assert editor.page.xpath(f"//input[@name='{name}']/@value") == [str(labelled.pk)]
    assert editor.press(check="").errors().keys() == {"labels to pairs-labels"}
    editor.values[name] = [str(labelled.pk)]
    assert editor.launch().spec.stages[0].queues == (labelled.pk,)


def test_experts_cannot_open_the_form(client, db):
    client.force_login(records.make_user("ada", Role.EXPERT))
    paths = ("new/", "import/", "1/edit/", "1/PIPELINE.toml", "1/pipeline.zip")
    assert {client.get(f"/pipelines/{path}").status_code for path in paths} == {403}
