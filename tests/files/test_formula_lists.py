import pytest

from eftsym.core.errors import InputError
from eftsym.files.formula_lists import Row, read_formula_list


@pytest.fixture
def read(tmp_path):
    def rows(text):
        path = tmp_path / "list.csv"
        path.write_text(text, encoding="utf-8")
        return read_formula_list(path)

    return rows


def test_one_formula_on_each_line(read):
    rows = read('# candidates\nrelu  # the usual\n\n"max(0.1*x, x)",,\nx*(1 +\n')
    assert rows == [Row(2, None, "relu"), Row(4, None, "max(0.1*x, x)"), Row(5, None, "x*(1 +")]


@pytest.mark.parametrize(
    "text",
    [
        'name,formula\nramp,"max(x, 0)"\nflip,-x\n',
        "name,formula\nramp,max(x, 0)\nflip,-x",
        "Formula , Name\nmax(x, 0), ramp\n-x, flip\n",
        "My activations;;\n\nid;Name;Formula\n1;ramp;=max(x, 0)\n;;\n2;flip;'-x\n",
        "sep=\t\nactivation\texpression\tnote\nramp\tmax(x, 0)\tplain\nflip\t-x\n",
        'name,formula,note\nramp,max(x, 0),old, but good\nflip,-x,"two\nlines"\n',
        "name,formula,note\nramp,max(x, 0)\nname,formula,note\nflip,-x,,,\n",
        "```\n| name | formula |\n|---|---|\n| ramp | max(x, 0) |\n| flip | -x |\n```\n",
    ],
)
def test_tables_as_people_save_them(read, text):
    rows = [(row.name, row.formula.replace(" ", "")) for row in read(text)]
    assert rows == [("ramp", "max(x,0)"), ("flip", "-x")]


def test_a_faulty_row_keeps_its_place_and_is_not_cut_short(read):
    rows = read('name,formula,note\nempty\nhalf,x*0,5,note\nquote,"tanh(x\nlast,x\n')
    assert [row.formula for row in rows] == ["", "x*0,5", "tanh(x", "x"]


@pytest.mark.parametrize("text", ["", "# nothing\n", "name,formula\n"])
def test_a_list_without_formulas_is_refused(read, text):
    with pytest.raises(InputError, match="no formula"):
        read(text)
