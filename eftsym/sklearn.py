"""The kernel of an infinitely wide network, for scikit-learn. Needs the extra `sklearn`."""

from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from eftsym.api.gram import gram
from eftsym.api.image_inputs import ShapeSource
from eftsym.api.inputs import Constant, Settings, Source
from eftsym.api.layer_inputs import PerLayer
from eftsym.api.network_inputs import NetworkSource, read_network
from eftsym.core.errors import InputError
from eftsym.files.columns import Choices, Drop
from eftsym.files.matrices import read_array

try:
    from sklearn.gaussian_process.kernels import Hyperparameter, Kernel
except ImportError as error:
    raise ImportError("eftsym.sklearn needs scikit-learn: pip install 'eftsym[sklearn]'") from error

__all__ = ["NetworkKernel"]

_Bounds = tuple[float, float] | Literal["fixed"]
_DIAGONAL_ROWS, _DIAGONAL_IMAGES = 256, 8
_LOG_STEP = 1e-4  # Balances the error of a central difference against that of the kernel's values.


class NetworkKernel(Kernel):
    """The NNGP kernel of `eftsym.gram`, or with `ntk` its neural tangent kernel.

    It serves as `kernel=` in `KernelRidge`, `SVC` and the Gaussian processes, which all ask for whole matrices.
    A Gaussian process fits `cw` and `cb` if they are given bounds. With a `network` on images, scikit-learn passes each
    image as a row, which `shape` folds again.

    >>> from sklearn.kernel_ridge import KernelRidge
    >>> kernel = NetworkKernel("relu", depth=3, cw=2, cb=0.1, ntk=True)
    >>> model = KernelRidge(kernel=kernel, alpha=1e-8).fit([[1, 1], [1, -1], [-1, 1], [-1, -1]], [1, -1, -1, 1])
    >>> model.predict([[1, 1], [1, -1]]).round(3).tolist()
    [1.0, -1.0]
    """

    # For a kernel that was pickled without them.
    drop: Drop = None
    network: NetworkSource | None = None
    channels: str | None = None
    shape: ShapeSource = None

    def __init__(
        self,
        activation: Source = "relu",
        *,
        depth: int = 1,
        network: NetworkSource | None = None,
        cw: PerLayer | None = None,
        cb: PerLayer | None = None,
        ntk: bool = False,
        calibrate: bool = False,
        bias: Constant | None = None,
        set: Settings = None,
        channels: str | None = None,
        shape: ShapeSource = None,
        drop: Drop = None,
        cw_bounds: _Bounds = "fixed",
        cb_bounds: _Bounds = "fixed",
    ) -> None:
        self.activation = activation
        self.depth = depth
        self.network = network
        self.cw = cw
        self.cb = cb
        self.ntk = ntk
        self.calibrate = calibrate
        self.bias = bias
        self.set = set
        self.channels = channels
        self.shape = shape
        self.drop = drop
        self.cw_bounds = cw_bounds
        self.cb_bounds = cb_bounds

    @property
    def hyperparameter_cb(self) -> Hyperparameter:
        return self._hyperparameter("cb", self.cb_bounds)

    @property
    def hyperparameter_cw(self) -> Hyperparameter:
        return self._hyperparameter("cw", self.cw_bounds)

    def _hyperparameter(self, name: str, bounds: _Bounds) -> Hyperparameter:
        hyperparameter, start = Hyperparameter(name, "numeric", bounds), getattr(self, name)
        if not hyperparameter.fixed and not (isinstance(start, Real) and float(start) > 0):
            raise InputError("out-of-range", f"with {name}_bounds, {name} must start as one positive number")
        return hyperparameter

    def __call__(self, X: Any, Y: Any = None, eval_gradient: bool = False) -> Any:
        """With `eval_gradient`, also the derivatives by `theta`, estimated by central differences."""
        if not eval_gradient:
            return self._matrix(X, None if Y is X else Y)
        if Y is not None:
            raise InputError("usage", "the gradient is defined only where Y is None")
        matrix = self._matrix(X)
        gradient = np.empty((*matrix.shape, self.n_dims))
        for index, step in enumerate(_LOG_STEP * np.eye(self.n_dims)):
            above, below = (self.clone_with_theta(self.theta + shift)(X) for shift in (step, -step))
            gradient[..., index] = (above - below) / (2 * _LOG_STEP)
        return matrix, gradient

    def diag(self, X: Any) -> NDArray[np.float64]:
        """Block by block, so that the cost grows with the number of rows and not with its square."""
        rows = read_array(X, "X", Choices.read(self.drop))
        size = _DIAGONAL_ROWS if self.shape is None and rows.ndim == 2 else _DIAGONAL_IMAGES
        blocks = (rows[start : start + size] for start in range(0, len(rows), size))
        return np.concatenate([self._matrix(block, drop=None).diagonal().copy() for block in blocks])

    def is_stationary(self) -> bool:
        return False

    def __repr__(self) -> str:
        defaults = NetworkKernel().get_params()
        changed = {name: value for name, value in self.get_params().items() if repr(value) != repr(defaults[name])}
        shown = (
            f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value!r}"
            for name, value in changed.items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def _matrix(self, X: Any, Y: Any = None, **changes: Any) -> NDArray[np.float64]:
        options = {name: value for name, value in self.get_params().items() if not name.endswith("_bounds")}
        if self.network is not None and self.depth == 1 and not read_network(self.network).needs_depth:
            del options["depth"]
        result = gram(x=X, y=Y, **options | changes)
        if len(result.shape) > 2:
            raise InputError(
                "shape", "positions remain at the network's output; end it with flatten() or global_pool()"
            )
        return np.asarray(result.ntk if self.ntk else result.nngp)
