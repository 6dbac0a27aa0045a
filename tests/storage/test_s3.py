"""Against a real S3 server, including one that cannot be reached."""

import os

import pytest

from jobs.doctor.examination import examine
from tests.support import records
from tests.support.s3_server import BUCKET
from tests.support.uploads import upload
from webapp import artefacts
from webapp.artefacts.fetching import open_file
from webapp.models import Upload

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


def doctor():
    return [f"{finding.state}: {finding.message}" for _, finding in examine(["store"], 120)]


def test_a_file_too_large_for_one_request_arrives_whole_under_any_name(bucket, move_to):
    name, content = "models/my model [v2]*/数 ?#%41+.bin", os.urandom(1 << 20) * 101
    file = move_to("web") / name
    file.parent.mkdir(parents=True)
    file.write_bytes(content)
    file.with_name("empty").touch()
    artefacts.publish(file.parent)
    with open_file(move_to("streaming") / name) as streamed:
        assert streamed.read() == content
    copy = artefacts.fetch((move_to("worker") / name).parent)
    assert {each.name: each.read_bytes() for each in copy.iterdir()} == {file.name: content, "empty": b""}
    artefacts.remove(copy)
    artefacts.sweep()
    assert bucket.objects() == {}


def test_while_the_store_is_away_pages_say_so_and_deletions_wait(bucket, move_to, researcher):
    kept, deleted = records.make_dataset(), records.make_dataset(records.ROWS[:5], "Fewer")
    move_to("another web server")
    bucket.cable.unplug()
    artefacts.remove(deleted.folder)
    with pytest.raises(artefacts.StoreError, match="cannot be deleted from"):
        artefacts.sweep()
    page = researcher.get(kept.get_absolute_url(), headers={"Accept": "text/html"})
    assert page.status_code == 503
    assert f"The artefact store s3://{BUCKET}/{bucket.prefix} cannot be read" in page.text
    assert "cannot be written to" in upload(researcher, "prompt,answer\nWhy?,So\n").text
    assert not Upload.objects.exists()
    assert researcher.get("/datasets/").status_code == 200

    bucket.cable.plug_in()
    artefacts.sweep()
    assert "What is" in researcher.get(kept.get_absolute_url()).text
    assert {name.split("/")[1] for name in bucket.names()} == {kept.digest}


def test_the_doctor_finds_lost_and_unknown_objects(bucket):
    records.make_dataset()
    count = len(keys := sorted(bucket.objects()))
    assert doctor() == [f"ok: s3://{BUCKET}/{bucket.prefix} can be written and read, and has {count} files."]
    bucket.server.client.delete_object(Bucket=BUCKET, Key=f"{bucket.prefix}/{keys[0]}")
    bucket.server.client.put_object(Bucket=BUCKET, Key=f"{bucket.prefix}/stray", Body=b"?")
    lost, unknown = doctor()
    assert lost.startswith(f"fault: It lacks, or has changed, 1 file, such as {keys[0].rpartition('.')[0]}.")
    assert unknown.startswith("warning: It has 1 object that the database does not know, such as stray.")


def test_a_wrong_key_is_reported_and_not_repeated(bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "Not-the-right-1")
    (said,) = doctor()
    assert said.startswith(f"fault: The artefact store s3://{BUCKET}/{bucket.prefix} cannot be written to: ")
    assert "signature" in said
    assert "Not-the-right-1" not in said
    assert bucket.server.key not in said
