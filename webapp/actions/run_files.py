"""Brings in the dataset and reward that a `RUN.toml` names."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile

from rewards.judges.addresses import addressed
from rewards.judges.spec import Judge
from rewards.refusals import Refusal
from rewards.reward_files import read_reward
from rewards.settings_files import parse_toml, read_toml
from rewards.spec import RewardSpec
from webapp.actions.datasets import DatasetImport, import_dataset
from webapp.actions.rewards import save_reward
from webapp.actions.uploads import save_upload
from webapp.importers.options import ReadOptions
from webapp.importers.table import Source
from webapp.models import DatasetVersion, RewardVersion, User
from webapp.queries.rewards import reward_for_page
from workers.run_file import DatasetInputs, RunFile

_MAX_ZIP_FILES = 100
# Exported files carry the start of their version's digest in their names.
_EXPORTED_NAME = re.compile(r"-([0-9a-f]{8})\.(?:train\.jsonl|toml)$")


@dataclass(frozen=True)
class ImportedRun:
    """`dataset` and `reward` are None where the files that hold them are not to hand."""

    file: RunFile
    dataset: DatasetVersion | None
    reward: RewardVersion | None


def import_from_disk(path: Path) -> tuple[RunFile, DatasetVersion, RewardVersion | None]:
    """For the operator's command line, which may name any path."""
    file = RunFile.from_toml(read_toml(path), path.name)
    inputs = file.inputs
    reward = read_reward_beside(path, inputs.reward) if inputs.reward else None
    dataset = import_dataset_beside(path, inputs)
    spec = file.spec.with_models(partial(model_beside, path)).with_judges(named_or_addressed)
    file = RunFile(inputs, spec.sized_for(dataset.count_in(spec.objective.split_read)))
    return file, dataset, save_reward(reward, Path(inputs.reward or "").stem, reuse=True) if reward else None


def read_reward_beside(file: Path, name: str) -> RewardSpec:
    path = _source_beside(file, name).path
    reward = read_reward(path, name).with_local_models(partial(model_beside, path))
    return reward.with_judges(named_or_addressed)


def named_or_addressed(judge: Judge) -> Judge:
    return judge if judge.name else addressed(judge)


def import_dataset_beside(file: Path, inputs: DatasetInputs) -> DatasetVersion:
    held_out = _source_beside(file, inputs.eval_dataset) if inputs.eval_dataset else None
    return _import_dataset(inputs, _source_beside(file, inputs.dataset), held_out)


def _source_beside(file: Path, name: str) -> Source:
    return Source.at(file.parent / Path(name).expanduser())


def import_uploaded(uploads: Sequence[UploadedFile], user: User) -> ImportedRun:
    """For a page."""
    with unpacked(uploads, user, "RUN.toml") as files:
        file = RunFile.from_toml(files.content, files.name)
        reward = files.reward(file.inputs.reward)
        return ImportedRun(file, files.dataset(file.inputs), reward)


@dataclass(frozen=True)
class UploadedFiles:
    """A settings file and its companions. Its names are matched to them or to what is stored, never opened as paths."""

    name: str
    content: bytes
    sources: Sequence[Source]
    user: User

    def reward(self, name: str | None) -> RewardVersion | None:
        if source := self._source(name):
            spec = reward_for_page(read_reward(source.path, source.name))
            return save_reward(spec, Path(source.name).stem, self.user, reuse=True)
        return RewardVersion.objects.filter(digest__startswith=_digest_in(name or "")).first()

    def dataset(self, inputs: DatasetInputs) -> DatasetVersion | None:
        if source := self._source(inputs.dataset):
            held_out = self._source(inputs.eval_dataset)
            if inputs.eval_dataset and not held_out:
                raise Refusal(f"{self.name} also names {inputs.eval_dataset}. Choose that file too.")
            return _import_dataset(inputs, source, held_out, self.user)
        return DatasetVersion.objects.filter(digest__startswith=_digest_in(inputs.dataset)).first()

    def check_apart(self, names: Iterable[str]) -> None:
        """An upload has lost its folder, so it could be taken for another file of the same name."""
        first: dict[str, str] = {}
        for name in names:
            if (source := self._source(name)) and first.setdefault(source.name, name) != name:
                raise Refusal(
                    f"{first[source.name]} and {name} cannot be told apart once uploaded. Rename one of them."
                )

    def _source(self, name: str | None) -> Source | None:
        base = PurePosixPath((name or "").replace("\\", "/")).name
        return next((source for source in self.sources if source.name == base), None)


@contextmanager
def unpacked(uploads: Sequence[UploadedFile], user: User, expected: str) -> Iterator[UploadedFiles]:
    """`expected` is what such a settings file is usually called."""
    with tempfile.TemporaryDirectory(dir=settings.ENV.folder("uploads")) as folder:
        saved = [save_upload(upload, Path(folder, str(number))) for number, upload in enumerate(uploads)]
        if len(saved) == 1 and saved[0].name.lower().endswith(".zip"):
            saved = _unzip(saved[0], Path(folder))
        main = _find_settings_file(saved, expected)
        yield UploadedFiles(main.name, read_toml(main.path, main.name), saved, user)


def model_beside(file: Path, model: str) -> str:
    """A folder is relative to the file that names it. Anything else is a hub name."""
    folder = file.parent / Path(model).expanduser()
    return str(folder.resolve()) if folder.is_dir() or model.startswith((".", "~")) else model


def _unzip(archive: Source, folder: Path) -> list[Source]:
    limit = settings.ENV.max_upload_mb
    try:
        with zipfile.ZipFile(archive.path) as bundle:
            entries = [entry for entry in bundle.infolist() if not entry.is_dir() and "__MACOSX" not in entry.filename]
            if len(entries) > _MAX_ZIP_FILES or sum(entry.file_size for entry in entries) > limit * 2**20:
                raise Refusal(f"{archive.name} may hold {_MAX_ZIP_FILES} files and {limit:,} MB at most.")
            sources = [
                Source(folder / f"entry-{at}", PurePosixPath(entry.filename).name) for at, entry in enumerate(entries)
            ]
            for entry, source in zip(entries, sources, strict=True):
                with bundle.open(entry) as content, source.path.open("wb") as target:
                    shutil.copyfileobj(content, target)
            return sources
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise Refusal(f"{archive.name} cannot be unzipped: {error}.") from None


def _find_settings_file(sources: Sequence[Source], expected: str) -> Source:
    tomls = [source for source in sources if source.name.lower().endswith(".toml")]
    if len(tomls) > 1:
        tomls = [
            source for source in tomls if "terms" not in parse_toml(read_toml(source.path, source.name), source.name)
        ]
    if len(tomls) != 1:
        raise Refusal(f"Choose one {expected}, with or without the files that it names.")
    return tomls[0]


def _digest_in(file_name: str) -> str:
    match = _EXPORTED_NAME.search(file_name)
    return match.group(1) if match else "no digest"


def _import_dataset(
    inputs: DatasetInputs, source: Source, held_out: Source | None, user: User | None = None
) -> DatasetVersion:
    options = ReadOptions(**inputs.model_dump(include=set(ReadOptions.model_fields), exclude_none=True))
    plan = DatasetImport(source, held_out, options=options)
    return import_dataset(plan, Path(source.name).stem, user, reuse=True)
