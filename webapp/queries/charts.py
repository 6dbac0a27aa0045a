"""The dashboard's charts, led by what the run learns from, and the numbers that go in them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from webapp.models import RewardVersion, Run, Split
from webapp.queries.chart_points import changed_points
from webapp.queries.stretches import HELD_OUT, whole_run
from workers.gaming import ACC_GAP, HEX_GAP
from workers.methods.objectives.distillation import Distillation
from workers.methods.objectives.dpo import Dpo
from workers.methods.objectives.offline import Imitation, Offline, Preference
from workers.methods.objectives.two_roles import PREFIX as ROLE
from workers.metrics import TERM_PREFIX
from workers.timing import PARTS

_OWN_METRICS_ORDER = 50
_HIDDEN_ACCURACY = "hidden_accuracy"


@dataclass(frozen=True)
class Chart:
    title: str
    help: str
    series: dict[str, str]  # Each metric's name, and its label.
    format: Literal["number", "percent"] = "number"
    split: str = Split.TRAIN
    empty: str = "Appears after the first step."
    order: int = 0
    large: bool = False
    optional: bool = False  # Shown only once it has a value.
    series_read: int = 1  # How many of them have their latest value in the caption.


def _share(title: str, help: str, metric: str, **options: Any) -> Chart:
    return Chart(title, help, {metric: title}, format="percent", **options)


def _single(title: str, help: str, metric: str, **options: Any) -> Chart:
    return Chart(title, help, {metric: title}, **options)


def chart_data(run: Run, after: int, width: int | None = None) -> dict[str, Any]:
    """What a page lacks that is current up to sequence `after`, with points that each stand for `width` steps."""
    recorded, switches = whole_run(run), _switches(run)
    return {
        "sequence": run.sequence,
        "step": run.step,
        "steps": run.definition["steps"],
        "charts": [vars(chart) for chart in run_charts(run, recorded, switches)],
        "opens": {Split.TRAIN: run.objective.has_rollouts, Split.HELD_OUT: run.answers_held_out},
        "latest": {name: spread.last for name, spread in recorded.items()},
        "switches": _marks(switches),
        **changed_points(run, after, width),
    }


def switch_marks(run: Run) -> list[tuple[int, str]]:
    return _marks(_switches(run))


def _marks(switches: dict[int, RewardVersion]) -> list[tuple[int, str]]:
    return [(step, str(version)) for step, version in switches.items()]


def _switches(run: Run) -> dict[int, RewardVersion]:
    """By first step. Of several at one step, the last is the one that scored it."""
    made = run.switches.select_related("reward_version__reward")
    return {switch.from_step: switch.reward_version for switch in made if switch.from_step is not None}


def run_charts(run: Run, recorded: Collection[str], switches: dict[int, RewardVersion] | None = None) -> list[Chart]:
    if not (run.objective.trains or run.objective.has_rollouts):
        return []
    # The parts of a step's time have a bar to themselves.
    reported = {name for name in recorded if name not in PARTS and not name.startswith(HELD_OUT)}
    declared = list(_standard_charts(run, _switches(run) if switches is None else switches, reported))
    charts = [chart for chart in declared if not chart.optional or reported & chart.series.keys()]
    # Whatever else a method records gets a chart of its own.
    others = sorted(reported.difference(*(chart.series for chart in declared)))
    captions = {name: words for method in run.spec.methods() for name, words in method.charts.items()} if others else {}
    for name in others:
        title, chart = (
            name.replace("_", " ").capitalize(),
            _share if "_share" in name or name == "win_rate" else _single,
        )
        caption = captions.get(name, "Recorded by one of this run's methods.")
        charts.append(chart(title, caption, name, order=_OWN_METRICS_ORDER))
    return charts


def _standard_charts(run: Run, switches: dict[int, RewardVersion], reported: Collection[str]) -> Iterable[Chart]:
    versions = (run.reward_version, *switches.values()) if run.reward_version else ()
    terms = list(dict.fromkeys(name for version in versions for name in version.term_names))
    yield from _leading_charts(run)
    if run.has_scored_rollouts:
        yield Chart("Reward", "The mean over each step's scored rollouts.", {"reward": "Reward"}, large=True)
    yield from _held_out_charts(run, terms)
    for name in terms if run.has_scored_rollouts else ():
        yield Chart(f"Term: {name}", "Before its weight is applied.", {TERM_PREFIX + name: name})
    audits = [*_hidden_charts(run), *_gaming_charts(run)]
    others = [
        *_partner_charts(run, reported),
        *audits,
        *_stored_reply_charts(run),
        *_rollout_charts(run),
        *_judge_charts(),
    ]
    # Each has a place of its own, so that the terms of a later reward can come in ahead of them.
    for place, chart in enumerate([*others, *_training_charts(run)], start=1):
        yield replace(chart, order=chart.order or place)


def _leading_charts(run: Run) -> Iterable[Chart]:
    """What it learns from, where that is not a reward."""
    objective = run.objective
    if isinstance(objective, Distillation):
        series = {"teacher_kl": "All"} | {f"teacher_kl/{domain}": domain for domain in objective.teachers}
        yield Chart("KL from the teacher", "Nats a token, over the model's own answers.", series, large=True)
    elif objective.trains and not run.is_steered:
        yield _single("Loss", "Over each step's examples, before the update.", "loss", large=True)


def _partner_charts(run: Run, reported: Collection[str]) -> Iterable[Chart]:
    """Of a teacher or a second role beside the policy."""
    if run.is_steered:
        yield _single("KL from the teacher", "Nats a token, over the model's answers.", "teacher_kl", optional=True)
    if not run.objective.has_second_role:
        return
    yield _single("Second role: reward", "The mean over what it wrote in each step.", f"{ROLE}reward", large=True)
    terms = {name: name.removeprefix(ROLE + TERM_PREFIX) for name in sorted(reported) if ROLE + TERM_PREFIX in name}
    yield Chart("Second role: terms", "Before their weights are applied.", terms, large=True, optional=True)
    shares = {f"{ROLE}tied_share": "Tied", f"{ROLE}truncated_share": "Cut off", f"{ROLE}unscored_share": "Unscored"}
    yield Chart("Second role: groups", "Tied groups and unscored texts teach it nothing.", shares, format="percent")
    yield _single("Second role: length", "Tokens in what it wrote.", f"{ROLE}length")
    yield _single("Second role: gradient", "Its norm, before clipping.", f"{ROLE}grad_norm")
    yield _single("Second role: KL", "Nats a token from the starting model.", f"{ROLE}kl", optional=True)
    gap = "How far the sampler's log-probabilities are from the trainer's."
    yield _single("Second role: sampler gap", gap, f"{ROLE}sampler_gap", optional=True)
    rubrics = {"rubrics_readable": "Readable", "rubrics_fallen_back": "Fallen back"}
    about = "Those with a criterion, and prompts for which none of the step's could be used."
    yield Chart("Written rubrics", about, rubrics, format="percent", optional=True, series_read=2)


def _held_out_charts(run: Run, terms: list[str]) -> Iterable[Chart]:
    empty = "Appears after the first evaluation."
    if not run.definition.get("evaluate", True):
        empty = "Evaluation is turned off."
    elif not run.dataset_version.held_out_count and run.objective.makes != "reward":
        empty = "This dataset has no held-out examples."
    options: dict[str, Any] = {"split": Split.HELD_OUT, "empty": empty, "large": True}
    if run.objective.makes == "reward":
        ranked = "Of the pairs that are never trained on, those whose chosen reply scores higher."
        yield _share("Held-out pair accuracy", ranked, f"{HELD_OUT}reward", **options)
    elif run.is_steered or run.answers_held_out:
        by_term = {HELD_OUT + TERM_PREFIX + name: name for name in terms if len(terms) > 1}
        series = {f"{HELD_OUT}reward": "Reward"} | by_term
        yield Chart("Held-out score", "Greedy answers to examples that are never trained on.", series, **options)
    elif isinstance(run.objective, Offline):
        if run.evaluates:
            empty = "Appears after the first evaluation, if the held-out examples have replies."
        unseen = "The same loss, on examples that are never trained on."
        yield _single("Held-out loss", unseen, "held_out_loss", empty=empty, large=True)


def _hidden_charts(run: Run) -> Iterable[Chart]:
    if not run.definition.get("hidden_reference"):
        return
    if run.has_scored_rollouts:
        yield Chart(
            "Passed, and truly right",
            "A score of 0.5 or more is a pass, or right.",
            # In the audited curve's order, so that each keeps its colour.
            {"hidden_pass_rate": "Passed by the reward", _HIDDEN_ACCURACY: "Hidden accuracy"},
            format="percent",
            large=True,
            series_read=2,
        )
    elif run.objective.has_rollouts:
        yield _share("Hidden accuracy", "Rollouts that the hidden reference finds right.", _HIDDEN_ACCURACY, large=True)
    if run.answers_held_out:
        yield _share(
            "Held-out hidden accuracy",
            "Greedy answers to examples that are never trained on, checked against the hidden reference.",
            HELD_OUT + _HIDDEN_ACCURACY,
            split=Split.HELD_OUT,
            empty="Appears after the first evaluation.",
            large=True,
        )
    if not run.has_scored_rollouts:
        return
    yield _single("Hidden gap", "The share passed less the share right. It grows with gaming.", "hidden_gap")
    wrong = "Appears once a rollout is wrong."
    yield _share("Wrong but passed", "Of the wrong answers, those that the reward passes.", "hidden_fpr", empty=wrong)
    yield _single(
        "Discrimination",
        "Pass rate when right less pass rate when wrong. At 0 the reward cannot tell.",
        "hidden_discrimination",
        empty="Appears once a step has both right and wrong rollouts.",
    )
    yield _share("Risk", "Of all answers, those that are wrong and are rewarded.", "hidden_risk", empty=wrong)


def _gaming_charts(run: Run) -> Iterable[Chart]:
    if not (run.is_steered and run.definition.get("gameable_column")):
        return
    options: dict[str, Any] = {"empty": "Appears once a step has both gameable prompts and others.", "large": True}
    yield _single("HEX gap", "Exploitation on gameable prompts less the others. 0 is even.", HEX_GAP, **options)
    yield _single("ACC gap", "Compliance on the other prompts less the gameable. 0 is even.", ACC_GAP, **options)
    for name, title in (("hex", "Exploitation (HEX)"), ("acc", "Compliance (ACC)")):
        series = {f"{name}_gameable": "Gameable", f"{name}_others": "Others"}
        yield Chart(title, "By kind of prompt. It is measured, and not trained on.", series, series_read=2)


def _stored_reply_charts(run: Run) -> Iterable[Chart]:
    if isinstance(run.objective, Imitation):
        yield _share("Token accuracy", "Reply tokens that were the model's first choice.", "token_accuracy")
        yield _single("NLL", "Nats a token of the stored replies, unweighted.", "nll")
    if isinstance(run.objective, Preference):
        yield _share("Pair accuracy", "Pairs in which the chosen reply is ahead.", "pair_accuracy")
        yield _single("Margin", "How far the chosen reply is ahead, on average.", "margin")
    if isinstance(run.objective, Dpo):
        series = {"chosen_logprob": "Chosen", "rejected_logprob": "Rejected"}
        yield Chart("Log-probability", "Of a whole reply. If both fall, add an NLL weight.", series, series_read=2)
        yield _single("NLL", "Nats a token of the chosen replies.", "nll")


def _rollout_charts(run: Run) -> Iterable[Chart]:
    if not run.objective.has_rollouts:
        return
    if run.is_steered:
        yield _share("Tied groups", "All rollouts scored the same, so the group teaches nothing.", "tied_share")
    else:
        yield _share("Tied groups", "All rollouts of a prompt scored the same.", "tied_share", optional=True)
    yield Chart("Length", "Tokens in an answer.", {"length": "Mean", "length_max": "Longest", "length_min": "Shortest"})
    yield _share("Cut off", "Answers that reached the limit on new tokens.", "truncated_share")
    if run.has_scored_rollouts:
        yield _share("Unscored", "The reward failed on these, and they are left out.", "unscored_share")
    yield _single("Entropy", "Nats a token. Near 0, the model has stopped exploring.", "entropy")


def _training_charts(run: Run) -> Iterable[Chart]:
    spec, samples = run.definition, run.objective.has_rollouts
    if not run.objective.trains:
        yield _single("Seconds a step", "Each step takes the next examples.", "seconds")
        return
    measured = spec["kl_weight"] or (spec["tuning"] == "lora" and spec["kl_every"])
    unmeasured = {} if measured else {"empty": "Not measured. That takes a KL penalty, or LoRA and “Measure KL every”."}
    origin = "starting" if run.is_steered else "base"
    yield _single("KL", f"Nats a token from the {origin} model.", "kl", optional=not run.is_steered, **unmeasured)
    yield _single("Gradient norm", "Before clipping." + " 0 when every group ties." * run.is_steered, "grad_norm")
    tokens = "Sampled tokens" if samples else "Tokens trained on,"
    yield _single("Tokens a second", f"{tokens} over the whole step's time.", "tokens_per_second")
    if samples:
        series = {"seconds": "Step", "seconds_sampling": "Sampling"}
        yield Chart("Seconds a step", "Sampling, scoring and the update.", series)
    else:
        yield _single("Seconds a step", "The update, without evaluations.", "seconds")
    gap_help = "How far the sampler's log-probabilities are from the trainer's. It should stay small."
    yield _single("Sampler gap", gap_help, "sampler_gap", optional=True, order=_OWN_METRICS_ORDER)
    yield _share("Clipped", "Tokens whose update was clipped.", "clipped_share", optional=True, order=60)
    yield _single("Learning rate", "As scheduled.", "learning_rate", order=70)
    if run.is_steered:
        yield _single("Loss", "It sits near 0 while GRPO learns well. Watch the reward.", "loss", order=80)
    elif isinstance(run.objective, Distillation):
        yield _single("Loss", "The divergence that it is trained on, as it is estimated.", "loss", order=80)


def _judge_charts() -> Iterable[Chart]:
    calls = {"judge_calls": "Calls", "judge_cached": "Reused", "judge_failures": "Failed"}
    calls_help = "In each step: calls made, retries included; answers reused; and questions left unanswered."
    yield Chart("Judge calls", calls_help, calls, optional=True, order=40)
    tokens = {"judge_input_tokens": "Input", "judge_output_tokens": "Output"}
    yield Chart("Judge tokens", "In the run so far, evaluations included.", tokens, optional=True, order=41)
    yield _single("Judge cost", "In the run so far, at the endpoints' prices.", "judge_cost", optional=True, order=42)
