import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from lxml import html

from rewards.judges.spec import Judge
from rewards.rubric import Rubric
from rewards.spec import RewardSpec
from tests.support import records
from tests.support.pages import form_values
from webapp.actions.judges import save_endpoint
from webapp.actions.rubrics import save_rubric
from webapp.forms.methods import REGISTRIES, SlotEditor, addable
from webapp.models import JudgeEndpoint, RewardVersion
from workers.catalogue import entries

pytestmark = pytest.mark.django_db

CHAT = {"judge": {"kind": "chat", "model": "some/judge"}}
# For each kind with settings that have no default: what is typed, and what it means where that differs.
REQUIRED = {
    "regex": ({"pattern": "a"}, {}),
    "python": ({"source": "def grade(sample, item):\n    return 1"}, {}),
    "reward_model": ({"model": "some/model"}, {}),
    "pairwise_judge": ({"judge": "chat"}, CHAT),
    "commit_first": ({"judge": "chat"}, CHAT),
    "deliberating_judge": ({"judge": "chat"}, CHAT),
    "length_penalty": ({"maximum": "60"}, {}),
    "row_value": ({"column": "task"}, {}),
    "judge_score": ({"judge": "chat", "instructions": "Rate it."}, CHAT),
    "judge_label": (
        {"judge": "chat", "instructions": "Sort it.", "labels": "good\r\nbad", "passing_labels": "good"},
        CHAT | {"labels": ["good", "bad"], "passing_labels": ["good"]},
    ),
    "rated_rubric": ({"judge": "chat"}, CHAT),
    "text_classifier": ({"model": "some/model", "label": "polite"}, {}),
    "vocabulary_level": ({"word_list": "house,A1"}, {}),
    "edit_conformity": ({"column": "edits"}, {}),
    "accepted_edits": ({"checks": "fluent"}, {"checks": ["fluent"]}),
    "zero_penalty": ({"terms": "quality"}, {"terms": ["quality"]}),
    **dict.fromkeys(("by_stage", "curve", "group_scaled", "self_assessment", "sample_pool"), ({"term": "quality"}, {})),
    **dict.fromkeys(
        ("confidence_calibration", "confidence_gap", "confidence_ranking", "discriminator"), ({"correct": "right"}, {})
    ),
    "hardening": ({"tutor": "chat"}, {"tutor": CHAT["judge"]}),
    "lessons": ({"coach": "chat", "term": "quality"}, {"coach": CHAT["judge"]}),
    "teacher_kl": ({"teacher": "some/model"}, {}),
}


def submit(client, *terms, name="Mine"):
    data = {"name": name, "terms": [f"t{number}" for number in range(len(terms))]}
    for key, term in zip(data["terms"], terms, strict=True):
        data |= {f"{key}-{field}": value for field, value in term.items()}
    return client.post("/rewards/new/", data)


@pytest.mark.parametrize(("slot", "kind"), [(slot, kind) for slot in REGISTRIES for kind in addable(slot)])
def test_every_methods_untouched_form_gives_its_defaults(researcher, rf, slot, kind):
    values = form_values(researcher.get(f"/slots/{slot}/fields/?kind={kind}"))
    typed, meant = ({} if slot == "objective" else REQUIRED).get(kind, ({}, {}))
    values |= {f"{values[slot][0]}-{name}": value for name, value in typed.items()}
    values |= {f"{values[slot][0]}-{name}_model": "some/judge" for name, value in typed.items() if value == "chat"}
    editor = SlotEditor.submitted(slot, rf.post("/", values).POST)
    assert editor.methods() == [REGISTRIES[slot].classes[kind](**typed | meant)], editor.forms[0].errors


def test_terms_are_saved_in_order_with_their_defaults_filled_in(researcher):
    submit(
        researcher,
        {"kind": "length", "maximum": "5", "weight": "0.5"},
        {"kind": "regex", "name": "tag", "pattern": " a "},
    )
    length, pattern = RewardVersion.objects.get().definition["terms"]
    assert length == {
        **{"kind": "length", "name": "length", "weight": 0.5, "gate": None, "only_column": "", "only_values": []},
        **{"unit": "words", "minimum": 1, "maximum": 5},
    }
    assert (pattern["name"], pattern["pattern"]) == ("tag", " a ")


@pytest.mark.parametrize(
    ("term", "field", "message"),
    [
        ({"kind": "regex", "pattern": "f(x"}, "pattern", r"write f\(x"),
        ({"kind": "regex"}, "pattern", "This is required"),
        ({"kind": "length", "minimum": "9", "maximum": "3"}, "maximum", "Try 18"),
        ({"kind": "exact_match", "weight": "heavy"}, "weight", "Must be a number. Try 1"),
    ],
)
def test_a_mistake_is_shown_at_its_field_and_nothing_typed_is_lost(researcher, term, field, message):
    response = submit(researcher, {"kind": "contains", "text": "kept"}, term)
    assert message in response.context["terms"].forms[1].errors[field][0]
    assert form_values(response)["t0-text"] == ["kept"]
    assert not RewardVersion.objects.exists()


def test_unnamed_terms_of_one_kind_are_numbered(researcher):
    submit(researcher, {"kind": "regex", "pattern": "a"}, {"kind": "regex", "pattern": "b"})
    assert RewardVersion.objects.get().term_names == ["regex", "regex_2"]


def test_a_reward_needs_a_term(researcher):
    assert "Add at least one term" in submit(researcher).text


def test_editing_makes_a_new_version_only_if_the_terms_changed(researcher):
    first = records.make_reward()
    url = f"{first.get_absolute_url()}edit/"
    values = form_values(researcher.get(url))
    researcher.post(url, values | {"name": "Renamed"})
    assert [str(version) for version in RewardVersion.objects.all()] == ["Renamed v1"]

    researcher.post(url, values | {f"{values['terms'][0]}-weight": "3"})
    assert [version.spec.terms[0].weight for version in RewardVersion.objects.all()] == [3, 1]


def test_a_download_is_a_reward_file(researcher):
    version = records.make_reward()
    assert RewardSpec.from_toml(researcher.get(f"{version.get_absolute_url()}reward.toml").content) == version.spec


def saved_as_shown(client, response, **changes):
    """Submits the form on the page, and returns the reward or, if it is refused, the page."""
    answer = client.post("/rewards/new/", form_values(response) | {"name": "Mine"} | changes)
    return RewardVersion.objects.first().spec if answer.status_code == 302 else answer


def imported(client, text):
    return client.post("/rewards/import/", {"file": SimpleUploadedFile("mine.txt", text.encode())})


def test_an_openai_grader_opens_in_the_form_and_saves_whole(researcher):
    save_endpoint(Judge(name="house", url="http://127.0.0.1:1/v1", model="big-judge"))
    messages = [{"role": "user", "content": "Grade\n{{sample.output_text}}"}]
    graders = {
        "exact": {
            "type": "string_check",
            "input": "{{sample.output_text}}",
            "reference": "{{item.a}}",
            "operation": "eq",
        },
        "rated": {"type": "score_model", "model": "big-judge", "input": messages, "sampling_params": {"seed": 4}},
    }
    grader = json.dumps({"type": "multi", "graders": graders, "calculate_output": "0.9 * exact + rated ^ 2"})
    spec = saved_as_shown(researcher, imported(researcher, grader))
    exact, rated = spec.terms
    assert (spec.formula, exact.reference) == ("0.9 * exact + rated ^ 2", "{{item.a}}")
    assert (rated.judge.name, rated.judge.url, rated.sampling) == ("house", "", {"seed": 4})
    assert [message.model_dump() for message in rated.messages] == messages
    download = researcher.get(f"{RewardVersion.objects.get().get_absolute_url()}reward.toml")
    assert 'url = "http://127.0.0.1:1/v1"' in download.text


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ('kind = "rubric"\njudge = { url = "http://127.0.0.1:1/v1", model = "m" }', "not registered"),
        ('kind = "rubric"\njudge = { kind = "chat", model = "/elsewhere" }', "must be under"),
        ('kind = "rubric"\njudge = { model = "a\\u0000b" }', "not a model"),
        ('kind = "reward_model"\nmodel = "/elsewhere"', "must be under"),
    ],
)
def test_an_imported_file_cannot_choose_an_address_or_a_folder(researcher, term, cause):
    assert cause in saved_as_shown(researcher, imported(researcher, f"[[terms]]\n{term}")).text
    assert not RewardVersion.objects.exists()


def test_criteria_that_came_in_a_file_survive_the_form(researcher):
    file = '[[terms]]\nkind = "rubric"\ncriteria = [{ text = "Is <b>kind</b>", points = -2 }, { text = "Is short" }]'
    assert saved_as_shown(researcher, imported(researcher, file)) == RewardSpec.from_toml(file.encode())


def test_a_reward_pins_the_rubric_version_that_was_chosen(researcher):
    first = save_rubric(Rubric(criteria=[{"text": "Is kind"}]), "Tone", None)
    save_rubric(Rubric(criteria=[{"text": "Is blunt"}]), "Tone", None, into=first.rubric)
    (term,) = saved_as_shown(researcher, researcher.get(f"/rewards/new/?rubric={first.pk}")).terms
    assert (term.rubric.name, term.rubric.criteria[0].text) == ("Tone v1", "Is kind")


@pytest.mark.parametrize(
    "method",
    [name for name, entry in entries().items() if entry.kind not in ("stage", "optimisation") and entry.trains],
)
def test_a_method_can_be_chosen_in_the_browser(researcher, method):
    assert f"?method={method}" in researcher.get("/methods/").text
    assert saved_as_shown(researcher, researcher.get(f"/rewards/new/?method={method}")) == entries()[method].reward


def test_an_examples_short_limit_on_its_judge_does_not_follow_to_another(researcher):
    JudgeEndpoint.objects.create(name="Big", url="http://127.0.0.1:1/v1", model="big")
    values = form_values(researcher.get("/rewards/new/?method=idea-judge"))
    key = values["terms"][0]
    researcher.post("/rewards/new/", values | {f"{key}-judge": "endpoint:Big", f"{key}-judge_model": ""})
    (judge,) = RewardVersion.objects.get().spec.judges()
    assert (judge.name, judge.max_tokens) == ("Big", 4096)


@pytest.mark.parametrize(("typed", "stored"), [("20000", [20_000]), ("", [4096]), ("0", []), ("many", [])])
def test_a_judges_longest_answer_is_set_in_the_form(researcher, typed, stored):
    values = form_values(researcher.get("/rewards/new/?method=idea-judge"))
    page = researcher.post("/rewards/new/", values | {f"{values['terms'][0]}-judge_max_tokens": typed})
    assert [judge.max_tokens for each in RewardVersion.objects.all() for judge in each.spec.judges()] == stored
    assert stored or "max_tokens" in page.text


def test_a_lists_box_shows_every_line(researcher):
    page = html.fromstring(researcher.get("/rewards/new/?method=mint").content)
    tactics, _ = page.xpath("//textarea[contains(@name, '-tactics')]")
    assert (tactics.get("rows"), tactics.get("class")) == ("10", "wide")


def test_a_formulas_mistake_is_marked_at_its_field(researcher):
    form = researcher.get("/rewards/new/?method=healthbench")
    refused = saved_as_shown(researcher, form, combine="formula", formula="2 * rubrik")
    assert "Did you mean “rubric”" in refused.context["form"].errors["formula"][0]
    assert saved_as_shown(researcher, form, combine="sum", formula="left over").formula == ""


def test_an_empty_text_is_not_replaced_by_its_default(researcher):
    grader = {"type": "string_check", "operation": "ne", "input": "{{sample.output_text}}", "reference": ""}
    assert saved_as_shown(researcher, imported(researcher, json.dumps(grader))).terms[0].reference == ""


def test_saving_over_a_version_that_came_meanwhile_asks_first(researcher):
    address = f"{records.make_reward().get_absolute_url()}edit/"
    mine, theirs = (form_values(researcher.get(address)) for _ in range(2))
    researcher.post(address, theirs | {"combine": "sum"})
    warned = researcher.post(address, mine | {"combine": "product"})
    assert ("Not saved yet" in warned.text, RewardVersion.objects.count()) == (True, 2)
    researcher.post(address, form_values(warned))
    assert RewardVersion.objects.first().spec.combine == "product"
