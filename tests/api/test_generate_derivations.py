import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import eval_legendre

import eftsym

SPECTRUM = [0.3, 0.2, 0.05, 0.2]
ALONE = f"""
import json, sys
sys.modules["eftsym"] = sys.modules["sympy"] = None
import gegenbauer, moments, series
results = (
    gegenbauer.gegenbauer(50, 2, [-0.9, 0.2]),
    moments.field_variances([0, 1, 30], 2),
    series.reduced({SPECTRUM}),
)
print(json.dumps([result.tolist() for result in results]))
"""


def test_the_three_modules_run_without_eftsym(tmp_path):
    eftsym.generate(what="gegenbauer", output=tmp_path / "gegenbauer.py")
    eftsym.generate("exp(x)", what="moments", order=2, output=tmp_path / "moments.py")
    eftsym.generate("x + a*x^2", set="a=3", what="fno-series", order=2, output=tmp_path / "series.py")
    table, variances, reduced = json.loads(subprocess.check_output([sys.executable, "-c", ALONE], cwd=tmp_path))
    np.testing.assert_allclose(table, eval_legendre(np.arange(51)[:, None], [-0.9, 0.2]), atol=1e-14)
    # κ = exp(u − 1), so κ_L′(1) = 1 and κ_L″(1) = L.
    assert variances == [[2, 4 + 8 * depth] for depth in (0, 1, 30)]
    c = np.fft.fft(SPECTRUM).real
    np.testing.assert_allclose(reduced, np.fft.ifft(c + 9 * (c[0] ** 2 + 2 * c**2)).real, rtol=1e-14)


def test_infinite_derivatives_are_inf_and_explained():
    written, module = eftsym.generate("relu", what="moments", order=2, bias=0.5), {}
    exec(written.source, module)
    assert module["kernel_derivatives"]([0, 3]).tolist() == [[0.5, 0], [0.0625, np.inf]]
    assert "From order 2 on" in written.notes[0]
    with pytest.raises(ValueError, match="whole number"):
        module["field_variances"]([1.5], 2)


def test_only_a_truncated_series_is_warned_of():
    assert "Taylor polynomial of degree 4" in eftsym.generate("tanh", what="fno-series").notes[0]
    assert eftsym.generate("x^3", what="fno-series", order=2).notes
    assert not eftsym.generate("x^3", what="fno-series", order=3).notes


@pytest.mark.parametrize(
    ("activation", "options", "named"),
    [
        ("relu", {"what": "fno-series"}, "analytic"),
        ("tanh", {"what": "spectrum"}, "`what` takes"),
        (None, {"what": "moments"}, "needs an activation"),
        (None, {}, "needs an activation"),
        ("tanh", {"order": 3}, "takes no `order`"),
        ("tanh", {"what": "fno-series", "bias": 0.1}, "takes no `bias`"),
        ("tanh", {"what": "moments", "order": 99}, "from 1 to 12"),
        ("sin(1e100*x)", {"what": "fno-series", "order": 5}, "no double"),
    ],
)
def test_refusals(activation, options, named):
    with pytest.raises(eftsym.InputError, match=named):
        eftsym.generate(activation, **options)
