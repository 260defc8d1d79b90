"""Classify handwritten digits with the neural tangent kernel of an activation that no library has.

Kernel ridge regression with the NTK predicts what an infinitely wide network learns by gradient descent.
Needs scikit-learn. Try your own formula: python examples/digits_ntk.py "x*tanh(x)"
"""

import argparse

import numpy as np
from sklearn.datasets import load_digits
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import normalize

from eftsym.sklearn import NetworkKernel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("activation", nargs="?", default="x*tanh(x) + x/2")
    parser.add_argument("--depth", type=int, default=3)
    parser.add_argument("--images", type=int, help="use only this many of the 1,797")
    options = parser.parse_args()

    images, digits = (part[: options.images] for part in load_digits(return_X_y=True))
    images = normalize(images) * np.sqrt(images.shape[1])  # A mean square of 1 in each image.
    train, test, train_digits, test_digits = train_test_split(images, digits, stratify=digits, random_state=0)

    kernel = NetworkKernel(options.activation, depth=options.depth, cw=1.2, cb=0.05, ntk=True)
    model = KernelRidge(kernel=kernel, alpha=1e-3).fit(train, np.eye(10)[train_digits])
    right = model.predict(test).argmax(axis=1) == test_digits
    print(f"NTK of {options.activation} at depth {options.depth}, fitted to {len(train):,} images")
    print(f"{right.sum()} of {len(test)} test images right ({right.mean():.1%})")


if __name__ == "__main__":
    main()
