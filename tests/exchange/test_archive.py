import hashlib
import json
import shutil

import pytest

from tests.exchange.helpers import contents, copy_of_fixture, saved_as
from whybench import errors
from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.exchange.remote import Remote
from whybench.progress import Progress
from whybench.store.writing import writing
from whybench.workflows.archive import archive_rounds, restore_rounds


class Shelf:
    """A round, a store in a folder, and an empty place to restore into."""

    def __init__(self, folder):
        self.saved = copy_of_fixture(folder / "results")
        self.id, self.store, self.back = self.saved.record.id, folder / "store", folder / "back"
        self.copy = self.store / self.id

    def archive(self, reference=None):
        results = self.saved.folder.parent
        done = archive_rounds(results, reference or self.id, str(self.store), Progress())
        return [each.outcome for each in done.rounds]

    def restore(self, reference=None):
        done = restore_rounds(self.back, reference or self.id, str(self.store), Progress())
        return [each.outcome for each in done.rounds]

    def forge(self, name, content, **changes):
        """Changes the copy, and its manifest to match."""
        manifest = json.loads((self.copy / "archive.json").read_text())
        (self.copy / name).write_bytes(content)
        entry = {"size_bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        manifest["files"][name] = entry
        (self.copy / "archive.json").write_text(json.dumps(manifest | changes))


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path)


@pytest.mark.parametrize("reference", ["latest", "all", "2026-12", "fixture"])
def test_a_restored_round_has_the_same_bytes(shelf, reference):
    (shelf.saved.folder / "report.html").write_text("<p>")
    assert shelf.archive() + shelf.archive() == ["archived", "verified"]
    assert shelf.restore(reference) + shelf.restore() == ["restored", "present"]
    assert contents(shelf.back / shelf.id) == contents(shelf.saved.folder)


def test_an_altered_or_unsealed_round_is_refused_and_holds_up_no_other(shelf):
    saved_as(shelf.saved.folder.parent, shelf.saved.record.but(id="good"), [])
    (shelf.saved.folder / "trials.jsonl").write_text("")
    assert sorted(shelf.archive("all")) == ["archived", "refused"]
    (shelf.saved.folder / "seal.json").unlink()
    assert sorted(shelf.archive("all")) == ["skipped", "verified"]
    with pytest.raises(BadInput, match="has not ended"):
        shelf.archive()
    assert not shelf.copy.exists()


@pytest.mark.parametrize("with_manifest", [True, False])
def test_a_different_round_with_the_same_id_overwrites_nothing(shelf, with_manifest):
    shelf.archive()
    shelf.restore()
    if not with_manifest:
        (shelf.copy / "archive.json").unlink()
    before = contents(shelf.store)
    shutil.rmtree(shelf.saved.folder)
    saved_as(shelf.saved.folder.parent, shelf.saved.record.but(name="other"), [])
    with pytest.raises(Untrusted, match="a different round"):
        shelf.archive()
    assert contents(shelf.store) == before


def test_a_restore_leaves_a_different_local_round_alone(shelf):
    shelf.archive()
    before = contents(saved_as(shelf.back, shelf.saved.record, []).folder)
    with pytest.raises(Untrusted, match="there already"):
        shelf.restore()
    assert contents(shelf.back / shelf.id) == before


def test_a_resumed_round_gets_a_further_copy_which_is_the_one_restored(shelf):
    shelf.archive()
    first = contents(shelf.copy)
    with writing(shelf.saved) as writer:
        writer.trial(shelf.saved.trials()[0])
    assert shelf.archive() + shelf.restore("all") == ["archived", "restored"]
    assert contents(shelf.copy) == first
    assert contents(shelf.back / shelf.id) == contents(shelf.saved.folder)


def test_a_copy_that_was_cut_off_is_no_round_and_is_finished_next_time(shelf, monkeypatch):
    def failing(self, name, content):
        put(self, name, content.read_bytes()[:99] if "trials" in name else content)
        if "trials" in name:
            raise WhybenchError("down", "")

    put = Remote.put
    with monkeypatch.context() as patch:
        patch.setattr(Remote, "put", failing)
        with pytest.raises(WhybenchError, match="down"):
            shelf.archive()
    with pytest.raises(BadInput, match="names no rounds"):
        shelf.restore()
    assert shelf.archive() + shelf.restore() == ["archived", "restored"]


@pytest.mark.parametrize(
    "harm",
    [
        lambda shelf: (shelf.copy / "trials.jsonl").write_text("rot"),
        lambda shelf: (shelf.copy / "round.json").unlink(),
        lambda shelf: (shelf.copy / "archive.json").write_text("[" * 100_000),
        lambda shelf: shelf.forge("trials.jsonl", b""),
        lambda shelf: shelf.forge("../escaped", b"x"),
        lambda shelf: shelf.forge("note", b"x", id="../escaped"),
        lambda shelf: shelf.forge("note", b"x", files={}),
    ],
)
def test_nothing_is_restored_from_a_damaged_or_forged_copy(shelf, harm):
    shelf.archive()
    harm(shelf)
    with pytest.raises(Untrusted):
        shelf.restore()
    assert list(shelf.back.glob("*")) == []


def test_a_missing_extra_gives_its_install_command(shelf, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    with pytest.raises(BadInput, match=r"pip install 'whybench\[archive\]'"):
        shelf.archive()


def test_an_unknown_kind_of_store_is_refused_without_its_password():
    with pytest.raises(BadInput) as refusal:
        Remote("nosuch://me:opensesame@127.0.0.1/x?sig=opensesame")
    assert "opensesame" not in str(refusal.value)
