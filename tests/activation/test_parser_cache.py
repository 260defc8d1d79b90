import pytest

from eftsym import InputError
from eftsym.activation.notation import parsing
from eftsym.activation.reading import read_formula


def test_stored_and_damaged_tables_read_formulas_alike(tmp_path, monkeypatch):
    def outcome():
        parsing._parser.cache_clear()
        with pytest.raises(InputError, match="expected 'else'"):
            read_formula("x if x > 0")
        return read_formula("x e^-x if x > 0 else 0")

    monkeypatch.setenv("EFTSYM_CACHE", str(tmp_path))
    built = outcome()
    (path,) = tmp_path.iterdir()
    assert outcome() == built
    whole = path.read_bytes()
    path.write_bytes(whole[:-100])
    assert outcome() == built
    assert len(path.read_bytes()) > len(whole) - 100
