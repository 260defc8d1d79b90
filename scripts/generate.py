"""Rewrites the files of generated/ that are stale, and leaves the others as they are."""

import argparse
import ast
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

import eftsym
from eftsym.files.outputs import write_text

FOLDER = Path(__file__).resolve().parents[1] / "generated"

# κ is fitted in doubles, so its coefficients, and even its pieces, depend on the processor. Its values do not.
_FITTED = re.compile(r"^(?:CONSTANTS|PIECES) = np\.array\((.*?)\)$", re.MULTILINE | re.DOTALL)
_TOLERANCE = 1e-12

_INTRODUCTION = """# Generated files

`scripts/generate` writes this folder, and a test fails when it is stale. Copy what you need; edit nothing here.
Each LaTeX file is a whole document. Each module needs only NumPy and Numba, or in `cupy/` NumPy and CuPy.
No `kappa` here has a bias.

| File | Holds | Command |
|---|---|---|
"""


@dataclass(frozen=True)
class Entry:
    """A `.tex` file comes from `derive`, and a `.py` file from `generate`."""

    path: str
    holds: str
    arguments: tuple[str, ...]
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def _is_latex(self) -> bool:
        return self.path.endswith(".tex")

    @property
    def command(self) -> str:
        words = ["eftsym", "derive" if self._is_latex else "generate", *self.arguments]
        for name, value in self.options.items():
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
        return shlex.join(words + ["--standalone"] * self._is_latex)

    def text(self) -> str:
        if self._is_latex:
            return f"{eftsym.derive(*self.arguments, **self.options, standalone=True)}\n"
        return eftsym.generate(*self.arguments, **self.options).source


_ACTIVATIONS = {
    "cosine": ("Cosine", "cos(x)"),
    "exponential": ("Exponential", "exp(x)"),
    "gaussian": ("Gaussian", "exp(-x^2/2)"),
    "gelu": ("GELU", "gelu"),
    "leaky_relu": ("Leaky ReLU", "leaky_relu"),
    "normal_cdf": ("Normal distribution function", "Phi(x)"),
    "relu": ("ReLU", "relu"),
    "repu": ("RePU of degree 2", "relu(x)^2"),
    "tanh": ("Hyperbolic tangent", "tanh"),
}
ENTRIES = (
    Entry("latex/faa-di-bruno.tex", "Derivatives of a composition", ("faa-di-bruno",)),
    Entry("latex/depth.tex", "κ_L^(n)(1) at any depth", ("depth",)),
    Entry("latex/depth-sparse.tex", "The same where κ′(1) = 1", ("depth",), {"sparse": True}),
    Entry("latex/field-variance.tex", "Variances of the field's derivatives", ("field-variance",)),
    Entry("latex/moment-coefficients.tex", "The coefficients of the moment identities", ("moment-coefficients",)),
    Entry("latex/gegenbauer.tex", "Gegenbauer polynomials and recursions", ("gegenbauer",)),
    Entry("latex/kernel.tex", "One layer of parametric ReLU", ("kernel", "x if x > 0 else a*x")),
    Entry("latex/kernel-elu.tex", "One layer of ELU, with a free scale", ("kernel", "x if x > 0 else a*(exp(x) - 1)")),
    Entry("latex/kernel-relu6.tex", "One layer of ReLU6", ("kernel", "relu6")),
    Entry("latex/fno-series.tex", "The multinomial series", ("fno-series",)),
    Entry("latex/fno-series-as-published.tex", "That series as printed", ("fno-series",), {"as_published": True}),
    Entry("latex/wick.tex", "A Gaussian moment", ("wick",), {"powers": "4,2,2"}),
    Entry("latex/vertex.tex", "The recursion of the four-point vertex", ("vertex",)),
    Entry("latex/cumulants.tex", "The cumulants of the variance, through 1/n⁴", ("cumulants",), {"order": 4}),
    Entry("latex/ntk.tex", "The NTK and its statistics at finite width", ("ntk",)),
    Entry("latex/flow-tanh.tex", "Critical tanh at large depth", ("flow", "tanh")),
    Entry("latex/flow-relu.tex", "Critical ReLU at large depth", ("flow", "relu")),
    Entry("latex/jacobian.tex", "The moments of the Jacobian's spectrum", ("jacobian",)),
    Entry("latex/limit-law.tex", "The limit of the spectral law", ("limit-law",)),
    Entry("latex/network-pre-norm.tex", "A pre-norm block, for any σ", ("network",), {"network": "pre_norm"}),
    Entry("latex/network-geglu.tex", "A gated block with GELU", ("network", "gelu"), {"network": "glu"}),
    Entry("latex/network-cnn.tex", "A convolution with ReLU", ("network", "relu"), {"network": "cnn"}),
    Entry("derivations/gegenbauer.py", "Table, projection and change of basis", (), {"what": "gegenbauer"}),
    Entry("derivations/moments.py", "Field variances of tanh networks", ("tanh",), {"what": "moments"}),
    Entry("derivations/fno_series.py", "The series of x + x²", ("x + x^2",), {"what": "fno-series", "order": 2}),
    *(Entry(f"activations/{name}.py", title, (formula,)) for name, (title, formula) in _ACTIVATIONS.items()),
    Entry("networks/myrtle5.py", "NNGP and NTK of Myrtle-5", ("relu",), {"network": "myrtle5", "cw": 2}),
    Entry("networks/swiglu.py", "NNGP and NTK of SwiGLU blocks", ("silu",), {"network": "glu", "depth": 4}),
    Entry("cupy/gelu.py", "GELU, in CUDA", ("gelu",), {"target": "cupy"}),
    Entry("cupy/relu.py", "ReLU, in CUDA", ("relu",), {"target": "cupy"}),
    Entry("cupy/gegenbauer.py", "The Gegenbauer recursions, in CUDA", (), {"what": "gegenbauer", "target": "cupy"}),
    Entry("cupy/moments.py", "Field variances of tanh, in CUDA", ("tanh",), {"what": "moments", "target": "cupy"}),
    Entry("cupy/fno_series.py", "The series of tanh, in CUDA", ("tanh",), {"what": "fno-series", "target": "cupy"}),
)


def fresh_files() -> dict[str, str]:
    rows = (f"| [{entry.path}]({entry.path}) | {entry.holds} | `{entry.command}` |\n" for entry in ENTRIES)
    return {"README.md": _INTRODUCTION + "".join(rows), **{entry.path: entry.text() for entry in ENTRIES}}


def stale_files(fresh: dict[str, str], folder: Path = FOLDER) -> list[str]:
    """The files that are missing, changed or left over."""
    found = (path for path in folder.rglob("*") if path.suffix in (".md", ".py", ".tex"))
    stored = {path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8") for path in found}
    return sorted(name for name in {*fresh, *stored} if not agree(stored.get(name, ""), fresh.get(name, "")))


def agree(stored: str, fresh: str) -> bool:
    """Whether the texts are equal, but for fitted coefficients that describe the same function."""
    if stored == fresh or _FITTED.sub("", stored) != _FITTED.sub("", fresh):
        return stored == fresh
    try:
        (constants, pieces), (fresh_constants, fresh_pieces) = (
            [np.array(ast.literal_eval(numbers)) for numbers in _FITTED.findall(text)] for text in (stored, fresh)
        )
    except (SyntaxError, ValueError):
        return False
    values, fresh_values = (_fitted_values(each, [*pieces, *fresh_pieces]) for each in (pieces, fresh_pieces))
    return _close(constants, fresh_constants) and _close(values, fresh_values)


def _fitted_values(pieces: NDArray[np.float64], stretches: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    """At Chebyshev points of each stretch. Both are rows of a sign, two edges and coefficients."""
    values = []
    for sign, start, end, *_ in stretches:
        for r in start + (end - start) * (1 + chebyshev.chebpts1(32)) / 2:
            holders = (piece for piece in pieces if piece[0] == sign and piece[1] <= r <= piece[2])
            _, low, high, *series = next(holders, (sign, start, end, np.nan))
            values.append(chebyshev.chebval((2 * r - low - high) / (high - low), series))
    return np.array(values)


def _close(first: NDArray[np.float64], second: NDArray[np.float64]) -> bool:
    return first.shape == second.shape and bool(np.abs(first - second).max() <= _TOLERANCE * np.abs(second).max())


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/generate", description=__doc__)
    parser.add_argument("--check", action="store_true", help="only list the stale files, and exit 1 if there are any")
    check, fresh = parser.parse_args().check, fresh_files()
    stale = stale_files(fresh)
    print("\n".join(f"generated/{name}" for name in stale) or "generated/ is up to date.")
    if check:
        raise SystemExit(bool(stale))
    for name in stale:
        if name in fresh:
            (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
            write_text(FOLDER / name, fresh[name])
        else:
            (FOLDER / name).unlink()


if __name__ == "__main__":
    main()
