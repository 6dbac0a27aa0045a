"""How far a purge reaches, in ids and counts only."""

from datetime import datetime

from pydantic import BaseModel


class VersionPart(BaseModel):
    version: int
    examples: int
    first: list[tuple[str, int]]  # The split and position of a few, for the admin to look at.


class Extent(BaseModel):
    found_at: datetime
    versions: list[VersionPart] = []
    runs: list[int] = []
    pipelines: list[int] = []
    rewards: list[int] = []  # Versions, with corrected cases.
    counts: list[tuple[str, int]] = []  # What else goes, in words, and how many.
    pushed_to: list[str] = []

    @property
    def version_ids(self) -> list[int]:
        return [part.version for part in self.versions]
