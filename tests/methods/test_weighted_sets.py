import pytest

from rewards.answers.weighted_sets import weighted_set


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [("喜悦0.6，悲伤0.4", "喜悦", "悲伤"), ("ดี 0.6, ดู 0.4", "ดี", "ดู"), ("खुशी: 0.6; डर: 0.4", "खुशी", "डर")],
)
def test_labels_are_read_whole_in_any_script(text, first, second):
    assert weighted_set(text) == {first: 0.6, second: 0.4}


def test_a_number_in_a_word_is_no_weight():
    assert weighted_set("b12, h1n1 0.5") == {"b12": 1, "h1n1": 0.5}
