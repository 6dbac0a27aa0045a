"""The process that pushes an export to the Hugging Face Hub: `python -P -m workers.hub_push ORDER`.

The token is the worker's own. Only huggingface_hub reads it, and it is struck out of whatever is reported.
"""

import re

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

from workers.exporting import Pushed, PushOrder, Report, carry_out
from workers.failure import RunFailure

# Left beside the new files, an earlier model's would be loaded in their place or with them.
_OF_A_MODEL = re.compile(
    r"(adapter_|generation_|tokenizer_)?config\.json|(adapter_|pytorch_)?model[^/]*\.(safetensors|bin)(\.index\.json)?"
    r"|tokenizer\.(json|model)|(special_tokens_map|added_tokens|vocab)\.json|(vocab|merges)\.txt|chat_template\.jinja"
)


def push(order: PushOrder, report: Report) -> Pushed:
    if not get_token():
        raise RunFailure(
            "This worker has no Hugging Face token.", "Set HF_TOKEN to one that may write, and restart it."
        )
    hub, name = HfApi(), order.repository
    report(f"Looking for {name}")
    present, private = _repository(hub, order)
    additions = []
    for path, file in order.files.items():
        report(f"Reading {path}")
        additions.append(CommitOperationAdd(path, file))
    for number, addition in enumerate(additions, start=1):
        report(f"Uploading {addition.path_in_repo}, file {number} of {len(additions)}")
        hub.preupload_lfs_files(name, [addition], free_memory=False)
    stale = [CommitOperationDelete(path) for path in present if path not in order.files and _OF_A_MODEL.fullmatch(path)]
    report("Committing")  # In one commit, so that the repository never holds half a model.
    hub.create_commit(name, [*stale, *additions], commit_message=order.message)
    return Pushed(url=f"{hub.endpoint}/{name}", private=private)


def _repository(hub: HfApi, order: PushOrder) -> tuple[list[str], bool]:
    """Its files, and whether it is private. It is made if need be, and its visibility is never changed."""
    name = order.repository
    try:
        found = hub.model_info(name)
    except RepositoryNotFoundError:
        hub.create_repo(name, private=order.private)
        return [], order.private
    present = [file.rfilename for file in found.siblings or () if file.rfilename != ".gitattributes"]
    if order.private and not found.private:
        raise RunFailure(f"{name} exists and is public.", "Choose another name, or push it as public.")
    if present and not order.overwrite:
        raise RunFailure(f"{name} exists and has files in it.", "Choose another name, or allow them to be replaced.")
    return present, bool(found.private)


def explain(error: Exception) -> RunFailure:
    said = error.server_message or "" if isinstance(error, HfHubHTTPError) else str(error)
    said = " ".join(said.replace(get_token() or "\0", "[token]").split())[:300].rstrip(".")
    if isinstance(error, HfHubHTTPError):
        match error.response.status_code:
            case 401:
                return RunFailure("Hugging Face does not accept this worker's token.", "Set HF_TOKEN to a valid one.")
            case 403 | 404:
                advice = "Check the owner's name, and that HF_TOKEN has write access to it."
                return RunFailure(f"This worker's token may not write to that repository ({said}).", advice)
            case 409:
                return RunFailure("That repository exists, and this token cannot read it.", "Choose another name.")
            case status:
                return RunFailure(f"Hugging Face answered {status}: {said or 'no reason was given'}.", "")
    if isinstance(error, httpx.LocalProtocolError | UnicodeError):  # These quote the header, in a form of their own.
        return RunFailure("This worker's token has characters that no token has.", "Set HF_TOKEN to a valid one.")
    if isinstance(error, httpx.HTTPError | ConnectionError):
        return RunFailure(f"Hugging Face could not be reached ({said}).", "Check the worker's connection.")
    return RunFailure(f"The push failed: {said}.", "")


if __name__ == "__main__":
    carry_out(PushOrder, push, explain)
