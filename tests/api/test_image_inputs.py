import re
import warnings

import numpy as np
import pytest

from eftsym.api.image_inputs import read_examples
from eftsym.core.errors import InputError, InputWarning
from eftsym.files.columns import Choices
from eftsym.network.text import read_text

IMAGES = np.random.default_rng(0).integers(0, 256, (2, 6, 5, 3), np.uint8)


def read(*sources, channels=None, shape=None, network="conv(3)", drop=()):
    return read_examples(dict(zip("XY", sources, strict=False)), read_text(network), channels, shape, Choices(drop))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("given", "options"),
    [
        (IMAGES, {}),
        (np.asfortranarray(IMAGES.astype(">f4")), {"shape": (6, 5, 3)}),
        (IMAGES.transpose(0, 3, 1, 2), {"channels": "first"}),
        (IMAGES.reshape(2, -1), {"shape": "6,5,3"}),
        (IMAGES.reshape(2, -1).tolist(), {"shape": "(6 × 5x3)"}),
        (IMAGES.transpose(0, 3, 1, 2).reshape(2, -1), {"shape": "3, 6, 5", "channels": "first"}),
    ],
)
def test_every_arrangement_gives_the_same_images(given, options):
    np.testing.assert_array_equal(read(given, **options)[0], IMAGES.astype(float), strict=True)


@pytest.mark.parametrize(("titles", "count"), [("p1,p10,p11,p2", 1), ("p8,p9,p10,p11", 0), ("r1c1,r1c2,r2c1,r2c2", 0)])
def test_pixels_that_were_sorted_as_words_are_warned_of(tmp_path, titles, count):
    (tmp_path / "a.csv").write_text(f"{titles}\n0.5,2,7,1\n3,0.1,1,9\n")
    with warnings.catch_warnings(record=True, action="always") as heard:
        read(tmp_path / "a.csv", shape="2,2,1")
    assert ["'p2' after 'p11'" in str(each.message) for each in heard] == [True] * count


def test_grey_images_from_a_table_and_from_an_archive(tmp_path):
    (tmp_path / "a.csv").write_text("label;p1;p2;p3;p4\n7;0;0,5;1;2\n3;4;5;6;7\n")
    np.savez(tmp_path / "b.npz", train=IMAGES[..., 0], test=IMAGES[:1, ..., 1])
    (found,) = read(tmp_path / "a.csv", shape="2,2", channels="none", drop=("label",))
    assert found[..., 0].tolist() == [[[0, 0.5], [1, 2]], [[4, 5], [6, 7]]]
    _, test = read(f"{tmp_path}/b.npz:train", f"{tmp_path}/b.npz:test", channels="none")
    np.testing.assert_array_equal(test, IMAGES[:1, ..., 1:2])


@pytest.mark.parametrize(
    ("shape", "channels", "network", "likely"),
    [
        ((3, 8, 8), None, "conv(3)", "first"),
        ((1, 8, 8), "last", "avg_pool(2)", "first"),
        ((3, 8, 8), "none", "conv(3)", "first"),
        ((3, 8, 8), None, "dense(), global_pool()", "first"),
        ((2, 64), None, "fourier(2)", "first"),
        ((8, 8, 3), "first", "conv(3)", "last"),
        ((8, 8, 1), "none", "conv(3)", "last"),
        ((64, 2), "first", "conv(3)", "last"),
        ((8, 8), None, "conv(3)", "none"),
        ((8, 8, 3), None, "conv(3)", None),
        ((3, 8, 8), "first", "conv(3)", None),
        ((8, 8), "none", "conv(3)", None),
        ((8, 8), "last", "conv(3)", None),
        ((2, 64), "last", "conv(3)", None),
        ((4, 4, 64), None, "conv(3)", None),
        ((8, 8, 8), "none", "conv(3)", None),
        ((3, 8, 8), None, "flatten(), dense()", None),
        ((8, 8), None, "attention(scaling='tied')", None),
        ((8,), None, "conv(3)", None),
    ],
)
def test_one_order_that_looks_like_another(shape, channels, network, likely):
    with warnings.catch_warnings(record=True, action="always", category=InputWarning) as heard:
        read(np.ones((2, *shape)), channels=channels, network=network)
    assert [re.search(r"give `channels=.(\w+)", str(each.message))[1] for each in heard] == [likely] * bool(likely)


@pytest.mark.parametrize(
    ("sources", "options", "words"),
    [
        ([np.ones(5)], {}, "examples, positions"),
        ([np.ones((2, 785))], {"shape": "28,28,1"}, "leave a column of labels out"),
        ([np.ones((2, 784))], {"shape": "2,28,28,1"}, "leave the number of examples out"),
        ([np.ones((2, 784))], {"shape": "-1,28,28"}, "whole number"),
        ([np.ones((2, 3, 8, 8))], {"shape": "8,8,3"}, "would scramble .* where the channels are"),
        ([IMAGES], {"channels": "NCHW"}, "first"),
        ([IMAGES, IMAGES[:, :5]], {}, r"X and Y differ in shape: \(6, 5, 3\) and \(5, 5, 3\)"),
        ([np.ones((1, 2, 2, 2, 2, 2))], {}, "4 axes of positions; the limit is 3"),
        ([np.ones((1, 1025, 1024, 1))], {}, "limit is 1,048,576"),
        ([np.where(IMAGES > 99, np.nan, 0)], {}, "NaN"),
    ],
)
def test_refusals(sources, options, words):
    with pytest.raises(InputError, match=words):
        read(*sources, **options)
