from typing import Literal

from pydantic import Field

from rewards.context import StepContext
from rewards.registry import LOCAL_MODEL, Needs
from workers.methods.penalties.slot import Penalty
from workers.types import TokenLoss, Tokens


class TeacherKl(Penalty):
    """Holds the model near a frozen teacher at every token of its own answers, while the reward goes on steering it.

    It adds β · KL(model ‖ teacher) to each token's loss, over the whole vocabulary and at temperature 1. The teacher
    needs the model's tokenizer, and reads the same tokens. It is loaded whole on every device, and takes one forward
    pass an update. Groups that tie are still learned from, and unscored rollouts are not.
    """

    title = "KL from a teacher"
    paper = "TR-RAG, arXiv:2607.02966"

    kind: Literal["teacher_kl"] = "teacher_kl"
    teacher: str = Field(
        title="Teacher",
        description="A model with the same tokenizer: a Hugging Face name, a folder or an adapter.",
        min_length=1,
        max_length=500,
        json_schema_extra=LOCAL_MODEL,
    )
    beta: float = Field(0.05, title="Weight", description="β. At 0 the KL is only charted.", ge=0)

    def needs(self) -> Needs:
        return Needs(teachers=(self.teacher,))

    def token_loss(self, tokens: Tokens, context: StepContext) -> TokenLoss:
        kl_BT = tokens.teacher_kls_BT[self.teacher]
        return TokenLoss(self.beta * kl_BT, {"teacher_kl": kl_BT})
