"""Half a sweep of ALS. Whitening by the other side's Gram matrix leaves each row the identity plus a few outer
products, so a step of conjugate gradients costs the row's pairs times the factors, and not the factors squared."""

import numba
import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from soundcheck.models.kernels import add, dot

Array = np.ndarray
STEPS = 3


def improved(
    own: Array, other: Array, confidence: sparse.csr_matrix, penalty: float, steps: int = STEPS, reach: float = 1
) -> Array:
    """`own`, moved towards the solution of (OᵀO + Σ (c − 1) o oᵀ + penalty) x = Σ c o for each row of `confidence`.

    A `reach` above 1 moves it that many times as far.
    """
    gram = (other.T @ other).astype(np.float64)
    gram[np.diag_indices_from(gram)] += penalty + 1e-7 * gram.trace()  # so that a penalty of 0 can be solved too
    lower = np.linalg.cholesky(gram)
    inverse = lapack.dtrtri(lower, lower=1)[0]
    # BLAS reads the transposes, in Fortran order.
    whitened = blas.strmm(1, inverse, other.T, lower=1).T
    solution = blas.strmm(1, lower, own.T, lower=1, trans_a=1).T
    _descend(solution, whitened, confidence.indptr, confidence.indices, confidence.data, steps, np.float32(reach))
    return blas.strmm(1, inverse, solution.T, lower=1, trans_a=1, overwrite_b=1).T


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _descend(
    solution: Array, other: Array, start: Array, index: Array, confidence: Array, steps: int, reach: np.float32
) -> None:
    size, one = solution.shape[1], np.float32(1)
    residual, direction, image = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.float32)
    for row in range(len(solution)):
        x = solution[row]
        for f in range(size):
            residual[f] = -x[f]
        for at in range(start[row], start[row + 1]):
            o = other[index[at]]
            add(residual, confidence[at] - (confidence[at] - one) * dot(o, x), o)
        direction[:] = residual
        first = before = dot(residual, residual)
        for _ in range(steps):
            if before <= 1e-12 * first + 1e-30:
                break
            image[:] = direction
            for at in range(start[row], start[row + 1]):
                o = other[index[at]]
                add(image, (confidence[at] - one) * dot(o, direction), o)
            length = before / dot(direction, image)
            add(x, reach * length, direction)
            add(residual, -length, image)
            after = dot(residual, residual)
            for f in range(size):
                direction[f] = residual[f] + after / before * direction[f]
            before = after
