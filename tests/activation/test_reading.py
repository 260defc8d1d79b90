from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sympy
from sympy import Abs, Max, Min, Piecewise, Rational, cos, erf, exp, floor, log, pi, sign, sin, sqrt, tanh

from eftsym.activation.reading import read_formula, read_number, read_numbers
from eftsym.core.errors import InputError
from eftsym.core.vocabulary import x

a = sympy.Symbol("a", real=True)
POINTS = [Rational(n, 100) for n in (-731, -213, -83, -17, 29, 61, 137, 677)]

SPELLINGS = {
    Max(x, 0): [
        *("ReLU", "nn.ReLU(inplace=True)", "nn.ReLU(True)", "torch.nn.ReLU()(x)", "'relu'", "x.relu()", "x_+", "(x)₊"),
        *("x^+", "[x]_{+}", "x[x>0]", "x*(x>0).float()", "x * (x > 0).to(x.dtype)", "x H(x)", "x>0 ? x : 0"),
        *("x.clamp(min=0)", "np.clip(x, 0, None)", "np.clip(x, a_min=0, a_max=np.inf)", "x.where(x > 0, 0)"),
        *(
            r"\max\{0,x\}",
            r"x\mathbb{1}_{x>0}",
            r"x\,\mathbf{1}\{x>0\}",
            r"x 1_{[0,\infty)}(x)",
            "x·𝟙(x≥0)",
            "x I(x>0)",
        ),
        *(r"x \chi_{x>0}(x)", "½(x+|x|)", r"\frac12(x+\left|x\right|)", r"\text{ReLU}(x) = \max(0, x)", "max([0, x])"),
        *("torch.max(x, torch.zeros_like(x))", "tf.keras.layers.ReLU()", "jax.nn.relu(x)", "x I_{x>0}"),
        *("f(x) = x if x > 0, 0 otherwise", "0 for x < 0; x for x ≥ 0", "x*(x > 0).astype(int)", "√4 x_+/2"),
        r"\begin{cases} 0, & x < 0, \\ x, & \text{for } x > 0. \end{cases}",
        r"f(x)=\left\{\begin{array}{ll} x & \mbox{if $x \in [0,\infty)$} \\ 0 & \text{else} \\ \end{array}\right.",
    ],
    x / (1 + exp(-x)): [
        *("x sigmoid(x)", "xσ(x)", r"x\sigma(x)", r"\sigma(z) = z\,\sigma(z)", "xsigmoid(x)", "𝑥/(1+𝑒^(−𝑥))"),
        *("x/(1+e⁻ˣ)", "x -> x*scipy.special.expit(x)", r"x \mapsto \dfrac{x}{1+\mathrm{e}^{-x}}", "y = x/(1+e^-x)"),
        *("def swish(x): return x * torch.sigmoid(x)", "f = lambda t, beta=1.0: t*sigmoid(beta*t)", "x./(1+exp(-x))"),
        *(r"x\sigma(\beta x), \quad \beta = 1", "x sigmoid(bx) where b = 1", "f(x; β=1) = x σ(βx)", "silu  # mine"),
        'def forward(self, h: torch.Tensor) -> torch.Tensor:\n  """Gate."""\n  s = h.sigmoid()\n  return (h *\n s)',
        r"x\,{\rm sigmoid}(x)",
        *("GoLU(x) = x σ(x)", r"$\text{xIELU}(z) = z\sigma(z)$", "E-Swish(x; b=1) := x σ(bx)", "New Unit(t) = t σ(t)"),
        *(r"\operatorname{LogLU}\left(x\right) = x\sigma(x)", r"{\rm Zorro}_{\beta}(x) = x\sigma(x)"),
    ],
    Max(x, x / 5): [
        *(
            "Leaky ReLU(0.2)",
            "leaky-relu(x, 0.2)",
            "nn.LeakyReLU(0.2, inplace=True)(x)",
            "PReLU(0.2)",
            "tf.nn.leaky_relu",
        ),
        *("keras.activations.leaky_relu", "keras.layers.LeakyReLU(alpha=0.2)", "nn.PReLU(1, 0.2)", "nn.PReLU(init=.2)"),
        *("keras.activations.relu(x, 0.2)", "keras.layers.ReLU(None, 0.2)", r"\mathrm{LeakyReLU}_{0.2}(x)"),
    ],
    Max(x, 0) ** 2: ["x.clamp(min=0).pow(2)", "x_+^2", "ReLU²", "relu^2(x)", "nn.ReLU()(x)**2", "square(relu(x))"],
    Min(Max(x, -1), 1): [
        *("x if -1 < x < 1 else sign(x)", "where((x < -1) | (x > 1), sgn(x), x)", "x<-1 || x>1 ? sign(x) : x"),
        *("where((x > -1) & ~(x > 1), x, sign(x))", "Hard Tanh", "x if not (x < -1 or x > 1) else x/|x|"),
        r"\begin{cases} x & |x| \le 1 \\ 1 & x > 1 \\ -1 & x < -1 \end{cases}",
    ],
    Min(Max(x, 0), 6): ["ReLU-6", "relu 6", r"\begin{cases} \min(x, 6) & x > 0 \\ 0 & \text{o.w.} \end{cases}"],
    Max(x, -x, 1): ["max(1, x, -x, x/2, x/3, x/4, x/5, x/6, x/7)"],
    x * exp(-x): ["xe^{-x}", "xe^-x", "x exp(-x)", r"x\exp\left[-x\right]", "x*np.e**-x"],
    sin(x) ** 2: ["sin^2 x", "sin²x", r"\sin^{2}{\left(x \right)}", "sin(x)^2", "sinx sinx"],
    sin(2 * x) * cos(x): ["sin 2x cos x", r"\sin 2x\cos(x)"],
    sympy.atanh(x / 8): [r"\tanh^{-1}(x/8)", "tanh⁻¹(x/8)", "artanh(x/8)", "np.arctanh(x/8)"],
    Abs(2 * Abs(x) - 1): ["|2|x|-1|", "|1-2|x||", "||2x|-1|", r"\lvert 2\lvert x\rvert-1\rvert"],
    x * Abs(x): ["x|x|", "|x|x", "x^2 sign x"],
    sqrt(Abs(x)): ["√|x|", r"\sqrt{|x|}", "|x|^0.5", "sqrt(x)*(x>0) + sqrt(-x)*(x<0)"],
    sign(x) * Abs(x) ** Rational(1, 3): [r"\sqrt[3]{x}", "np.cbrt(x)", "∛x"],
    x - floor(x): ["x % 1", r"x - \lfloor x \rfloor", "x - x//1", "x + ⌈-x⌉"],
    x * (1 + erf(x / sqrt(2))) / 2: [
        "gelu",
        "x*norm.cdf(x)",
        "jax.nn.gelu(x, approximate=False)",
        r"x\Phi(x)",
        "xΦ(x)",
    ],
    log(1 + exp(x)) / log(2): [r"\log_2(1+e^x)", "log2(1+e^x)", "log_2(1+e^x)", "softplus(x)/softplus(0)"],
    log(1 + exp(2 * x)) / 2: ["Softplus(beta=2, threshold=20)", "softplus(2)", "F.softplus(x, 2)"],
    sin(x) / x: ["sinc", "sin x / x", "1 if x == 0 else sin(x)/x"],
    sin(pi * x) / (pi * x): ["np.sinc(x)", "torch.sinc(x)", "x.sinc()", "sinc(πx)"],
    -(x**2) + 512 * x: ["-x**2 + 2**3**2*x", "-x^2 - -512x"],
    Piecewise((1, x > 1), (0, True)): ["x > 1", "(x if x > 0 else 0) > 1", "step(x - 1)"],
}


@pytest.mark.parametrize(("text", "expected"), [(text, meant) for meant, texts in SPELLINGS.items() for text in texts])
def test_spellings(text, expected):
    formula = read_formula(text)
    for point in POINTS:
        assert abs((formula.expression - expected).subs(x, point).evalf(30)) < 1e-25
    assert read_formula(formula.text) == formula


REFUSALS = {
    "empty": ["", " $ $ ", "# relu"],
    "unknown-name": [
        "gleu",
        "tanhh(x)",
        "sinee(x)",
        r"\fraq{x}{2}",
        "torch.foo(x)",
        "x.foo()",
        "open('f')",
    ],
    "missing-value": ["max(a*x, x)", "x*tanh(y)", "0*a + x", "threshold", "x2"],
    "not-elementwise": ["softmax", "nn.GLU()", "F.layer_norm(x)", "x/x.sum()", "x - max(x)", "SwiGLU"],
    "brackets": ["tanh(x", "x)", "(x]", "|x", r"\begin{cases} x & x>0"],
    "syntax": ["import math", "x +", "0,5*x", "2 3 x", "x!", "x if x > 0", "x; x", "x + 1 = 2", "__import__('os')"],
    "ambiguous": ["Swish-1", "1/2x", "x/2(1+x)", "e^2x", "sin x (1+x)", "|x-2|x|-1|", "relu^{-1}(x)", "√2x"],
    "arguments": [
        "sin -x",
        "sin(x, 2)",
        "elu(x, beta=2)",
        "gelu(x, approximate='fast')",
        "elu(x, 1, alpha=2)",
    ],
    "incomplete-cases": [
        "Piecewise((1, x < 1e300), (x, x >= x**x))",
        "Piecewise((x, x > 0))",
        "Piecewise((x, x > 1), (0, x < 0))",
    ],
    "not-real": ["sqrt(-1)*x", "log(-2) + x", "asin(2)*x", "(-8)^(1/3)*x"],
    "not-finite": ["x/0", "x + inf", "nan", "log(0)*x", "tan(pi/2)*x", "inf"],
    "too-large": [
        *("9**9**9**9*x", "x^1001", "(x^100)^100", "1e999999999*x", "exp(exp(exp(9)))*x", "exp(x + 1e9*log(9))"),
        *("(2^(1e18*x))^(1/x)", "(1e1000*x)^1000", "24^0.7000000001*x", "mish(" * 20 + "x" + ")" * 20),
    ],
    "too-deep": ["sin(" * 51 + "x" + ")" * 51, "-" * 9000 + "x", "sin " * 200 + "x"],
    "too-long": ["x+" * 5000 + "x"],
    "two-variables": ["f(z) = z*x"],
}


@pytest.mark.parametrize(("text", "cause"), [(text, cause) for cause, texts in REFUSALS.items() for text in texts])
def test_refusals_name_their_cause(text, cause):
    with pytest.raises(InputError) as refusal:
        read_formula(text)
    assert refusal.value.cause == cause


def test_a_refusal_shows_the_place_and_the_cure():
    with pytest.raises(InputError, match="Did you mean tanh") as refusal:
        read_formula("x * tahn(x)")
    assert refusal.value.message.splitlines()[1:] == ["  x * tahn(x)", "      ^"]
    with pytest.raises(InputError, match=r"set=\{'a'"):
        read_formula("max(ax, x)")


def test_parameters():
    assert read_formula(r"\alpha_{1} x + β₂", {"α₁": 0.1, "beta_2": "√2"}).expression == x / 10 + sqrt(2)
    assert read_formula("tanh(az)", {"a": 2}).expression == tanh(2 * x)
    assert read_formula("threshold", {"threshold": 1, "value": 2}) == read_formula("nn.Threshold(1, 2)")
    assert read_formula("abx", {"a": 2, "b": 3}).expression == 6 * x
    assert read_formula("lambda x, a=2: a*x", {"a": 3}).expression == 3 * x
    assert read_formula("leaky_relu", {"negative_slope": 0.2}) == read_formula("LeakyReLU(0.2)")
    assert read_formula("alpha*elu(x)", {"alpha": 2}).expression.subs(x, -1) == 2 * (exp(-1) - 1)
    assert read_formula("elu", free=["alpha"]).with_values({"alpha": 2}) == read_formula("ELU(2)")
    assert read_formula("elu", free=True).parameters == ()
    assert read_formula("cos(ax)", free=True).parameters == (a,)
    with pytest.raises(InputError, match="Did you mean negative_slope"):
        read_formula("leaky_relu", {"negativ_slope": 1})
    with pytest.raises(InputError, match="Did you mean gelu"):
        read_formula("gleu", free=True)


@pytest.mark.parametrize(("text", "value"), [("x*a^a^a^a", 9), ("x/a", 0), ("x*sqrt(a)", -1), ("x^a", 10**6)])
def test_values_given_later_meet_the_same_limits(text, value):
    formula = read_formula(text, free=["a"])
    with pytest.raises(InputError):
        formula.with_values({"a": value})


def test_a_branch_that_a_value_rules_out_is_not_evaluated():
    assert read_formula("x if a == 0 else sin(a*x)/a", free=True).with_values({"a": 0}).expression == x


def test_another_variable():
    spectrum = read_formula("0.003 if f<=8 else 0", variable="f")
    assert spectrum.expression == Piecewise((Rational(3, 1000), x <= 8), (0, True))


def test_sympy_expressions():
    z = sympy.Symbol("z")
    assert read_formula(0.1 * sympy.sec(z) + sympy.sinc(z)).expression == 1 / (10 * cos(x)) + sin(x) / x
    assert read_formula(sympy.Lambda(a, tanh(a))).expression == tanh(x)
    assert read_formula(sympy.Symbol("a") * z, {"a": 2}).expression == 2 * x
    tower = sympy.Pow(9, 10**12, evaluate=False)
    for foreign in (sympy.gamma(z), sympy.I * z, sympy.Function("sin")(z), sympy.Integral(z, z), tower, a * z, np.sum):
        with pytest.raises(InputError):
            read_formula(foreign)


def test_the_text_keeps_long_decimals():
    assert read_formula("x - 0.044715x^3 + 1.702/x").text == "-0.044715*x**3 + x + 1.702/x"


@pytest.mark.parametrize(
    "source",
    [
        "0.1",
        " 1e-1 ",
        "1/10",
        "1 − 0.9",
        0.1,
        np.float32(0.1),
        np.array(0.1),
        Fraction(1, 10),
        Decimal("0.1"),
        sympy.Float(0.1),
    ],
)
def test_numbers_are_exact(source):
    assert read_number(source, "--bias") == Rational(1, 10)


@pytest.mark.parametrize(
    "source", ["", "x", "relu", "inf", "0,5", "1e9999", float("nan"), 1j, True, None, [1], 10**5000], ids=type
)
def test_a_bad_number_names_its_flag(source):
    with pytest.raises(InputError, match="`bias`"):
        read_number(source, "--bias")


def test_lists_of_numbers():
    assert read_numbers("-1, max(0, 1/2), 1-1e-30", "--at") == [-1, Rational(1, 2), 1 - Rational(1, 10**30)]
    assert read_numbers("[1, 2]", "--at") == read_numbers(np.array([1, 2]), "--at") == [1, 2]
    assert read_numbers(0.5, "--at") == [Rational(1, 2)]
    with pytest.raises(InputError, match="`at`"):
        read_numbers("1,,2", "--at")
