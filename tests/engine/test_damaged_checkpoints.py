import pytest

from rewards.refusals import Refusal
from tests.support import folders
from workers.events import BestChanged, Notice, Started
from workers.folder import CheckpointState, RunFolder


def published(path, *steps):
    folder = RunFolder(path)
    for step in steps:
        (path / "draft" / "rank-0").mkdir(parents=True)
        (path / "draft" / "rank-0" / "weights").write_text("0123456789")
        (path / "draft" / "adapter_config.json").write_text('{"base_model_name_or_path": "/old/models/tiny"}')
        folder.publish_checkpoint(path / "draft", CheckpointState(step=step), keep=2)
    return folder


@pytest.mark.parametrize(
    ("name", "content", "damage"),
    [
        ("rank-0/weights", "01234", "rank-0/weights has 5 bytes, and had 10"),
        ("rank-0/weights", "0123456780", "rank-0/weights has changed"),
        ("rank-0/weights", None, "rank-0/weights is missing"),
        ("gradeloop.json", '{"step"', "gradeloop.json cannot be understood"),
        ("gradeloop.json", None, "gradeloop.json is missing"),
        ("adapter_config.json", '{"base_model_name_or_path": "/another/home/models/tiny"}', None),  # As restored.
        ("adapter_config.json", '{"base', "adapter_config.json cannot be understood"),
        ("adapter_config.json", None, "adapter_config.json is missing"),
        ("checksums.json", "", "checksums.json cannot be understood"),
        ("checksums.json", None, None),  # As an earlier release wrote them.
        ("notes.txt", "Someone's own file.", None),
    ],
)
def test_damage_is_named_and_is_no_obstacle_to_later_checkpoints(tmp_path, name, content, damage):
    folder = published(tmp_path, 1)
    file = folder.checkpoint_path(1) / name
    file.unlink() if content is None else file.write_text(content)
    assert folder.damage_in(1) == damage
    assert published(tmp_path, 2, 3).checkpoint_steps() == [2, 3]


def test_a_fork_takes_a_whole_checkpoint_and_refuses_a_damaged_one(tmp_path):
    parent, fork = published(tmp_path / "parent", 1, 2), RunFolder(tmp_path / "fork")
    parent.amend_checkpoint(CheckpointState(step=1, evaluated=True))
    fork.adopt_checkpoint(parent, 1)
    assert (fork.damage_in(1), parent.damage_in(1)) == (None, None)

    (parent.checkpoint_path(2) / "rank-0" / "weights").write_text("")
    with pytest.raises(Refusal, match="step 2 is damaged: rank-0/weights has 0 bytes"):
        RunFolder(tmp_path / "other").adopt_checkpoint(parent, 2)


@pytest.mark.parametrize(("damaged", "kept"), [([4, 3], [2]), ([4, 3, 2], [])])
def test_a_run_goes_on_from_its_last_whole_checkpoint_to_the_same_weights(tiny_model, tmp_path, damaged, kept):
    folder = folders.train(tmp_path, tiny_model, checkpoint_every=1)
    expected = (folder.checkpoint_path(4) / "adapter_model.safetensors").read_bytes()
    for step in damaged:
        (folder.checkpoint_path(step) / "optimizer.pt").write_bytes(b"PK")

    assert folders.attempt(folder).outcome == "succeeded"
    assert folders.events(folder, Started)[0].from_step == max(kept, default=0)
    assert folders.events(folder, BestChanged)[-1].kept_steps == kept
    assert "step 4 is damaged: optimizer.pt has 2 bytes" in folders.events(folder, Notice)[0].text
    for place in (folder.checkpoint_path(4), tmp_path / "damaged" / "step-4"):
        assert (place / "adapter_model.safetensors").read_bytes() == expected
