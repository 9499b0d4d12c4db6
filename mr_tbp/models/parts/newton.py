"""Newton steps for many workers at once, with three traits each."""

import numpy as np


def newton_steps(
    gradient: np.ndarray, information: np.ndarray, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each worker's step and its traits' variances, under a prior of this precision for each trait.

    `information` has the upper triangle of each worker's matrix, row by row.
    The inverse is written out by cofactors, as LAPACK spends far longer on each small matrix.
    """
    a, b, c, d, e, f = information.T.copy()
    a, d, f = a + precision[0], d + precision[1], f + precision[2]
    xx, xy, xz = d * f - e * e, c * e - b * f, b * e - c * d
    yy, yz, zz = a * f - c * c, b * c - a * e, a * d - b * b
    determinant, (x, y, z) = a * xx + b * xy + c * xz, gradient.T.copy()
    step = np.array([xx * x + xy * y + xz * z, xy * x + yy * y + yz * z, xz * x + yz * y + zz * z])
    return (step / determinant).T, (np.array([xx, yy, zz]) / determinant).T
