import ast
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eftsym.core.errors import InputError, InputWarning
from eftsym.files.columns import Choices
from eftsym.files.matrices import read_matrix, read_pair

pytestmark = pytest.mark.filterwarnings("error::eftsym.core.errors.InputWarning")

VALUES = [[0.5, -1.25, 2.0], [1.5, 0.25, -0.75], [-2.5, 1.0, 0.125]]


def table(header, row="{}", delimiter=",", fill=("", "", "")):
    """In `row`, `{0}` stands for the three features and `{1}` for that row's `fill`."""
    lines = [row.format(delimiter.join(map(str, values)), extra) for values, extra in zip(VALUES, fill, strict=True)]
    return "\n".join([header, *lines] if header else lines) + "\n"


PETS, CLASSES, IDS = ("cat", "dog", "cat"), (1, 0, 1), (1001, 1007, 1003)


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(text, name="x.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return name

    return save


@pytest.fixture
def read(save):
    return lambda text, drop=None, header=None: read_matrix(save(text), "X", Choices.read(drop, header)).tolist()


@pytest.mark.parametrize(
    ("text", "drop", "header"),
    [
        (table("a,b,c,kind", "{},{}", fill=PETS), "kind", None),
        (table("a,b,c,Kind", "{},{}", fill=PETS), " kind,", True),
        (table("", "{},{}", fill=CLASSES), 4, None),
        (table("", "{1},{0}", fill=PETS), "1", False),
        (table("id,a,b,c,label", "{1},{0},{1}", fill=IDS), ["id", np.int64(5)], None),
        (table(",a,b,c,label", "{1},{0},7", fill=IDS), "5", None),
        (table('a,b,c,"pet, or not"', "{},{}", fill=('"cat, 1,5"', "", "NaN")), '"pet, or not"', None),
        (table("a,b,c,note", "{},{}", fill=("", "odd; see 3", "")), "note", None),
        (table("a;b;c;day", "{};{}", ";").replace(".", ",").replace(";\n", ";1.2\n"), "day", None),
        (table('a,b,c,"My\nNote"', "{},{}", fill=('"one\n\n3,""4"",5"', '5" disk', '"open')), "my_note", None),
        (table("a,b,c,note", "{},{}", fill=('"open', "shut", '"open')), "note", None),
        (table("a,b,c,kind\n-,m,kg,", "{},{}", fill=PETS), "kind", None),
        (table("kind,a,b,c\n,-,m,kg", "{1},{0}", fill=PETS), "kind", None),
        (table("# a,b,c,label", "{},{}", fill=CLASSES), "label", None),
        (table("# a b c label", "{} {}", " ", CLASSES), "label", None),
        (table("# a b c", delimiter=" "), None, True),
        (table("400,410,420"), None, True),
        (table("Spectra\n0.4,0.41,0.42"), None, True),
        (table("400,410,420,7", "{},{}", fill=CLASSES), "7", True),
        (table("a,b,c\nm,s,kg"), None, True),
        (table("Spectra"), None, False),
        (table(",400,410,420", "{1},{0}", fill=(0, 1, 2)), None, None),
        (table(",0.4,0.3,0.2", "{1},{0}", fill=IDS), None, True),
    ],
)
def test_dropping_columns_and_naming_the_header(read, text, drop, header):
    assert read(text, drop, header) == VALUES


def test_no_header_keeps_a_first_row_that_counts(read):
    assert read(table("0,1,2"), header=False) == [[0, 1, 2], *VALUES]


@pytest.mark.parametrize(
    ("text", "drop", "values", "warning"),
    [
        (table("400,410,420"), None, [[400, 410, 420], *VALUES], "line 1: taken as data.*`header=True`"),
        (table(",400,410,420", "{1},{0}", fill=IDS), None, VALUES, "line 1: taken as the header.*`header=False`"),
        (table("0.4,0.5,0.6,fruit", "{},{}", fill=CLASSES), 4, VALUES, "line 1: taken as the header"),
        (table("400,410,420,label", "{},{}", fill=PETS), "label", VALUES, "line 1: taken as the header"),
        (table(",a,b,c", "{1},{0}", fill=(0.5, 1.5, 2)), None, VALUES, "has no title"),
        (table("pet,a,b,c", "{1},{0}", fill=("cat", "dog", "Total:")), 1, VALUES, "line 4: the row 'Total:'"),
        (table("No,400,410,420", "{1},{0}", fill=IDS), "No", VALUES, "line 1: taken as the header"),
        ("0,1,cat\n2,3,dog\n4,5,cat\n", 3, [[0, 1], [2, 3], [4, 5]], "line 1: taken as data"),
        (table(",0,1,2,3", "{1},{0},9", fill=(0, 1, 2)), 3, VALUES, "column of that title, which is number 5"),
    ],
)
def test_a_doubtful_header_is_told(read, text, drop, values, warning):
    with pytest.warns(InputWarning, match=warning):
        assert read(text, drop) == values


@pytest.mark.parametrize(
    ("text", "drop", "header", "words"),
    [
        (table("a,b,c,my pet", "{},{}", fill=PETS), None, None, "line 2, column 4.*`drop='my pet'`"),
        (table("", "{},{}", fill=PETS), None, None, "line 1, column 4.*`drop=4`.*`header=True`"),
        (table("a,b,c"), "d", None, "no column 'd'.*'a', 'b', 'c'"),
        (table("a,b,c"), 0, None, "no column '0'.*from 1"),
        (table("a,b,c"), "4", None, "no column '4'"),
        (table(""), "a", None, "no header"),
        (table("a,b,c"), "a,b,3", None, "leaves no column"),
        (table("a,b,c"), None, False, "line 1, column 1: 'a' is not a number"),
        (table("a,b,c"), [1.5], None, "names, and numbers"),
        (table("a,b,c"), "a\nb", None, "list such as"),
        (table("a,b,c"), None, 0, "True, False or None"),
        ("1,2,3\n", None, True, "below its header"),
        ("1,2,3,0\n4,5,1\n6,7,8,1\n", 4, None, "line 2.*ragged"),
        (",1.5,2.5\n3,4,5\n6,7,8\n", None, None, "line 1, column 1: the value is missing"),
    ],
)
def test_refusals(read, text, drop, header, words):
    with pytest.raises(InputError, match=words):
        read(text, drop, header)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,True\n-2,False\n",
        "1.5,true\n-2,false",
        'No,true\n1.5,"TRUE"\n-2,"FALSE"\n',
        "a;b\n1,5;WAHR\n-2;FALSCH\n",
        "a b\n1.5 yes\n-2 no\n",
        "a,b\n1.5,True\n-2,0\n",
    ],
)
def test_booleans(read, text):
    assert read(text) == [[1.5, 1], [-2, 0]]


@pytest.mark.parametrize("header", ["", "a,b\n"])
def test_booleans_alone(read, header):
    assert read(header + "True,False\nFalse,False\n") == [[1, 0], [0, 0]]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("a,b\n1.5,2\n,\n0.5,1\n", "line 3:"),
        (',\n1.5,2\n\n0.5,1\n"",""\n', "line 1, line 5:"),
        ("Title\t\n\t\na\tb\n\t\n1.5\t2\n0.5\t1\n", "csv, line 4:"),
        ("1.5;2\n0.5;1\n" + ";\n" * 99, "line 7 and 94 more"),
    ],
)
def test_a_row_of_separators_is_told(read, text, lines):
    with pytest.warns(InputWarning, match=lines):
        assert read(text) == [[1.5, 2], [0.5, 1]]


ID_TITLES = "sample_id,PassengerId,userID,Patient ID,customerid,id_number,idx,No.,Sl. No,row_number,uuid,Unnamed: 0,key"
ID_TITLES += ",CUST_NO,acctNo,InvoiceNumber,parcel_nr"
LABEL_TITLES = "label,Labels,target,CLASS,y,y_true,class_label,trueLabel,target_1,Outcome,species,category,digit"
LABEL_TITLES += ",is_fraud,isFraud,Exited,Attrition_Flag,DEATH_EVENT"
FEATURE_TITLES = (
    "grid,humid,acid,valid,width,lipid,body_mass_index,UV index,number_of_rooms,room_number,class_size,age,year,"
    "target_temperature,labelled_share,x1,y1,pixel0,idle,count,total,sex,sample_rate,response_time,num,key"
)


@pytest.mark.parametrize("place", ["middle", "last"])
@pytest.mark.parametrize(
    ("title", "fill", "role"),
    [(title, IDS, "an id") for title in ID_TITLES.split(",")]
    + [(title, CLASSES, "a label") for title in LABEL_TITLES.split(",")]
    + [("target", (0.1, 0.7, 0.2), "a label")],
)
def test_an_id_or_label_is_told_with_a_cure_that_works(read, title, fill, role, place):
    middle = table(f"a,{title},b,c,d", "9,{1},{0}", fill=fill)
    text = middle if place == "middle" else table(f"a,b,c,{title}", "{},{}", fill=fill)
    with pytest.warns(InputWarning, match=f"{title}' is read as a feature, but looks like {role}") as heard:
        read(text)
    cure = ast.literal_eval(str(heard[0].message).partition("`drop=")[2].removesuffix("`."))
    assert [row[-3:] for row in read(text, cure)] == VALUES


def test_a_yes_or_no_column_is_a_label_only_alone_and_last(read):
    with pytest.warns(InputWarning, match="'is_ripe' .* a label"):
        read(table("a,b,c,is_ripe", "{},{}", fill=CLASSES))
    assert len(read(table("is_male,a,b,c", "{1},{0}", fill=CLASSES))) == 3
    assert len(read(table("is_male,a,b,c,has_car", "{1},{0},{1}", fill=CLASSES))) == 3


@pytest.mark.parametrize(
    "text",
    [
        table("400.5,410.5,420.5"),
        table("2022,2021,2020"),
        "0.001,0.01,0.1\n95.5,91.5,97.5\n93.5,96.5,92.5\n94.5,92.5,95.5\n",
        table("400.5;433.1;520.7", delimiter=";").replace(".", ","),
        "2022,2021,2020\n5,7,3\n1,9,4\n",
        "2020,2021,2022\n150,7000,3100\n9000,90,400\n",
        "2021;2022\n5;7\n1;9\n",
    ],
)
def test_a_first_row_like_an_axis_is_told(read, text):
    with pytest.warns(InputWarning, match="line 1: taken as data.*`header=True`.*`header=False`"):
        rows = read(text)
    assert read(text, header=False) == rows
    assert read(text, header=True) == rows[1:]


def test_an_ordinary_first_row_is_not_told(read):
    random = np.random.default_rng(0)
    tables = [random.normal(size=(rows, 3)) * scale for rows in (2, 3, 5, 30) for scale in (1, [1, 50, 900])]
    tables += [np.sort(random.normal(size=(rows, 4))) for rows in range(2, 40)]
    tables += [np.arange(1, 31).reshape(-1, width) for width in (3, 5, 15)]
    for values in tables:
        assert read("\n".join(",".join(map(str, row)) for row in values.tolist())) == values.tolist()


def test_a_dropped_title_shows_a_header_of_years(read):
    with pytest.warns(InputWarning, match="taken as the header"):
        assert read(table("pet,2022,2021,2020", "{1},{0}", fill=PETS), "pet") == VALUES


COLOURS, NUMBERS = ("#ff0000", "red", "#00FF00"), ("#1001", "#1002", "#1003")


@pytest.mark.parametrize("delimiter", [",", ";", "\t", " "])
@pytest.mark.parametrize("header", ["", "name,a,b,c", "#size,3,4,5\nname,a,b,c\n# measured twice", "# name,a,b,c"])
@pytest.mark.parametrize(
    "names",
    [COLOURS, NUMBERS, ("p", "q", "#12"), ("#ml", "#ai", "#go"), ("%a", "%b", "//c/d"), ('"# p"', "q", '"%r"')],
)
def test_rows_whose_names_start_like_comments(read, names, header, delimiter):
    text = table(header, "{1},{0}", fill=names).replace(",", delimiter)
    assert read(text, "name" if header else 1) == VALUES


@pytest.mark.parametrize("comment", ["#0.5,1.5,2", "# 0.5,1.5,2", "%5,1,2", "//5,1,2", "#123,1,2", "# mean,1,2"])
@pytest.mark.parametrize("place", range(5))
def test_a_row_that_was_commented_out_stays_out(read, comment, place):
    lines = table("a,b,c").splitlines()
    lines.insert(place, comment)
    assert read("\n".join(lines)) == VALUES


@pytest.mark.parametrize(
    ("header", "names", "drop", "is_read"),
    [
        ("name,a,b,c", ("p", "#q", "r"), "name", True),
        ("name,a,b,c", ("p", "%q", "r"), "name", True),
        ("name,a,b,c", ("p", "//q/r", "r"), 1, True),
        ("name,a,b,c", ("p", "# q", "r"), "name", False),
        (",a,b,c", ("p", "#q", "r"), None, False),
        (",a,b,c", (0, "#1", 2), None, False),
    ],
)
def test_a_line_that_may_be_a_row_or_a_comment_is_told(read, header, names, drop, is_read):
    with pytest.warns(InputWarning, match="line 3: this may be a row or a comment"):
        assert read(table(header, "{1},{0}", fill=names), drop) == (VALUES if is_read else VALUES[::2])


@pytest.mark.parametrize(
    ("text", "drop", "words"),
    [
        (table("ticket,a,b,c", "{1},{0}", fill=NUMBERS), None, "line 2, column 1: '#1001'.*`drop='ticket'`"),
        ("name,a,b\nred,1,2\n#ff0000,3\nblue,5,6\n", 1, "line 3.*ragged"),
        ("name,a,b\nred,1,2\n#ff0000,3,x\nblue,5,6\n", 1, "line 3, column 3"),
        ("a,b\n#0.5,1\n# 2,3\n", None, "no rows of numbers"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 0.5\n2 2 1.5\n", None, "MatrixMarket.*mmread"),
    ],
)
def test_refusals_of_marked_lines(read, text, drop, words):
    with pytest.raises(InputError, match=words):
        read(text, drop)


def test_a_mark_inside_a_row(read):
    assert read("a\tcolour\tb\n1\t#ff0000\t2\n3\t#00ff00\t4 # late\n", "colour") == [[1, 2], [3, 4]]
    assert read('flat,a\n"Road 5 #2",1\n#7,3 # late\n', "flat") == [[1], [3]]


@pytest.mark.parametrize("title", ["% fat", "%fat", "# of rooms", "#items", "// path"])
@pytest.mark.parametrize("form", ["{},a,b,c", '"{}",a,b,c', "Milk\n{},a,b,c", "{},a,b,c\ng,m,s,kg", "{},a,b,c\n# note"])
def test_a_first_title_keeps_its_mark(read, title, form):
    assert read(table(form.format(title), "9,{}"), title) == VALUES


def test_a_marked_title_is_told_from_a_plain_one_and_paired(read, save):
    assert read("% fat,fat,a\n1,2,3\n", "fat") == [[1, 3]]
    assert read_pair(save("% fat,a\n1,2\n"), save("a,% fat\n2,1\n", "y.csv"), Choices())[1].tolist() == [[1, 2]]


def test_ordinary_features_bring_no_warning(read):
    titles = [*FEATURE_TITLES.split(","), "x", "y"]
    values = np.random.default_rng(0).integers(0, 50, (60, len(titles))).tolist()
    assert read("\n".join(",".join(map(str, row)) for row in [titles, *values])) == values
    assert read(table("Vg,Id,index")) == VALUES


@pytest.mark.parametrize(
    ("row", "warning"),
    [("0.5,{count},1.5", "column 2 .* counts the rows.*`drop=2`"), ("0.5,1.5,{kind}", "column 3 .* label.*`drop=3`")],
)
def test_without_a_header_the_values_tell(read, row, warning):
    with pytest.warns(InputWarning, match=warning):
        read("\n".join(row.format(count=500 + step, kind=step % 3) for step in range(9)))


@given(st.permutations("abcde"), st.permutations("abcde"), st.sets(st.sampled_from("abcde"), max_size=4))
def test_two_files_are_paired_by_name(tmp_path_factory, left, right, dropped):
    folder = tmp_path_factory.mktemp("pair")
    for name, titles in (("x", left), ("y", right)):
        (folder / name).write_text(",".join(titles) + "\n" + ",".join(f"{ord(title)}.5" for title in titles))
    first, second = read_pair(folder / "x", folder / "y", Choices.read(dropped))
    assert first.tolist() == second.tolist() == [[ord(title) + 0.5 for title in left if title not in dropped]]


def test_pairs_that_differ(save):
    def pair(x, y, drop=None):
        return [matrix.tolist() for matrix in read_pair(save(x), save(y, "y.csv"), Choices.read(drop))]

    labelled = table("a,b,c,pet", "{},{}", fill=PETS)
    assert pair(labelled, "C,A,B\n2,0.5,-1.25", "pet") == [VALUES, VALUES[:1]]
    assert pair(labelled, table(""), "pet") == [VALUES, VALUES]
    with pytest.raises(InputError, match=r"only x\.csv has 'c', and only y\.csv has 'd'"):
        pair(table("a,b,c"), table("a,b,d"))
    with pytest.raises(InputError, match=r"x\.csv or y\.csv has no column 'e'"):
        pair(table("a,b,c"), table("a,b,c"), "e")
    with pytest.warns(InputWarning, match="paired in the order"):
        assert pair(table("a,b,c"), table("p,q,r")) == [VALUES, VALUES]


def test_dropping_from_arrays(tmp_path):
    np.save(tmp_path / "x.npy", np.insert(VALUES, 1, np.nan, axis=1))
    for source in (tmp_path / "x.npy", [[a, "cat", b, c] for a, b, c in VALUES]):
        assert read_matrix(source, "X", Choices.read(2)).tolist() == VALUES
    with pytest.raises(InputError, match="NaN at row 1, column 2"):
        read_matrix(tmp_path / "x.npy", "X", Choices.read(1))
    with pytest.warns(InputWarning, match="has no header"):
        assert read_matrix(VALUES, "X", Choices(header=True)).tolist() == VALUES


@pytest.fixture(params=["pandas", "polars"])
def frame(request):
    return pytest.importorskip(request.param).DataFrame


def test_frames_get_the_same_care(frame):
    days = np.array(["2024-01-05", "2024-01-06"], "datetime64[ms]")
    data = frame({"user_id": [7, 9], "a": [1.5, -2], "b": [True, False], "pet": ["cat", "dog"], "day": days})
    assert read_matrix(data, "X", Choices.read("user_id,pet,5")).tolist() == [[1.5, 1], [-2, 0]]
    with pytest.warns(InputWarning, match="'user_id' .* an id") as heard:
        read_matrix(data, "X", Choices.read("pet,day"))
    assert heard[0].filename == __file__
    with pytest.raises(InputError, match=r"'cat' at row 1, column 'pet'.*`drop='pet'`"):
        read_matrix(data, "X")
    with pytest.raises(InputError, match="`drop='day'`"):
        read_matrix(data, "X", Choices.read("pet"))
    with pytest.raises(InputError, match="row 2, column 'b'"):
        read_matrix(frame({"a": [1, 2], "b": [1.5, None]}), "X")


def test_frames_are_paired_by_name(frame, save):
    data = frame({"a": [1.0], "b": [2.0], "c": [3.0]})
    for other in (data[["c", "a", "b"]], save("b,c,a\n2,3,1\n"), [[1, 2, 3]]):
        assert read_pair(data, other, Choices())[1].tolist() == [[1, 2, 3]]
    with pytest.raises(InputError, match="only X has 'c'"):
        read_pair(data, data[["a", "b"]], Choices())


@given(
    st.lists(st.text('0112.,,,; \t"#ax', max_size=9), max_size=5),
    st.sampled_from([None, "1", "2", "a", "3,x"]),
    st.sampled_from([None, True, False]),
)
def test_any_choices_are_followed_or_refused(tmp_path_factory, lines, drop, header):
    path = tmp_path_factory.mktemp("table") / "x.csv"
    path.write_text("\n".join(lines))
    try:
        with warnings.catch_warnings(action="ignore", category=InputWarning):
            assert np.isfinite(read_matrix(path, "X", Choices.read(drop, header))).all()
    except InputError as refusal:
        assert "x.csv" in refusal.message
