from rewards.redaction import redact


class RunFailure(Exception):
    """Ends a run, with a plain reason and what to change."""

    def __init__(self, reason: str, advice: str) -> None:
        reason = redact(reason)  # It often quotes a library's error.
        super().__init__(f"{reason} {advice}")
        self.reason = reason
        self.advice = advice


def out_of_memory() -> RunFailure:
    return RunFailure(
        "The run ran out of memory.",
        "Clone it with a lower “Tokens per micro-batch”, “Rollouts per sampling batch” or “Max new tokens”, or with "
        "gradient checkpointing, LoRA or a smaller model. If something else had the memory, resume instead.",
    )


def diverged(what: str) -> RunFailure:
    return RunFailure(
        f"{what} is no longer a finite number, so training has diverged.",
        "Clone the run with a lower learning rate.",
    )
