from typing import Literal

from workers.methods.objectives.offline import Imitation


class Sft(Imitation):
    """Learns to write each example's reply.

    loss = ℓ = −log π(reply | prompt).
    """

    title = "SFT"
    paper = "InstructGPT, arXiv:2203.02155"

    kind: Literal["sft"] = "sft"
