"""Publishing, fetching and removing, among homes that share only a database and a store."""

from pathlib import Path

import pytest
from django.db import transaction
from pydantic import ValidationError

from rewards.refusals import Refusal
from tests.support import fleet, records
from webapp import artefacts
from webapp.actions.attempts import LeaseLost, end_attempt
from webapp.actions.stored_checkpoints import record_delivery
from webapp.artefacts.cache import training_in
from webapp.artefacts.publishing import Parcel, Withdrawn, share
from webapp.artefacts.run_folder import StoredRunFolder
from webapp.env import Environment
from webapp.models import Outcome, Removal, StoredFile
from webapp.queries.run_queue import place_of
from workers.folder import CheckpointState, RunFolder
from workers.homes import counterparts
from workers.launching import engine_environment

pytestmark = pytest.mark.django_db

TRAINED = f"runs/{'a' * 32}/checkpoints/step-3"


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def texts(folder):
    return sorted(file.read_text() for file in folder.rglob("*") if file.is_file())


def test_with_no_store_nothing_is_asked_of_the_database(move_to, django_assert_num_queries):
    file = written(move_to("web") / "exports/one/a", "kept")
    with django_assert_num_queries(0):
        for call in (artefacts.publish, artefacts.fetch, artefacts.rewrite, artefacts.remove):
            call(file)
        artefacts.sweep()
    assert file.read_text() == "kept"


def test_another_home_gets_each_version_of_a_folder_and_nothing_beside_it(folder_store, move_to):
    for name in ("exports/one/deep/a", "exports/one-more/a"):
        artefacts.publish(written(move_to("web") / name, "first"))
    assert texts(artefacts.fetch(move_to("worker") / "exports/one").parent) == ["first"]
    artefacts.publish(written(move_to("web") / "exports/one/deep/a", "second"))
    assert texts(artefacts.fetch(move_to("worker") / "exports/one")) == ["second"]


def test_files_count_only_once_all_are_committed(folder_store, move_to, tmp_path):
    written(tmp_path / "draft/a", "a"), written(tmp_path / "draft/b", "b")
    target = move_to("web") / "exports/one"
    with Parcel.of_folder(tmp_path / "draft", target) as parcel:
        parcel.send()
        assert texts(folder_store) == ["a", "b"]
        assert not artefacts.exists(target)
        assert not artefacts.fetch(target).exists()
    artefacts.sweep()
    assert (texts(folder_store), StoredFile.objects.count()) == ([], 0)


def test_a_superseded_attempt_cannot_overwrite_its_successors_file(folder_store, move_to, tmp_path):
    run = records.make_run()
    frozen = records.claimed(run)
    end_attempt(frozen, Outcome.INTERRUPTED)
    successor, path = records.claimed(run), run.folder.path / "memory-limits.json"
    with Parcel({path: written(tmp_path / "new", "successor")}) as parcel:
        parcel.send()
        record_delivery(successor, parcel, [], None)
    with Parcel({path: written(tmp_path / "old", "woken")}) as parcel:
        parcel.send()
        with pytest.raises(LeaseLost):
            record_delivery(frozen, parcel, [], None)
    artefacts.sweep()
    assert artefacts.fetch(path).read_text() == "successor"
    assert texts(folder_store / "runs") == ["successor"]


def test_a_removal_reaches_the_store_and_a_home_that_was_away(folder_store, move_to):
    for name in ("gone", "stays"):
        artefacts.publish(written(move_to("web") / f"exports/{name}/a", name))
    away = artefacts.fetch(move_to("worker") / "exports")
    written(away / "gone/never-stored", "gone too")
    artefacts.remove(move_to("web") / "exports/gone")
    artefacts.sweep()
    assert texts(folder_store) == texts(move_to("web") / "exports") == ["stays"]
    move_to("worker")
    artefacts.sweep()
    assert [path.name for path in away.iterdir()] == ["stays"]


def test_an_old_removal_spares_what_has_been_stored_under_the_name_since(folder_store, move_to):
    artefacts.remove(move_to("web") / "datasets/same")
    artefacts.publish(written(move_to("worker") / "datasets/same/a", "again"))
    artefacts.sweep()
    assert texts(folder_store) == texts(move_to("worker") / "datasets") == ["again"]


def test_a_removal_that_is_rolled_back_removes_nothing(folder_store, move_to):
    artefacts.publish(file := written(move_to("web") / "exports/one/a", "kept"))
    with transaction.atomic():
        artefacts.remove(file)
        transaction.set_rollback(True)
    artefacts.sweep()
    assert (texts(folder_store), file.read_text(), Removal.objects.count()) == (["kept"], "kept", 0)


def test_what_is_removed_on_its_way_does_not_arrive(folder_store, move_to):
    file = written(move_to("web") / "uploads/one/a", "secret")
    with Parcel({file: written(file.parents[2] / "held", "secret")}) as parcel:
        artefacts.remove(file.parent)
        artefacts.sweep()
        parcel.send()
        with pytest.raises(Withdrawn):
            parcel.commit()
    artefacts.sweep()
    assert texts(folder_store) == []


def test_a_rewritten_file_is_nowhere_as_it_was(folder_store, move_to):
    artefacts.publish(written(move_to("web") / "exports/one/a", "secret"))
    copy = artefacts.fetch(move_to("worker") / "exports/one/a")
    artefacts.rewrite(written(move_to("web") / "exports/one/a", "clean"))
    move_to("worker")
    artefacts.sweep()
    assert (texts(folder_store), copy.exists()) == (["clean"], False)


def test_a_shared_object_goes_with_its_last_name(folder_store, move_to):
    parent, fork = (move_to("web") / "exports" / name for name in ("parent", "fork"))
    artefacts.publish(written(parent / "weights", "weights"))
    share(parent, fork)
    artefacts.remove(parent)
    artefacts.sweep()
    assert texts(artefacts.fetch(fork)) == texts(folder_store) == ["weights"]
    artefacts.remove(fork)
    artefacts.sweep()
    assert texts(folder_store) == []


def test_a_page_in_the_engines_own_home_does_not_put_back_an_older_log(folder_store, move_to):
    folder = move_to("web") / "runs/one"
    artefacts.publish(log := written(folder / "engine.log", "step 1"))
    with training_in(folder):
        log.write_text("step 1, step 2")
        assert artefacts.fetch(log).read_text() == "step 1, step 2"


def test_an_object_that_was_cut_short_or_lost_is_named(folder_store, move_to):
    artefacts.publish(written(move_to("web") / "exports/one/a", "whole"))
    (stored,) = folder_store.glob("exports/one/*")
    stored.write_text("wh")
    with pytest.raises(artefacts.StoreError, match="gave 2 bytes of exports/one/a, which has 5"):
        artefacts.fetch(move_to("worker") / "exports")
    stored.unlink()
    with pytest.raises(artefacts.StoreError, match="lacks exports/one/a"):
        artefacts.fetch(move_to("worker") / "exports")
    assert not (move_to("worker") / "exports").exists()


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (f"/other/home/{TRAINED}", [f"/own/{TRAINED}"]),
        ("/other/home/models/team/tiny", ["/own/models/team/tiny"]),
        ("/other/models/../../etc", []),
        ("team/models/tiny", []),
    ],
)
def test_a_model_named_in_another_home_is_looked_for_in_this_one(model, expected):
    assert list(map(str, counterparts(model, Path("/own")))) == expected


def test_a_run_for_several_workers_says_why_it_cannot_start(folder_store):
    fleet.worker("one", "a"), fleet.worker("two", "b")
    place = place_of(records.make_run(devices=2).pk)
    assert not place.fits
    assert place.waits_because.startswith("Needs 2 devices on one worker, since workers with an artefact store")


def test_keys_stay_out_of_the_address_and_the_engine(monkeypatch):
    with pytest.raises(ValidationError) as refused:
        Environment(artefact_url="s3://key:hunter2-hunter2@bucket/prefix")
    assert "hunter2" not in str(refused.value)
    names = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}
    for name in names:
        monkeypatch.setenv(name, "made-up-for-this-test")
    assert not names & set(engine_environment(None))


def test_a_fork_refuses_a_checkpoint_that_is_short_in_the_store(folder_store, move_to, tmp_path):
    parent = RunFolder(move_to("first") / "runs" / "parent")
    parent.path.mkdir(parents=True)
    for step in (1, 2):
        (tmp_path / "draft").mkdir()
        (tmp_path / "draft" / "weights").write_text("0123456789")
        parent.publish_checkpoint(tmp_path / "draft", CheckpointState(step=step), keep=2)
    (parent.checkpoint_path(2) / "weights").write_text("0123")
    artefacts.publish(parent.path)

    parent, fork = (StoredRunFolder(move_to("second") / "runs" / name) for name in ("parent", "fork"))
    with pytest.raises(Refusal, match="step 2 is damaged: weights has 4 bytes, and had 10"):
        fork.adopt_checkpoint(parent, 2)
    fork.adopt_checkpoint(parent, 1)
    assert fork.checkpoint_steps() == [1]
