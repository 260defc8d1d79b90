import gzip
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from eftsym.core.errors import InputError, InputWarning
from eftsym.files import number_tables
from eftsym.files.matrices import read_matrix

pytestmark = pytest.mark.filterwarnings("error::eftsym.core.errors.InputWarning")

VALUES = [[0.5, -1.25, 2.0], [1500.5, 0.25, -3.0]]
PLAIN = "0.5,-1.25,2.0\n1500.5,0.25,-3.0\n"
SAVED = {
    "plain": PLAIN,
    "header": "a,b,c\n" + PLAIN,
    "titles": "Run 7, saved 2024-01-05\n\nsamples,2,\nratio,1,2\na,b,c\n-,m,s\n" + PLAIN,
    "comments": "# a,b,c\n% 1,2,3\n0.5,-1.25,2.0  # first\n// no\n1500.5,0.25,-3\n",
    "decimal commas": "a;b;c\n0,5;-1,25;2\n1500,5;0,25;-3\n",
    "quoted decimal commas": '"0,5","-1,25",2\n"1500,5","0,25",-3\n',
    "spaces and decimal commas": "0,5 -1,25 2\n1500,5 0,25 -3\n",
    "thousands": '0.5,-1.25,2\n"1,500.5",0.25,-3\n',
    "European thousands": "0,5;-1,25;2\n1.500,5;0,25;-3\n",
    "French thousands": "0,5\t-1,25\t2\n1\u202f500,5\t0,25\t-3\n",
    "aligned": "My data\n   .5  -1.25   +2.\n 1.5005D+03 \t 25e-2  -3\n",
    "padded": PLAIN.replace(",", " , "),
    "trailing tabs": PLAIN.replace("\n", "\t\n"),
    "trailing separators": PLAIN.replace("\n", ",,\n"),
    "blank rows": "\n,,\na,b,c\n" + PLAIN.replace("\n", "\n \n\t\n"),
    "indented sheet": ",a,b,c\n,0.5,-1.25,2\n,1500.5,0.25,-3\n",
    "declared": "sep=:\n" + PLAIN.replace(",", ":"),
    "pandas": ",0,1,2\n0,0.5,-1.25,2.0\n1,1500.5,0.25,-3.0\n",
    "pandas twice": ",Unnamed: 0,a,b,c\n0,7,0.5,-1.25,2.0\n1,3,1500.5,0.25,-3.0\n",
    "named rows": '"","a","b","c"\n"Doe, J.",0.5,-1.25,2\n"Roe",1500.5,0.25,-3\n',
    "minus signs": PLAIN.replace("-", "−"),
    "joined files": "a,b,c\n0.5,-1.25,2\n\ufeffa,b,c\n1500.5,0.25,-3",
    "markdown": "```\n| a | b | c |\n|---|---|---|\n| 0.5 | -1.25 | 2 |\n| 1500.5 | 0.25 | -3 |\n```\n",
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "x.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_matrix(path, "X").tolist()

    return read


@pytest.mark.parametrize("style", SAVED)
def test_ways_of_saving(read, style):
    assert read(SAVED[style]) == VALUES


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings(read, encoding, ending):
    assert read(("µ,é,c\n" + PLAIN.replace("-", "–")).replace("\n", ending).encode(encoding)) == VALUES


@pytest.mark.parametrize("encoding", ["shift_jis", "cp1251", "gb18030"])
def test_a_header_in_another_code_page(read, encoding):
    assert read(("масса,длина,c\n" + PLAIN).encode(encoding)) == VALUES


def test_utf_8_that_first_shows_late(read):
    assert read("1.5;2\n" * 20_000 + "−1;2\n")[-1] == [-1, 2]


def test_gzip(read):
    assert read(gzip.compress(PLAIN.encode())) == VALUES


@pytest.mark.parametrize(
    ("text", "values"),
    [("7", [[7]]), ("1,2,3", [[1, 2, 3]]), ("x\n0\n1.5\n", [[0], [1.5]]), ("sep=;\n1,5\n2,5", [[1.5], [2.5]])],
)
def test_one_row_or_column(read, text, values):
    assert read(text) == values


@pytest.mark.parametrize(
    ("text", "values", "warning"),
    [
        ("0,1,2\n" + PLAIN, VALUES, "line 1: taken as column numbers"),
        ("0,1,2\n3,4,5\n", [[0, 1, 2], [3, 4, 5]], "line 1: taken as data"),
        ("0,1,2,3,4,5,6,7\n0,0,0,9,9,0,0,0\n", [[0, 0, 0, 9, 9, 0, 0, 0]], "column numbers"),
        ("0\n0.5\n", [[0], [0.5]], "line 1: taken as data"),
        ("   0   1\n0  5  6\n1  7  8\n2  9  9\n", [[5, 6], [7, 8], [9, 9]], "taken as the index"),
        ("1,5\n2,25\n", [[1, 5], [2, 25]], "decimal commas"),
        ("1,234;2\n", [[1.234, 2]], "read as a decimal"),
        ("1.234;2\n", [[1.234, 2]], "read as a decimal"),
        ("1.234;2,5\n", [[1234, 2.5]], "read as thousands"),
        ("id,a\n17,0.5\n", [[0.5]], "'id' is taken as the index"),
        ('"a" "b"\n"p" 1 2\n"q" 3 4\n', [[1, 2], [3, 4]], "taken as the index"),
        ("label,a\n7,0.5\n", [[7, 0.5]], "'label' is read as a feature"),
        ("a,b\n0,5,1,5\n", [[0, 5, 1, 5]], "header has 2 columns"),
        ("1kg,2kg\n0.5,4\n", [[0.5, 4]], "line 1: taken as a title"),
        ("".join(f"{row},0.5\n" for row in range(9)), [[row, 0.5] for row in range(9)], "counts the rows"),
    ],
)
def test_a_choice_between_readings_is_told(read, text, values, warning):
    with pytest.warns(InputWarning, match=warning) as heard:
        assert read(text) == values
    assert heard[0].filename == __file__


@pytest.mark.parametrize(
    ("text", "cause", "place"),
    [
        ("1,2,3\n\n4,5\n6,7,8\n", "ragged", "line 3, column 3"),
        ("4,5\n1,2,3\n6,7,8\n", "ragged", "line 1, column 3"),
        ("1,2,3\n4,5,6,7\n", "ragged", "line 2, column 4"),
        ("a,b,c\n1,2,3\n4,NaN,6\n", "not-finite", "line 3, column 2"),
        ("nan,nan,nan\n1,2,3\n", "not-finite", "line 1, column 1"),
        ("1,2,3\n4,5,-inf\n", "not-finite", "line 2, column 3"),
        ("1,2,3\n4,1e999,6\n", "not-finite", "line 2, column 2"),
        ("1,2,3\n4,,6\n", "not-finite", "line 2, column 2"),
        ("1,2,3\n#N/A,5,6\n", "not-finite", "line 2, column 1"),
        ("1,2,3\n#DIV/0!,5,6\n", "not-finite", "line 2, column 1"),
        ("1,two,3\n4,5,6\n", "not-a-number", "line 1, column 2"),
        ("one,2,3\n4,5,6\n", "not-a-number", "line 1, column 1"),
        ("1,2,3\n4,5_0,6\n", "not-a-number", "line 2, column 2"),
        ("1,2,3\nthe end\n4,5,6\n", "not-a-number", "line 2"),
        ('"1,234",5\n6,7\n', "ambiguous", "line 1, column 1"),
        ("0,5;1,5\n2.5;3\n", "ambiguous", "line 2, column 1"),
        ("1,2,3\n4,5,6\n7;8,9\n", "ragged", "line 3"),
        ("a,b\n", "empty", "no rows"),
        ("", "empty", "no rows"),
        ("\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not-text", "not a text file"),
    ],
)
def test_refusals_name_the_place(read, text, cause, place):
    with pytest.raises(InputError, match=place) as refusal:
        read(text)
    assert refusal.value.cause == cause


def test_what_first_shows_in_a_late_block(read, monkeypatch):
    monkeypatch.setattr(number_tables, "_SAMPLE_CHARACTERS", 100)
    monkeypatch.setattr(number_tables, "_BLOCK_CHARACTERS", 100)
    whole = "3;40\n" * 500
    assert read(whole + "0,5;1\n") == [[3, 40]] * 500 + [[0.5, 1]]
    with pytest.raises(InputError, match="line 501, column 2"):
        read(whole + "1;x\n")


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(allow_nan=False, allow_infinity=False)),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), (" ", ".")]),
    st.sampled_from(["", '"']),
)
def test_every_double_comes_back_exactly(tmp_path_factory, values, marks, quote):
    delimiter, decimal = marks
    rows = [delimiter.join(f"{quote}{value:.17e}{quote}".replace(".", decimal) for value in row) for row in values]
    path = tmp_path_factory.mktemp("table") / "x.txt"
    path.write_text(f"sep={delimiter}\n" * (values.shape[1] == 1 and delimiter != " ") + "\n".join(rows))
    np.testing.assert_array_equal(read_matrix(path, "X"), values)


@given(st.lists(st.text('0112.,,;; \t"#-e|x', max_size=9), max_size=5))
def test_any_text_is_read_or_refused(tmp_path_factory, lines):
    path = tmp_path_factory.mktemp("table") / "x.csv"
    path.write_text("\n".join(lines))
    try:
        with warnings.catch_warnings(action="ignore", category=InputWarning):
            assert np.isfinite(read_matrix(path, "X")).all()
    except InputError as refusal:
        assert "x.csv" in refusal.message
