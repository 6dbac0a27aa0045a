import re

import pytest

from rewards.bpmn.pragmatic import pragmatic
from rewards.bpmn.reading import read_model
from rewards.bpmn.semantic import semantic
from rewards.bpmn.syntactic import syntactic
from rewards.spec import RewardSpec
from tests.support.bpmn import bpmn
from tests.support.catalogue import examples_of, reward_of
from tests.support.examples import example, score_one
from tests.support.replying import assert_a_run_prefers, rewards_of

QUALITIES = ("syntactic", "pragmatic", "semantic")
SYNTACTIC = {"kind": "process_quality"}
PLAIN = bpmn("start > Pack > Ship > end")
# Pools, lanes, a boundary event, links, two kinds of subprocess, a vendor's extension and a diagram.
RICH = """<?xml version="1.0" encoding="ISO-8859-1"?>
<bpmn2:definitions xmlns:bpmn2="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:v="urn:vendor" xmlns:tns="urn:own">
 <bpmn2:collaboration><bpmn2:participant id="shop" name="Shop" processRef="tns:p"/><bpmn2:participant id="bank"/>
  <bpmn2:messageFlow sourceRef="tns:pay" targetRef="bank"/></bpmn2:collaboration>
 <bpmn2:process id="p"><bpmn2:extensionElements><v:task id="pay"/></bpmn2:extensionElements>
  <bpmn2:laneSet><bpmn2:lane name="Clerk"/></bpmn2:laneSet>
  <bpmn2:startEvent id="s"/><bpmn2:userTask id="pay" name="Pay&#10; café"/><bpmn2:endEvent id="e"/>
  <bpmn2:boundaryEvent id="late" attachedToRef="pay"/><bpmn2:endEvent id="e2"/>
  <bpmn2:intermediateThrowEvent id="go"><bpmn2:linkEventDefinition name="A"/></bpmn2:intermediateThrowEvent>
  <bpmn2:intermediateCatchEvent id="come"><bpmn2:linkEventDefinition name="A"/></bpmn2:intermediateCatchEvent>
  <bpmn2:subProcess id="sub" name="Wrap up"><bpmn2:task id="file" name="File"/></bpmn2:subProcess>
  <bpmn2:subProcess id="alarm" name="Alarm" triggeredByEvent="true"><bpmn2:startEvent id="s3"/><bpmn2:endEvent id="e3"/>
   <bpmn2:sequenceFlow sourceRef="s3" targetRef="e3"/></bpmn2:subProcess>
  <bpmn2:sequenceFlow sourceRef="s" targetRef="pay"/><bpmn2:sequenceFlow sourceRef="pay" targetRef="go"/>
  <bpmn2:sequenceFlow sourceRef="come" targetRef="sub"/><bpmn2:sequenceFlow sourceRef="sub" targetRef="e"/>
  <bpmn2:sequenceFlow sourceRef="late" targetRef="e2"/>
 </bpmn2:process><v:BPMNDiagram id="p"/>
</bpmn2:definitions>"""


def short_of_full(metrics):
    return {name: value for name, value in metrics.items() if value is not None and value != pytest.approx(1)}


def configured(qualities, weights, penalty):
    """With no weights, their mean is the one reward."""
    if not penalty:
        return RewardSpec(combine="sum", terms=[term | {"weight": 1} for term in qualities])
    read = [([name], weight) for name, weight in zip(QUALITIES, weights, strict=True)] if weights else [(QUALITIES, 1)]
    penalties = [{"kind": "zero_penalty", "name": f"{one[0]}!", "terms": one, "weight": weight} for one, weight in read]
    return RewardSpec(combine="sum", terms=[*qualities, *penalties])


@pytest.mark.parametrize(
    ("weights", "penalty", "valid", "invalid"),
    [
        (None, True, 0.75, -1),
        ((1, 1, 1), True, 2.25, -3),
        ((1, 1, 1), False, 2.25, 0),
        ((3, 1, 1), True, 4.05, -5),
        ((1, 3, 1), True, 3.45, -5),
        ((1, 1, 3), True, 3.75, -5),
    ],
)
def test_the_six_configurations(weights, penalty, valid, invalid):
    given = [{"kind": "row_value", "name": name, "column": name, "weight": 0} for name in QUALITIES]
    scores = example(syntactic=0.9, pragmatic=0.6, semantic=0.75)
    assert rewards_of(configured(given, weights, penalty), scores, "") == pytest.approx([valid])
    real = [term.model_dump() for term in reward_of("process-model").terms[:3]]
    assert rewards_of(configured(real, weights, penalty), example(reference=PLAIN), "<task/>") == [invalid]


def test_the_entry_gives_a_copy_of_the_reference_full_marks():
    row = examples_of("process-model")[-1]
    replies = [f"The `<definitions>` are:\n```xml\n{row.reference}\n```", "No."]
    assert rewards_of(reward_of("process-model"), row, *replies) == pytest.approx([3, -3], abs=1e-4)


def test_a_model_with_much_of_the_notation_has_no_fault():
    model = read_model(RICH)
    assert (model.nodes["pay"].label, model.roles) == ("Pay café", ["Shop", "Clerk"])
    assert short_of_full(syntactic(model) | pragmatic(model)) == {}


@pytest.mark.parametrize(
    ("xml", "said"),
    [
        (PLAIN[:-5], "never closed"),
        (PLAIN.replace("</process>", ""), "XML is faulty"),
        (PLAIN.replace("Pack", "\ud800"), "XML is faulty"),
        (PLAIN.replace("20100524", "1999"), "namespace"),
        (PLAIN.replace('id="n2"', 'id="n1"'), "two elements have the id “n1”"),
        (PLAIN.replace('targetRef="n3"', 'targetRef="gone"'), "“gone”"),
        (bpmn("start > Pack", inside='<decision id="d"/>'), "cannot hold <decision>"),
        (bpmn("start > end"), "no activity"),
        (bpmn(" > ".join(f"Task {number}" for number in range(501))), "more than 500"),
    ],
    ids=lambda value: ascii(value[-20:]),
)
def test_an_invalid_model_scores_zero_and_says_why(xml, said):
    score = score_one(SYNTACTIC, xml)
    assert score.value == 0
    assert said in score.explanation


def test_no_entity_is_expanded(tmp_path):
    (file := tmp_path / "outside").write_text("Pack")
    for entity in ('"Pack"', f'SYSTEM "{file.as_uri()}"'):
        xml = f"<!DOCTYPE definitions [<!ENTITY e {entity}>]>" + bpmn(
            "Pack", inside="<documentation>&e;</documentation>"
        )
        assert "undefined entity" in score_one(SYNTACTIC, xml).explanation


def test_a_faulty_reference_is_unscored():
    score = score_one(SYNTACTIC | {"quality": "semantic"}, "nothing", "Pack, then ship.")
    assert (score.value, score.explanation[:45]) == (None, "This example's “reference” is not a BPMN mode")


def test_each_broken_rule_lowers_its_own_metric():
    assert short_of_full(syntactic(read_model(bpmn("start > xor > Pack > end", "Ship")))) == {
        "activities connected": 1 / 2,
        "gateways split or join": 0,
        "reachable from a start": 4 / 5,
        "able to reach an end": 4 / 5,
    }
    within = RICH.replace('targetRef="bank"', 'targetRef="e"').replace('sourceRef="late"', 'sourceRef="file"')
    faults = short_of_full(syntactic(read_model(within)))
    assert (faults["message flows cross pools"], faults["sequence flows stay inside"]) == (0, 5 / 6)


def test_each_obscurity_lowers_its_own_metric():
    model = read_model(bpmn("start > and > Pack > xor > Ship > end", "and > Bill > end", "xor > Hold > end2"))
    assert short_of_full(pragmatic(model)) == {
        "decisions labelled": 0,
        "only gateways route": 6 / 7,
        "splits joined": 0,
    }


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["start > Box > Bill > Ship > end"], {"activity labels": 2.8 / 3}),
        (["start > Pack > Ship > Bill > end"], {"direct succession": 0, "eventual order": 2 / 3}),
        (
            ["start > Pack > Bill > Dance > end"],
            {"activity labels": 2 / 3, "direct succession": 1 / 2, "eventual order": 1 / 3},
        ),
        (
            ["start > Pack > xor > Bill > end", "xor > Ship > end"],
            {"direct succession": 1 / 2, "eventual order": 4 / 5, "branching": 0},
        ),
    ],
)
def test_labels_are_paired_by_meaning_and_then_compared_in_order(paths, expected):
    vectors = {"Pack": [1, 0, 0, 0], "Bill": [0, 1, 0, 0], "Ship": [0, 0, 1, 0], "Dance": [0, 0, 0, 1]}
    reference = read_model(bpmn("start > Pack > Bill > Ship > end"))
    metrics = semantic(read_model(bpmn(*paths)), reference, vectors | {"Box": [0.8, 0, 0, 0.6]}, 0.5)
    assert short_of_full(metrics) == pytest.approx(expected)


def test_the_entry_counts_its_metrics_truly():
    model = read_model(bpmn("Pack"))
    counts = [len(syntactic(model)), len(pragmatic(model)), len(semantic(model, model, {"Pack": [1]}, 0.5))]
    documented = re.findall(r"\*\*\w+, (\d+)\.\*\*", reward_of("process-model").terms[0].__doc__)
    assert counts == [*map(int, documented)] == [12, 10, 6]


def test_a_run_ranks_models_by_their_quality(tmp_path):
    replies = ["No model.", bpmn("Pack", "Ship"), PLAIN]
    assert_a_run_prefers("process-model", reward_of("process-model"), example(reference=PLAIN), replies, tmp_path)
