from statistics import fmean
from typing import Literal

from pydantic import Field

from rewards import local_models
from rewards.bpmn.model import Metrics, Model
from rewards.bpmn.pragmatic import pragmatic
from rewards.bpmn.reading import InvalidModel, read_model
from rewards.bpmn.semantic import labels_of, semantic
from rewards.bpmn.syntactic import syntactic
from rewards.component import PROGRAMS, PointwiseComponent
from rewards.embedding_models import embedding_setting
from rewards.refusals import Refusal
from rewards.registry import ADVANCED, Needs
from rewards.rewriting import text_in
from rewards.types import REFERENCE, Completion, Example, Score


class ProcessQuality(PointwiseComponent):
    """The quality of a BPMN 2.0 process model, from 0 to 1: whether it keeps the rules (syntactic), is easy to read
    (pragmatic), or says what the reference model says (semantic). An invalid model scores 0.

    The answer's last `<definitions>` element is read, under any prefix. Diagram shapes and vendors' extensions are
    ignored. A model is invalid if its XML is faulty or uses an entity of its own, its namespace is not BPMN's, an id is
    repeated or unknown, a process holds an unknown element, or it has no activity or more than 500 nodes. It is not
    checked against the whole XML schema, nor for deadlocks.

    A score is the mean of these metrics, without those that the model gives nothing to measure:

    - **Syntactic, 12.** The share of: processes with a start event; processes with an end event; start events that only
      send; end events that only receive; activities that are connected; intermediate and boundary events that are
      connected; gateways that split or join; event gateways' branches that lead to an event or a receive task; sequence
      flows that stay in their process or subprocess; message flows that cross pools; nodes that a start reaches; nodes
      that reach an end.
    - **Pragmatic, 10.** Size (50 / nodes, at most 1); gateway degree (4 / flows, at most 1); the balance of parallel
      and inclusive splits and joins; and the share of: activities with a label; labels that are distinct; decisions'
      branches with a label or a condition; processes with one start; activities and events that neither split nor join;
      gateways that do not do both; gateways that are not inclusive or complex.
    - **Semantic, 6.** The similarity of the labels of activities, of events, and of pools and lanes, each paired one to
      one; and the F1, over paired activities, of direct succession, of eventual order, and of which type of split
      opens a branch.

    One task between a start and an end has full syntactic and pragmatic marks, so use them with the semantic score.
    """

    title = "Process model quality"
    family = PROGRAMS

    kind: Literal["process_quality"] = "process_quality"
    quality: Literal["syntactic", "pragmatic", "semantic"] = Field(
        "syntactic", title="Quality", description="Only semantic needs a reference and a model."
    )
    column: str = Field(REFERENCE, title="Reference model's column", description="BPMN XML.", min_length=1)
    model: str = embedding_setting("For the labels.")
    threshold: float = Field(
        0.5,
        title="Least similarity",
        description="Two labels with a lower cosine are never paired.",
        gt=0,
        le=0.999,
        json_schema_extra=ADVANCED,
    )

    def needs(self) -> Needs:
        return Needs(columns=frozenset({self.column})) if self.quality == "semantic" else Needs()

    def score(self, example: Example, completion: Completion) -> Score:
        try:
            reference = read_model(text_in(example, self.column)) if self.quality == "semantic" else None
        except InvalidModel as fault:
            return Score.unscored(f"This example's “{self.column}” is not a BPMN model: {fault}.")
        try:
            metrics = self._metrics(read_model(completion.answer), reference)
        except InvalidModel as fault:
            return Score(0.0, f"It is not a BPMN model: {fault}.")
        except Refusal as refusal:
            return Score.unscored(refusal.message)
        measured = {name: value for name, value in metrics.items() if value is not None}
        short = "; ".join(f"{name} {value:.2f}" for name, value in measured.items() if value < 0.995)
        return Score(
            fmean(measured.values()), f"Short of full marks: {short}." if short else "Full marks on each metric."
        )

    def _metrics(self, model: Model, reference: Model | None) -> Metrics:
        if reference is None:
            return syntactic(model) if self.quality == "syntactic" else pragmatic(model)
        labels = sorted({*labels_of(model), *labels_of(reference)})
        vectors = dict(zip(labels, local_models.embed(self.model, labels), strict=True))
        return semantic(model, reference, vectors, self.threshold)
