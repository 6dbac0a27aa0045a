import math
import random
import string
from collections import Counter

import pytest

from rewards.refusals import Refusal
from rewards.spec import RewardSpec
from tests.support.bench import MemoryBench, column_of, prompts_of, row
from workers import near_copies
from workers.judgements import Judgement
from workers.methods.stages.ask_experts import AskExperts
from workers.methods.stages.balance import Balance
from workers.methods.stages.deduplicate import Deduplicate
from workers.methods.stages.labels_to_demonstrations import LabelsToDemonstrations
from workers.methods.stages.labels_to_pairs import LabelsToPairs
from workers.methods.stages.pass_rate import PassRate
from workers.methods.stages.rejection_sampling import RejectionSampling
from workers.methods.stages.select_diverse import SelectDiverse
from workers.methods.stages.slot import Shape
from workers.rows import prompt_key
from workers.staging.file import spec_from
from workers.staging.templates import templates
from workers.staging.wiring import Given, Miswired, check_wiring

EXACT = RewardSpec.model_validate({"terms": [{"kind": "exact_match"}]})
TRAIN = "A train leaves the station at nine and travels at sixty miles an hour. How far has it gone by noon?"


def scored(prompt, *rewards):
    return [row(prompt, completion=f"reply {at}", reward=reward) for at, reward in enumerate(rewards, 1)]


def passing(*counts, of):
    return [each for count in counts for each in scored(f"{count} pass", *[1] * count, *[0] * (of - count))]


def tiers(**counts):
    return [row(f"{tier} {at}", tier=tier) for tier, count in counts.items() for at in range(count)]


def shares(rows):
    masses = Counter()
    for each in rows:
        masses[each.value("tier")] += each.fields.get("weight", 1)
    return [mass / masses.total() for mass in masses.values()]


def at_angles(**degrees):
    return {name: (math.cos(math.radians(angle)), math.sin(math.radians(angle))) for name, angle in degrees.items()}


def wire(settings, *columns, reward=True, held_out=True):
    given = frozenset({"prompt", "messages", *columns})
    spec = spec_from({"model": "some/model", **settings}, "test")
    check_wiring(spec, Given({"start": Shape(given)}, {"start": EXACT} if reward else {}, given if held_out else None))


def test_rejection_sampling_keeps_whole_replies_that_reach_the_threshold():
    rows = [*scored("a", 0.7 + 0.1 + 0.1 + 0.1, 0.99, None), row("a", completion="Fo", reward=1, cut_off=True)]
    bench = MemoryBench([*rows, row("a", completion=" ", reward=1), *scored("b", 0)])
    assert column_of(bench.perform(RejectionSampling()), "came_from") == [["row 1"]]
    assert bench.facts == {
        "Replies kept": 1,
        "Replies unscored": 1,
        "Replies cut off": 1,
        "Replies that did not pass": 3,
        "Prompts with no passing reply": 1,
    }


def test_the_best_replies_are_counted_after_copies_merge():
    given = [("x", 0.6), ("y", 0.9), ("y ", 0.9), ("z", 0.7), ("w", 0.4)]
    rows = [row("a", completion=text, reward=reward) for text, reward in given]
    kept = MemoryBench(rows).perform(RejectionSampling(threshold=0.5, best=2))
    assert column_of(kept, "completion") == ["y", "z"]
    assert column_of(kept, "came_from") == [["row 2", "row 3"], ["row 4"]]
    with_copies = MemoryBench(rows).perform(RejectionSampling(threshold=0.5, best=2, drop_copies=False))
    assert column_of(with_copies, "completion") == ["y", "y "]


def test_a_growing_buffer_gains_no_copy_of_what_it_holds():
    bench = MemoryBench(scored("a", 1, 1), earlier=scored("a", 1))
    assert column_of(bench.perform(RejectionSampling(accumulate=True)), "completion") == ["reply 2"]
    assert len(bench.perform(RejectionSampling())) == 2


def test_a_pair_is_the_best_reply_against_the_worst_that_was_scored():
    rows = [*scored("a", 0.5, None, 1, 0.2), *scored("all right", 1, 1, None), *scored("all wrong", 0.5, 0)]
    rows += [*scored("cut off", 1), row("cut off", completion="Fo", reward=0, cut_off=True)]
    (pair,) = MemoryBench(rows).perform(RejectionSampling(make="pairs"))
    assert pair.fields == {
        "chosen": "reply 3",
        "rejected": "reply 4",
        "labelled_by": "reward",
        "came_from": ["row 3", "row 4"],
    }


def test_a_spreadsheets_text_is_read_as_scores_and_switches():
    cells = [("1.0", "FALSE"), ("TRUE", ""), ("1", "TRUE"), ("0", "no"), ("", ""), ("n/a", ""), ("nan", "")]
    rows = [row("a", Completion=f"reply {at}", Reward=score, Cut_Off=cut) for at, (score, cut) in enumerate(cells)]
    assert column_of(MemoryBench(rows).perform(RejectionSampling()), "completion") == ["reply 0", "reply 1"]
    (profile,) = MemoryBench(rows).perform(PassRate())
    assert (profile.value("pass_rate"), profile.value("completion")) == (0.75, None)


def test_the_pass_rate_filter_keeps_the_middle_two_of_the_surveys_example():
    bench = MemoryBench(passing(0, 1, 2, 4, of=4))
    kept = bench.perform(PassRate())
    assert prompts_of(kept) == ["1 pass", "2 pass"]
    assert kept[0].fields == {
        "pass_rate": 0.25,
        "difficulty": "medium",
        "came_from": ["row 5", "row 6", "row 7", "row 8"],
    }
    assert [count for label, count in bench.facts.items() if label.startswith("Pass rate")] == [1, 1, 1, 0, 0, 1]


def test_nebulas_band_keeps_the_second_and_third_and_includes_both_its_ends():
    band = PassRate(keep="band")
    assert prompts_of(MemoryBench(passing(0, 2, 5, 8, of=8)).perform(band)) == ["2 pass", "5 pass"]
    assert prompts_of(MemoryBench(passing(1, 6, 7, of=8)).perform(band)) == ["6 pass"]


def test_an_unscored_reply_is_no_failure_in_a_pass_rate():
    rows = [*scored("right", 1, None), *scored("unknown", None, None), *scored("wrong", 0, None)]
    assert MemoryBench(rows).perform(PassRate()) == []
    graded = MemoryBench(rows).perform(PassRate(keep="all", keep_replies=True))
    assert column_of(graded, "difficulty") == ["easy", "easy", "unscored", "unscored", "hard", "hard"]
    assert column_of(graded, "pass_rate")[::2] == [1, None, 0]
    assert column_of(graded, "came_from") == [[f"row {number}"] for number in range(1, 7)]


def test_copies_merge_into_the_first_with_all_their_origins():
    texts = [TRAIN, "Name a fruit.", TRAIN.upper().replace(" ", "  "), TRAIN.replace("noon?", "noon, then?"), "", "a"]
    bench = MemoryBench(map(row, texts))
    kept = bench.perform(Deduplicate())
    assert prompts_of(kept) == [TRAIN, "Name a fruit.", "", "a"]
    assert kept[0].value("came_from") == ["row 1", "row 3", "row 4"]
    assert bench.facts == {"Rows kept": 4, "Exact copies": 1, "Near copies": 1}
    assert len(bench.perform(Deduplicate(near=False))) == 5


def test_like_prompts_with_another_reference_or_system_message_are_not_copies():
    rows = [row(TRAIN, "180"), row(TRAIN.replace("sixty", "fifty"), "150"), row(TRAIN, "180", system="Use French.")]
    assert len(MemoryBench(rows).perform(Deduplicate(similarity=0.5))) == 3
    assert len(MemoryBench(rows).perform(Deduplicate(similarity=0.5, same_reference=False))) == 2


def test_by_prompt_and_reply_both_must_be_alike():
    replies = ["180", "190", "180 ", TRAIN, TRAIN + "!"]
    rows = [*(row(TRAIN, completion=text) for text in replies), row("Say it again.", completion=TRAIN)]
    rows += [row("Pick.", chosen="yes", rejected=text) for text in ("no", "never")]
    kept = MemoryBench(rows).perform(Deduplicate(by="prompt_and_reply"))
    assert [each.value("came_from")[0] for each in kept] == ["row 1", "row 2", "row 4", "row 6", "row 7", "row 8"]
    assert len(MemoryBench(rows).perform(Deduplicate())) == 3


def test_rows_that_earlier_rounds_hold_count_as_originals():
    bench = MemoryBench(
        [row(TRAIN + "!"), row("Name a fruit."), row("New.")], earlier=[row(TRAIN), row("name a fruit.")]
    )
    assert prompts_of(bench.perform(Deduplicate(accumulate=True))) == ["New."]


def test_near_copies_are_found_among_prompts_of_one_template_without_comparing_all_pairs(monkeypatch):
    rng, compared, jaccard = random.Random(0), [], near_copies._jaccard
    monkeypatch.setattr(near_copies, "_jaccard", lambda *texts: compared.append(texts) or jaccard(*texts))
    texts = [TRAIN + "".join(rng.choices(string.ascii_lowercase, k=24)) for _ in range(2000)]
    entries = [[text] for text in [*texts, *(text[:-1] + "!" for text in texts[:200])]]
    assert near_copies.originals(entries, [""] * 2200, 0.8) == [*range(2000), *range(200)]
    assert len(compared) <= 3 * 2200


def test_a_chain_of_small_changes_does_not_join_its_ends():
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 120)))
    # Each has 100 runs. Neighbours share 92 of 108, and the ends 84 of 116.
    assert near_copies.originals([[text[start : start + 104]] for start in (0, 8, 16)], "aaa", 0.8) == [0, 0, 2]


def test_diverse_selection_starts_from_the_most_typical_prompt_and_takes_the_farthest():
    vectors = at_angles(a=0, b=10, c=20, d=100, e=175, f=-60)
    bench = MemoryBench([*map(row, vectors), row("e", completion="again")], vectors=vectors)
    assert prompts_of(bench.perform(SelectDiverse(count=3, embedder="some/embedder"))) == ["c", "e", "e", "f"]
    assert bench.facts["Farthest from any chosen"] == pytest.approx(2 * math.sin(math.radians(75 / 2)))
    assert (bench.embedder, bench.embedding.states) == ("some/embedder", "sentence")


def test_selection_is_even_across_a_column_and_a_small_value_leaves_its_share():
    rows = tiers(big=9, small=1, other=5)
    bench = MemoryBench(rows, vectors=dict.fromkeys(prompts_of(rows), (1.0, 0.0)))
    chosen = bench.perform(SelectDiverse(count=7, column="tier"))
    assert Counter(column_of(chosen, "tier")) == {"big": 3, "small": 1, "other": 3}
    assert (len(set(prompts_of(chosen))), bench.embedding.states) == (7, "final")
    roomy = MemoryBench(rows)
    assert (len(roomy.perform(SelectDiverse(count=15))), roomy.embedding) == (15, None)


def test_weakness_gives_the_shares_of_isopros_example():
    bench = MemoryBench(tiers(a=60, b=20, c=20), baseline={"a": 0.8, "b": 0.5, "c": 0.0})
    weighted = bench.perform(Balance())
    assert shares(weighted) == pytest.approx([0.2857, 0.2381, 0.4762], abs=5e-5)
    assert sum(column_of(weighted, "weight")) == pytest.approx(100)
    assert bench.facts["Share of “a”"] == "60.0% before, 28.6% after"

    resampled = bench.perform(Balance(through="resampling"))
    assert shares(resampled) == pytest.approx([0.2857, 0.2381, 0.4762], abs=0.01)
    assert len(resampled) == 100
    assert {count for prompt, count in Counter(prompts_of(resampled)).items() if prompt[0] == "c"} == {2, 3}


@pytest.mark.parametrize("through", ["weights", "resampling"])
def test_tiers_can_be_made_equal_or_left_alone(through):
    bench = MemoryBench(tiers(a=9, b=2, c=1))
    assert shares(bench.perform(Balance(remedy="equal", through=through))) == pytest.approx([1 / 3] * 3)
    assert bench.perform(Balance(remedy="none", through=through)) == bench.rows()


def test_a_weight_from_a_spreadsheet_is_multiplied():
    rows = [row("1", tier="a", Weight="3"), row("2", tier="a", Weight=""), row("3", tier="b", Weight="2")]
    assert column_of(MemoryBench(rows).perform(Balance(remedy="equal")), "weight") == pytest.approx([2.25, 0.75, 3])


def test_weakness_copes_with_tiers_that_are_mastered_or_were_never_scored():
    rows = tiers(a=1, b=1, c=1)
    kept = MemoryBench(rows, baseline={"a": 1.0, "b": 0.0}).perform(Balance())
    assert dict(zip(prompts_of(kept), column_of(kept, "weight"), strict=True)) == {"b 0": 2, "c 0": 1}
    assert column_of(MemoryBench(rows, baseline=dict.fromkeys("abc", 1.0)).perform(Balance()), "weight") == [1, 1, 1]
    with pytest.raises(Refusal, match="scored 7 on “a”"):
        MemoryBench(rows, baseline={"a": 7.0}).perform(Balance())


def test_every_prompt_is_asked_about_before_any_is_again_and_none_from_an_earlier_round():
    rows = [*scored("a", 0, 0, 0), *scored("b", 0, 0, 0), *scored("c", 0), *scored("Old", 0, 0)]

    def judge(question):
        return Judgement((True,), (), "", 1) if question.example.prompt[0].content == "c" else None

    bench = MemoryBench(rows, asked_before=[prompt_key(row("old"))], judge=judge)
    bench.perform(AskExperts(task="correct", budget=5, guidelines="Be strict."))
    assert Counter(prompts_of(question.example for question in bench.questions)) == {"a": 2, "b": 2, "c": 1}
    assert {len(question.replies) for question in bench.questions} == {1}
    assert (bench.asking.task, bench.asking.guidelines) == ("correct", "Be strict.")
    assert bench.facts == {"Items sent": 5, "Items answered": 1, "Prompts answered in an earlier round": 1}


def test_experts_compare_only_replies_that_differ_and_a_retry_asks_the_same():
    rows = [*scored("a", 0, 0, 0, 0), *(row("same", completion=text) for text in ("x", "x ", ""))]
    rows += [row("pair", chosen=chosen, rejected=rejected) for chosen, rejected in ("yn", "ny", "yy")]
    first, again = MemoryBench(rows), MemoryBench(rows)
    for bench in (first, again):
        bench.perform(AskExperts(replies=3))
    asked = sorted((question.example.prompt[0].content, len(set(question.replies))) for question in first.questions)
    assert asked == [("a", 3), ("pair", 2)]
    assert first.questions == again.questions
    assert first.facts["Prompts with nothing to compare"] == 1


def test_labels_come_from_the_wired_stage_or_from_named_queues():
    labelled = {"pairs": [row("a", chosen="x", rejected="y")], "demonstrations": [row("b", completion="z")]}
    bench = MemoryBench(labelled=labelled)
    assert (prompts_of(bench.perform(LabelsToPairs())), bench.queues) == (["a"], ())
    assert (prompts_of(bench.perform(LabelsToDemonstrations(queues=[4]))), bench.queues) == (["b"], (4,))
    wire({"stages": [{"kind": "labels_to_pairs", "queues": [4]}, {"recipe": "dpo"}]}, reward=False)


# The columns that each template's `needs` line asks for, and whether it asks for a reward.
LAYOUTS = {
    "coact": ((), False),
    "isopro": (("reference", "tier"), True),
    "knowrl": (("reference", "solution"), True),
    "ring-zero": (("reference",), True),
    "labels-to-reward-to-grpo": ((), False),
    "nebula": (("reference", "domain"), True),
    "pass-rate-filter": (("reference",), True),
    "pressure-resistance": (("evidence", "reference", "opposite_evidence", "opposite_reference"), True),
    "sft-then-grpo": (("reference",), True),
}


@pytest.mark.parametrize("name", templates())
def test_a_template_works_on_what_it_says_it_needs_and_on_no_less(name):
    columns, reward = LAYOUTS[name]
    wire({"template": name}, *columns, reward=reward, held_out=name == "isopro")
    for missing in columns:
        with pytest.raises(Miswired, match=f"“{missing}”"):
            wire({"template": name}, *set(columns) - {missing}, reward=reward)


ONCE, TWICE = {"kind": "sample", "samples": 1}, {"kind": "sample", "samples": 2}


@pytest.mark.parametrize(
    ("stages", "fault"),
    [
        ([TWICE | {"score": False}, {"kind": "rejection_sampling"}], "needs a “reward” column"),
        ([ONCE, {"kind": "rejection_sampling", "make": "pairs"}], "A pair needs two replies"),
        ([TWICE, {"kind": "rejection_sampling", "make": "pairs", "best": 2}], "makes one pair"),
        ([TWICE, {"kind": "rejection_sampling"}, {"recipe": "dpo"}], "needs a “chosen”"),
        ([TWICE, {"kind": "rejection_sampling", "best": 1}, {"kind": "vote"}], "needs several replies"),
        ([ONCE, {"kind": "pass_rate"}], "With one reply to each prompt"),
        ([TWICE, {"kind": "pass_rate", "keep": "band", "low": 0.1, "high": 0.4}], "widen the band"),
        ([TWICE, {"kind": "pass_rate", "low": 0.8}], "cannot end before it begins"),
        ([TWICE, {"kind": "pass_rate"}, {"kind": "rejection_sampling"}], "needs a “completion” column"),
        ([TWICE, {"kind": "deduplicate"}, {"kind": "ask_experts"}], "two replies to compare"),
        ([{"kind": "ask_experts"}], "needs a “completion” or “chosen”"),
        ([{"kind": "select_diverse", "column": "task"}], "needs a “task” column"),
        ([{"kind": "balance"}], "held-out score"),
        ([{"kind": "labels_to_pairs"}], "No stage above it asks experts"),
        ([{"kind": "labels_to_demonstrations", "queues": [1]}, {"recipe": "dpo"}], "needs a “chosen”"),
    ],
)
def test_wiring_that_cannot_work_is_refused_at_its_stage(stages, fault):
    with pytest.raises(Miswired, match=fault) as refused:
        wire({"stages": stages}, "reference", "tier", held_out=False)
    assert refused.value.position == len(stages) - 1
