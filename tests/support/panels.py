"""The catalogue's rewards, with a scripted endpoint as every judge."""

from rewards.context import StepContext
from rewards.scoring import score_groups
from rewards.types import Completion, CompletionGroup
from tests.support import folders
from tests.support.examples import SMALL_RUN
from workers.catalogue import entries
from workers.examples import encode_example
from workers.folder import Job, RunFolder
from workers.spec import RunSpec


def judged_by(method, server):
    return entries()[method].reward.with_judges(lambda _: server.judge(max_attempts=1))


def results_of(reward, example, *replies, seed=0):
    """A reply is its text, or a Completion."""
    completions = [Completion(reply) if isinstance(reply, str) else reply for reply in replies]
    (results,) = score_groups(reward, [CompletionGroup(example, completions)], StepContext(seed=seed))
    return results


def train_against(method, server, path, model, examples, **settings):
    """With the entry's own reward and settings. Returns the run's folder."""
    brief = {"model": str(model), **SMALL_RUN, "steps": 1, "samples_per_prompt": 8, "learning_rate": 1e-3}
    spec = RunSpec.model_validate(entries()[method].settings | brief | settings)
    path.mkdir(parents=True, exist_ok=True)
    (path / "source").write_bytes(b"".join(map(encode_example, examples)))
    folder = RunFolder(path)
    folder.prepare(Job(spec=spec, reward=judged_by(method, server)), path / "source", None)
    finished = folders.attempt(folder)
    assert finished.outcome == "succeeded", finished.reason
    return folder


def rollouts_in(folder, step=1):
    return [rollout for group in folders.trace(folder, step) for rollout in group["rollouts"]]
