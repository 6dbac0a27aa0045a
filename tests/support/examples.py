from rewards.scoring import score_groups
from rewards.spec import RewardSpec
from rewards.types import Completion, CompletionGroup, Example, Message

SMALL_RUN = {"steps": 4, "prompts_per_step": 2, "samples_per_prompt": 3, "max_new_tokens": 8}
# A random model's rollouts differ under these, so there is always something to learn from.
VARIED_TERMS = [
    {"kind": "length", "unit": "tokens", "minimum": 0, "maximum": 1},
    {"kind": "regex", "pattern": "[a-m]"},
]
ODD_REPLIES = [
    *("", " \r\n", "42", "\x00<script>{{item}}", "4\ud8002", "الجواب ٤٢ 🙂\u202e", "ответ: сорок два", "1e999", "[]"),
]


def example(prompt="Question", reference=None, **fields):
    return Example(prompt=(Message(role="user", content=prompt),), reference=reference, fields=fields)


def reward(*terms):
    return RewardSpec.model_validate({"terms": terms or VARIED_TERMS})


def score_one(term, reply, reference=None, **fields):
    """The score that one term gives one reply."""
    group = CompletionGroup(example(reference=reference, **fields), [Completion(reply)])
    ((result,),) = score_groups(reward(term), [group])
    (score,) = result.terms.values()
    return score
