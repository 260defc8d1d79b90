import pytest

from eftsym.core.errors import InputError
from eftsym.files.text import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings(tmp_path, encoding, ending):
    path = tmp_path / "list.txt"
    path.write_bytes(f"x² – 1{ending}relu{ending}".encode(encoding))
    assert read_text(path, 100) == "x² – 1\nrelu\n"


SHORT = ["x²", "µ*x", "x³ – x", "½·x", "x×2", "x÷2", "x,carré", "α*x", "x·σ(βx)", "√x", "x − 1", "π*x²", "𝑥²", "7"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["", "\r\n", "\r\n\x1a"])
def test_the_shortest_files_keep_their_signs(tmp_path, encoding, ending):
    path = tmp_path / "list.txt"
    for formula in SHORT:
        if formula.encode(encoding, "replace").decode(encoding) == formula:
            path.write_bytes((formula + ending).encode(encoding))
            assert read_text(path, 100).rstrip("\n") == formula


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark(tmp_path, encoding):
    path = tmp_path / "list.txt"
    for formula in SHORT:
        path.write_bytes(f"relu\n{formula}\n".encode(encoding))
        assert read_text(path, 100) == f"relu\n{formula}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_sign_far_into_the_file_decides(tmp_path, encoding):
    path = tmp_path / "list.txt"
    path.write_bytes(("relu\n" * 100_000 + "x²\n").encode(encoding))
    assert read_text(path, 10**6).endswith("relu\nx²\n")


@pytest.mark.parametrize(("content", "cause"), [(b"PK\x03\x04\x14\x00\x08\x81", "not-text"), (b"x" * 101, "too-large")])
def test_refusals(tmp_path, content, cause):
    path = tmp_path / "list.txt"
    path.write_bytes(content)
    with pytest.raises(InputError) as refusal:
        read_text(path, 100)
    assert refusal.value.cause == cause


@pytest.mark.parametrize("name", ["absent.txt", "."])
def test_what_cannot_be_opened(tmp_path, name):
    with pytest.raises(InputError, match="Cannot read"):
        read_text(tmp_path / name, 100)
