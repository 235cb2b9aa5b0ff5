import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whybench.errors import BadInput, WhybenchWarning
from whybench.files.text import read_text

TEXT = "Zürich’s café: créée à 5 €\nGröße, ação\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.filterwarnings("ignore::whybench.WhybenchWarning")
def test_every_way_of_saving_gives_the_same_text(tmp_path, encoding, ending):
    (tmp_path / "file").write_bytes(TEXT.replace("\n", ending).encode(encoding))
    assert read_text(tmp_path / "file") == TEXT


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("こんにちは".encode("shift_jis") + b"\x81", "neither Unicode nor Windows-1252"),
        (b"\x89PNG\r\n\x1a\n\0\0", "binary"),
        (b"PK\x03\x04\x14\0", "binary"),
        (gzip.compress(b"abc" * 99)[:-9], "cut-off gzip"),
        (gzip.compress(b"a" * 2000), "too large"),
        (b"a" * 1001, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_would_be_garbled_is_refused(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        read_text(tmp_path / "file", max_bytes=1000)


@pytest.mark.parametrize(("name", "cause"), [("nothing", "does not exist"), ("", "is a folder")])
def test_what_is_no_file_is_refused(tmp_path, name, cause):
    with pytest.raises(BadInput, match=cause):
        read_text(tmp_path / name)


@pytest.mark.parametrize(
    ("content", "word"),
    [
        (b"BMI,input\n\x1b[31m Ma\xdf", "Maß"),
        ("Le café".encode("cp1252"), "café"),
        ("čaj".encode("cp1250"), "èaj"),
    ],
)
def test_what_is_read_as_windows_1252_gets_one_warning_with_a_word(tmp_path, content, word):
    (tmp_path / "file").write_bytes(content)
    with pytest.warns(WhybenchWarning, match=f"Windows-1252.*'{word}'.*save it as UTF-8") as heard:
        assert read_text(tmp_path / "file").endswith(word)
    assert len(heard) == 1


@pytest.mark.filterwarnings("error")
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\x1a\ufeff")))
def test_any_utf_8_text_is_read_as_it_was_written(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(text.encode())
    assert read_text(path) == text
