"""What the report's page says before its results. A section has a title and an introduction."""

SETTING = (
    "Unless a section says otherwise, the network is dense, random and infinitely wide. Its weights have the variance "
    "C_W/width, chosen to keep every layer's variance at 1, and it has no bias. κ(u) is the correlation of two inputs "
    "after one layer, if it was u before. χ∥ is the factor by which a layer multiplies a small change of the variance. "
    "Where it exceeds 1, a finite network follows the deep pictures only if its layers are normalised."
)

ACTIVATION, COMPARISON = "The activation", "Side by side"

PLAIN, OWN = "plain", "this network"
BLOCKS = {"gated": "glu", "pre-norm": "pre_norm", "post-norm": "post_norm"}
SETTINGS = (
    "The regime depends on where the activation stands. μ is the factor by which L blocks multiply the squared "
    "distance between close inputs. The blocks are those of glu, pre_norm and post_norm, with C_W = 1 and no bias."
)


def own_setting(network: str) -> str:
    return f"The first section is for the plain stack at unit variance. The others are for the wide network {network}."


NETWORK = (
    "In the network",
    "Its regime as the depth grows, and the way of two inputs with the correlation 0.5 through its layers.",
)

KERNEL = (
    "The kernel by depth",
    "κ_L is the correlation of two inputs at depth L. The NTK is the neural tangent kernel of the same network.",
)

SPECTRUM = (
    "The spectrum",
    "On the sphere S², the network's output is a sum of spherical harmonics. X_L is the degree ℓ of one of them, drawn "
    "in proportion to its share of the variance at depth L.",
)

FIELDS = (
    "Random fields",
    "Each picture is the output T of one random network, for every input on the sphere.",
)

MOMENTS = (
    "Moments",
    "T is the network's output on the sphere. Its derivatives, and the moments of the degree X, say how rough it is.",
)

INITIALIZATION = (
    "Initialization",
    "Weights have the variance C_W/width and biases C_b, and K* is a variance that a layer keeps. χ⊥ is the factor by "
    "which a layer multiplies a squared gradient, and Q′(1) is χ∥ after shaping. Three methods follow, each with the "
    "options of `eftsym init` that give it. The verdict names the first whose variance is stable.",
)

OPERATOR = (
    "In a Fourier neural operator",
    "Each layer applies σ, and then mixes the channels at every wavenumber f up to kmax, by weights R of variance "
    "C_R/width. K(f) is the power at f before σ, and S(f) after it; the input has K(f) ∝ exp(−4f²/kmax²) and variance "
    "1. The table's percentages are the shares of the power at f = 0, of σ's power past kmax, and of the next variance "
    "that comes through R. The published gain is that of “Analysis of Fourier Neural Operators via Effective Field "
    "Theory”. Options named below are those of `eftsym fno`.",
)

CLOSED_FORMS = (
    "Closed forms",
    "The kernel of one layer. Where it has no closed form it is a power series, from the coefficients h_k of σ in the "
    "Hermite polynomials.",
)

SAMPLES = (
    "Against sampled networks",
    "Finite networks are sampled without any of the theory's code. z is the gap between sample and theory, in standard "
    "errors.",
)
