"""The numbers of "Spectral Complexity of Deep Neural Networks", as printed. The operator paper prints none."""

ACTIVATIONS = {"Gaussian": "exp(-x^2/2)", "ReLU": "relu", "tanh": "tanh"}
DEPTHS = (1, 20, 40, 60, 80)

TABLE_1 = {"Gaussian": ("0", "0"), "ReLU": ("0", "none"), "tanh": ("not 0", "none")}
"""The limit of X_L in probability and in L², for the regime of each activation."""

TABLE_2 = {
    "GELU": ("x*Phi(x)", "low-disorder"),
    "ReLU": ("relu", "sparse"),
    "LReLU": ("x if x >= 0 else 0.01*x", "sparse"),
    "PReLU, a = 1/4": ("x if x >= 0 else x/4", "sparse"),
    "RePU, p = 2": ("max(x, 0)^2", "high-disorder"),
    "RePU, p = 3": ("max(x, 0)^3", "high-disorder"),
    "Hyperbolic tangent": ("tanh", "high-disorder"),
    "Normal cdf": ("Phi(x)", "high-disorder"),
}

TABLE_2_THRESHOLDS = {
    "Exponential": ("exp(a*x)", "a = 1", "a - 1"),
    "Gaussian": ("exp(-a*x^2/2)", "a² = 1 + √2", "a^2 - 1 - sqrt(2)"),
    "Cosine": ("cos(a*x)", "a² tanh a² = 1", "a^2*tanh(a^2) - 1"),
}
"""The formula, where it passes from low to high disorder, and a function of a that vanishes there."""

TABLE_3_DRAWS = 1000
TABLE_3 = {
    "Gaussian": ((-0.55360, 0.64094), (0.00013, 0.00016), (0.07904, 0.07904), (-0.00720, -0.00720), (0.00992, 0.00993)),
    "ReLU": ((-1.46433, 1.53117), (-0.57855, 0.69359), (-0.42578, 0.46043), (-0.43158, 0.29306), (-0.37657, 0.26124)),
    "tanh": ((-1.73473, 1.73473), (-2.92493, 2.92493), (-3.92830, 3.92830), (-4.65288, 4.65288), (-4.88463, 4.88463)),
}
"""The mean minimum and maximum at each depth."""

ALPHAS = {"ReLU": (0.01, 0.005, 0.001, 0.0005, 0.0001), "tanh": (0.5, 0.4, 0.3, 0.2, 0.1, 0.01)}

Counts = tuple[tuple[int | str, ...], ...]
"""A row for each depth and a column for each α. Text is a lower bound."""

SUPPORTS: dict[str, Counts] = {
    "ReLU": ((2, 4, 6, 8, 14), (4, 7, 15, 20, 36), (3, 7, 18, 25, 48), (2, 4, 17, 25, 52), (1, 4, 18, 27, 59)),
    "tanh": (
        (1, 1, 1, 1, 1, 3),
        (3, 3, 5, 7, 9, 15),
        (15, 21, 29, 39, 59, 135),
        (77, 103, 141, 195, 287, 547),
        (399, 541, 727, 981, 1339, "> 1537"),
    ),
}

DIMENSIONS: dict[str, Counts] = {
    "ReLU": (
        (9, 25, 49, 81, 225),
        (25, 64, 256, 441, 1369),
        (16, 64, 361, 676, 2401),
        (9, 25, 324, 676, 2809),
        (4, 25, 361, 784, 3600),
    ),
    "tanh": (
        (4, 4, 4, 4, 4, 16),
        (16, 16, 36, 64, 100, 256),
        (256, 484, 900, 1600, 3600, 18496),
        (6084, 10816, 20164, 38416, 82944, 300304),
        (16000, 293764, 529984, 964324, 1795600, "> 2.36e6"),
    ),
}
