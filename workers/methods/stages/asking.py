from pydantic import Field

from rewards.registry import LONG_TEXT
from workers.methods.stages.slot import Stage


class AsksExperts(Stage):
    """The settings of a stage that opens a queue and waits for it."""

    family = "Experts"
    asks_experts = True

    overlap: int = Field(1, title="Experts per item", description="Each one's answer is a label spent.", ge=1, le=20)
    guidelines: str = Field("", title="Guidelines", description="For experts. Markdown.", json_schema_extra=LONG_TEXT)
    show_reference: bool = Field(False, title="Show experts the reference", description="Where a row has one.")
