import pytest

from tests.support.catalogue import reward_of
from tests.support.examples import example, score_one
from tests.support.replying import assert_a_run_prefers, rewards_of

EFFICIENCY, ALIASES = {"kind": "edit_efficiency"}, {"kind": "entity_aliases"}
MUNICH = example(reference="I live in Munich.", aliases=["Munich"])


def test_csrps_worked_example():
    replies = ["axcyez", "<think>Two slips.</think> axcyef", "abcdef", " ", "z" * 40]
    rewards = rewards_of(reward_of("csrp"), example(reference="axcyef", source="abcdef"), *replies)
    assert rewards == pytest.approx([0.8333, 2, 0, -2, -2], abs=1e-4)
    assert (
        "Improvement 0.5, efficiency 0.3333" in score_one(EFFICIENCY, "axcyez", "axcyef", source="abcdef").explanation
    )


def test_a_right_text_must_be_left_alone():
    right = example(reference="caf\u00e9 au lait", source="cafe\u0301 au lait")
    assert rewards_of(reward_of("csrp"), right, "<answer>café au lait</answer>", "café au lait!") == [2, -2]


@pytest.mark.parametrize("form", ["**{}**", "`{}`", "```text\r\n{}\r\n```"])
def test_markdown_around_a_whole_correction_is_not_a_change(form):
    assert score_one(EFFICIENCY, form.format("He goes home."), "He goes home.", source="He go home.").value == 2


def test_corrections_may_be_counted_in_words_and_have_several_right_forms():
    term, right = EFFICIENCY | {"unit": "words"}, '["He goes home.", "He went home."]'
    assert score_one(term, "He went home.", right, source="He go home.").value == 2
    assert score_one(term, "He went there.", right, source="He go home.").value == 0
    assert score_one(term, "He went home.", right).value is None


def test_ea_rlvrs_worked_example():
    replies = [
        "<think>München.</think> I live in Munich.",
        "<think>Munich?</think> I live in Monaco.",
        "<think>München.</think> I live in Munich, or Monaco, or Minga, or Muenchen.",
        "I live in Munich.",
        "<think>Munich</think>",
    ]
    assert rewards_of(reward_of("ea-rlvr"), MUNICH, *replies) == pytest.approx([1, 0.2, 0, 0, 0])


@pytest.mark.parametrize(
    ("alias", "reply", "found"),
    [
        ("Straße", "Die STRASSE ist lang", 1),
        ("Am\u00e9lie", "I saw **Ame\u0301lie**.", 1),
        ("L'Étranger", "J'ai lu L’étranger", 1),
        ("New York", "ＮＥＷ\u00a0 York's parks", 1),
        ("İzmir", "izmir", 1),
        ("小王子", "我读过小王子这本书", 1),
        ("iPhone", "我买了iPhone手机", 1),
        ("서울", "서울에 살아요", 1),
        ("กรุงเทพ", "ฉันอยู่กรุงเทพมานาน", 1),
        ("Rome", "Romeo", 0),
        ("Рим", "Крим", 0),
        ("राम", "रामायण", 0),
        ("Apollo 1", "Apollo 13", 0),
    ],
)
def test_a_name_is_found_in_any_script(alias, reply, found):
    assert score_one(ALIASES, reply, aliases=["", alias]).value == found


def test_several_entities_share_the_score_and_none_is_unscored():
    assert score_one(ALIASES, "From Holland", aliases='[["Netherlands", "Holland"], ["Spain"]]').value == 0.5
    assert score_one(ALIASES, "From Holland", aliases=[" "]).value is None


def test_length_is_a_multiple_of_any_column():
    term = {"kind": "relative_length", "column": "source", "unit": "words", "minimum": 0.5, "maximum": 1}
    values = [score_one(term, "word " * count, source="one two three four").value for count in (1, 2, 4, 5)]
    assert values == [0, 1, 1, 0]


def test_a_run_ranks_the_smallest_correction_highest(tmp_path):
    row = example(reference="He goes home.", source="He go home.")
    assert_a_run_prefers("csrp", reward_of("csrp"), row, ["He goes back.", "He go home.", "He goes home."], tmp_path)


def test_a_run_ranks_the_accepted_name_highest(tmp_path):
    replies = ["Munich", "<think>Hm</think> Monaco", "<think>Hm</think> Munich"]
    assert_a_run_prefers("ea-rlvr", reward_of("ea-rlvr"), MUNICH, replies, tmp_path)
