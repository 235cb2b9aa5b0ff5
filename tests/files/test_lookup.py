from pathlib import Path

import pytest

from whybench.errors import BadInput
from whybench.files.lookup import find_file


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_users_file_wins_over_a_bundled_one(tmp_path):
    (tmp_path / "quick.yaml").touch()
    assert find_file("quick.yaml", "configs") == Path("quick.yaml")


def test_a_folder_does_not_hide_a_bundled_name(tmp_path):
    (tmp_path / "smoke").mkdir()
    assert find_file("smoke", "suites").parts[-2:] == ("suites", "smoke.yaml")


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mine.csv").touch()
    assert find_file("~/mine.csv", "suites") == tmp_path / "mine.csv"


@pytest.mark.parametrize("name", ["smok", "~nobody-here/a", "a" * 300], ids=lambda name: name[:9])
def test_an_unknown_name_lists_the_bundled_ones(name):
    with pytest.raises(BadInput, match=r"bundled suite: .*smoke"):
        find_file(name, "suites")
