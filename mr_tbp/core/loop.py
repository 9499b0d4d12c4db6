"""The one loop behind every runner: start, rounds, acceleration and convergence."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Model, Parameters, Round, Tables, Totals
from mr_tbp.errors import RunError

# Among the shared tables of every round but a run's first. A model may then leave out of its statistics
# the tables that no parameter changes, and they keep their values.
LATER_ROUND = "later_round"

_DEPTH = 2  # Earlier rounds that an extrapolation draws on.
_CHUNK = 2**15  # Of a vector at a time, as fresh memory costs more than the sums.


@dataclass(frozen=True)
class Progress:
    """All that the next round depends on, so that a resumed run takes the same path."""

    parameters: Parameters
    objective: tuple[float | None, ...] = ()  # At the start of each round so far.
    change: float = np.inf
    converged: bool = False
    # Recent rounds as packed vectors: where plain EM led, and how far that was from its start.
    targets: tuple[np.ndarray, ...] = field(default=(), repr=False)
    residuals: tuple[np.ndarray, ...] = field(default=(), repr=False)

    @property
    def rounds(self) -> int:
        return len(self.objective)


def rounds(model: Model, run: Round, progress: Progress, max_rounds: int, tol: float) -> Iterator[Progress]:
    """Yields after each round."""
    later: Tables = {}
    while progress.rounds < max_rounds and not progress.converged:
        before = progress.parameters
        workers, totals = run(Parameters(before.workers, before.shared | later))
        after = model.finish(Parameters(before.workers | workers, before.shared), totals)
        later = {LATER_ROUND: np.array(True)}
        del workers  # In a large crowd, the tables that `finish` replaced are worth freeing now.
        change = model.distance(before, after)
        progress = replace(progress, objective=(*progress.objective, model.objective(before, totals)))
        if model.accelerated:
            progress = _extrapolate(model, progress, after)
            if progress.parameters is not after:
                change = max(change, model.distance(before, progress.parameters))
        else:
            progress = replace(progress, parameters=after)
        if np.isnan(change):
            raise RunError(f"the parameters stopped being finite in round {progress.rounds}")
        progress = replace(progress, change=change, converged=change < tol)
        yield progress


def _extrapolate(model: Model, progress: Progress, after: Parameters) -> Progress:
    """Anderson acceleration: the blend of recent EM steps whose residuals come nearest to cancelling.

    Unlike SQUAREM it needs no extra pass, and on a cluster every pass is a job.
    """
    target, residual = model.pack(after), model.pack(progress.parameters)
    np.subtract(target, residual, out=residual)
    size = _dot(residual, residual)
    if len(progress.targets) > 1 and not size < 4 * _dot(progress.residuals[-1], progress.residuals[-1]):
        # The safeguard: the last leap made things worse, so take the plain step that it replaced.
        plain = model.unpack(progress.targets[-1], after)
        return replace(progress, parameters=plain, targets=(), residuals=())
    targets, residuals = (*progress.targets, target), (*progress.residuals, residual)
    if len(targets) > 1:
        # Small matrices do the differences, as the vectors may be millions long.
        steps = np.diff(np.eye(len(targets)), axis=0)
        products = np.array([[_dot(one, other) for other in residuals] for one in residuals])
        gram = steps @ products @ steps.T
        # The ridge keeps rounding errors, which differ between runners, from being amplified.
        ridge = np.diag(1e-2 * (gram.diagonal() + size) + 1e-300)
        blend = np.linalg.solve(gram + ridge, steps @ products[-1]) @ steps
        leap = np.zeros_like(target)
        for part in (slice(start, start + _CHUNK) for start in range(0, len(leap), _CHUNK)):
            for share, earlier in zip(blend[:-1], targets, strict=False):
                leap[part] += share * (target[part] - earlier[part])
        if _dot(leap, residual) < -size / 2:
            # It would turn back, to a saddle that EM is leaving. Press on instead.
            np.multiply(residual, 0.7, out=leap)
        after = model.unpack(np.add(leap, target, out=leap), after)
    return replace(progress, parameters=after, targets=targets[-_DEPTH:], residuals=residuals[-_DEPTH:])


def _dot(one: np.ndarray, other: np.ndarray) -> float:
    # Not BLAS, whose idle threads spin and take the cores from the kernels.
    return float(np.einsum("i,i", one, other))


def refine(model: Model, parameters: Parameters, block: Block, max_rounds: int, tol: float) -> Progress:
    """The loop on one block in memory, whose workers are those of `parameters`."""

    def run(current: Parameters) -> tuple[Tables, Totals]:
        statistics = model.e_step(current, block)
        return model.reduce(statistics.workers, current), statistics.totals

    progress = Progress(parameters)
    for progress in rounds(model, run, progress, max_rounds, tol):  # noqa: B007, B020
        pass
    return progress
