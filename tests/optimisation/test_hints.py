from tests.support.bench import MemoryBench, column_of, prompts_of, row
from workers.methods.stages.bench import Sampled
from workers.methods.stages.hint_search import HintAblation, HintSearch
from workers.methods.stages.knowledge_points import KnowledgePoints
from workers.methods.stages.rejection_sampling import RejectionSampling

RATES = {"": 0.2, "abcd": 0.4, "bcd": 0.6, "acd": 0.5, "abd": 0.45, "abc": 0.1, "bd": 0.55, "cd": 0.7, "d": 0.3}


def hints_of(prompt):
    return "".join(line[2] for line in prompt.prompt[-1].content.splitlines() if line.startswith("- "))


def searched(rows, rates):
    def replies(prompt):
        rate = rates[hints_of(prompt)]
        return [Sampled("", reward=None if rate is None else float(at < round(20 * rate))) for at in range(20)]

    bench = MemoryBench(MemoryBench(rows, replies=replies).perform(HintAblation()), replies=replies)
    return bench.perform(HintSearch()), bench


def test_knowrls_published_example():
    found, bench = searched([row("Q", hints=list("abcd")), row("Bare")], RATES)
    assert prompts_of(found) == ["Q\n\nHints:\n- c\n- d", "Bare"]
    assert sorted(map(hints_of, bench.sampled)) == ["bd", "cd", "d"]
    assert column_of(found, "hints") == [["c", "d"], []]


def test_ties_go_to_fewer_hints_and_an_unscored_prompt_gets_none():
    assert prompts_of(searched([row("Q", hints="a\nb")], {"": 0.5, "a": 0.5, "b": 0.5, "ab": 0.5})[0]) == ["Q"]
    assert prompts_of(searched([row("Q", hints=["a"])], {"": None, "a": 1})[0]) == ["Q"]


def test_hints_that_tell_the_answer_are_dropped():
    written = Sampled("Here they are:\n1. Halve 24.\n- It makes 12.\n* 120 is too many.\n- And th", cut_off=True)
    rows = [row("Q", "12", solution="Half of 24."), row("R", "Bern", hints=["It is bern.", "On the Aare."])]
    bench = MemoryBench(rows, replies=lambda _: [written])
    assert column_of(bench.perform(KnowledgePoints()), "hints") == [["Halve 24.", "120 is too many."], ["On the Aare."]]
    assert (len(bench.sampled), bench.facts["Hints that told the answer"]) == (1, 2)


def test_the_shortest_correct_reply_can_be_kept():
    rows = [row("Q", completion=text, reward=reward) for text, reward in (("a long one", 1), ("no", 0), ("short", 1))]
    assert column_of(MemoryBench(rows).perform(RejectionSampling(best=1, prefer="shortest")), "completion") == ["short"]
