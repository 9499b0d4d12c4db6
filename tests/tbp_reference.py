"""The equations of docs/tbp-equations.md in plain NumPy, a task at a time. Arrays are by claim and level."""

from collections import Counter

import numpy as np

from mr_tbp.models.tbp.constants import Constants
from mr_tbp.models.tbp.scale import Scale

NU, PEAK, C = 5.0, 0.38, Constants()


def cut_off(inside):
    """The stand-ins for Student's f/F, for that times the distance, and for -ln F."""
    far = (2.2 - inside) / 3.9
    rising, fading = far.clip(0, 1), (far - 1).clip(0, 2)
    hazard = 1.27 * (3 * rising**2 - 2 * rising**3 - fading / 2)
    return hazard, hazard * inside.clip(-3), 1.27 * 3.9 * (rising**3 - rising**4 / 2 + fading - fading**2 / 4)


def task(x, worker, parameters, anchor=None, anchor_precision=0.0):
    """One task's estimates, and what it adds to its workers' sums."""
    shared, scale = parameters.shared, Scale.of(parameters.shared)
    h, lam, var_h = (parameters.workers[name][worker] for name in ("bias", "precision", "bias_variance"))
    w, n, even = parameters.workers["trust"][worker, None], len(x), float(shared["evenness"])
    junk_odds = shared["junk"] / (1 - shared["junk"])
    typical = 1 / (shared["variance"] * (1 + shared["bias_spread"].sum()))

    y = scale.forward(x)  # (1)
    trusted = y[w[:, 0] > 0.5] if (w > 0.5).any() else y
    m = np.median(trusted)
    s = 1.48 * np.sort(np.abs(trusted - m))[len(trusted) // 2]
    d = (y - m)[:, None]
    rounding = (scale.step * scale.slope(m)) ** 2 / 12 + 0.02**2
    junk_density = 1 / (2 * C.junk_span * (C.junk_width + s + np.abs(d)))
    lower, upper = scale.forward(np.array([scale.lower, scale.upper])) - m
    if scale.name != "bounded" or not lower <= 0 <= upper:
        lower, upper = -np.inf, np.inf
    gold = anchor is not None

    def claims(z, v, t, junk=True):  # (3)
        q = 1 + lam * ((t * (d - z) - h) ** 2 + t**2 * (v + rounding)) / NU
        genuine = PEAK * np.sqrt(lam) * t / q**3
        density = genuine + junk * junk_odds * junk_density
        cut = np.zeros((3, *q.shape))
        for sign, bound in (-1, lower), (1, upper):
            if np.isfinite(bound):
                cut += (
                    cut_off(sign * (t * (bound - z) - h) * np.sqrt(lam))
                    * np.array([sign, 1, 1])[:, None, None]
                )
        return q, genuine / density, density / (1 + junk_odds), cut

    z, t = np.zeros_like(typical), np.sqrt((even + n - 1) / (even + (n - 1) * s**2 * typical))
    v = 1 / (typical * t**2 * n)
    for step in range(2):
        q, g, _, cut = claims(z, v, t, step > 0)
        u = w * g * lam * (NU + 1) / (NU * q)
        gap = (anchor - m if gold else 0) - z
        pull = (NU + 1) / (NU / anchor_precision + gap**2) if gold else 0.001 * typical * t**2
        v = 1 / (t**2 * u.sum(0) + pull)  # (4)
        force = t * (u * (t * (d - z) - h) + w * g * np.sqrt(lam) * cut[0]).sum(0) + pull * gap
        z = np.clip(z + v * force, lower, upper)
        a = (u * ((d - z) ** 2 + v + rounding)).sum(0) + even  # (5)
        b, c = (u * h * (d - z)).sum(0), even + (w * g * (1 - cut[1])).sum(0).clip(0)
        t = (b + np.sqrt(b**2 + 4 * a * c)) / (2 * a)
        var_t = t**2 / (a * t**2 + c)

    q, g, density, cut = claims(z, v, t)
    score = (w * (np.log(density) + g * cut[2])).sum(0) + even * (np.log(t) - (t**2 - 1) / 2)  # (6)
    score += np.log(2 * np.pi * v * even / (even + w.sum())) / 2 + np.log(shared["share"])
    if gold:
        score -= (NU + 1) / 2 * np.log1p(((anchor - m - z) ** 2 + v) * anchor_precision / NU)
    alpha, usual = np.exp(score - np.logaddexp.reduce(score)), np.logaddexp.reduce(score)
    freedom = max(w.sum() - 1, 0)  # (7)
    laplace = (w * np.abs(d)).sum() / max(freedom, 1) + np.sqrt(rounding)
    unusual = np.log(C.odd_odds) - freedom * (np.log(2 * laplace) + 1)
    odd = 0.0 if gold or n == 1 else np.exp(unusual - np.logaddexp(usual, unusual))

    count = C.junk_weight + (1 - C.junk_weight) * g  # (8)
    weight, e = count * (NU + 1) / (NU * q), t * (d - z)
    error = weight * e + count * cut[0] / np.sqrt(lam)
    square = weight * (e**2 + t**2 * (v + rounding) + var_t * (d - z) ** 2)
    square += count * (cut[1] / lam + 2 * h * cut[0] / np.sqrt(lam))
    teaches = (n > 1 or gold) and not (s == 0 and m == scale.zero)
    share = alpha * (1 - odd) * teaches

    u = w * g * lam * (NU + 1) / (NU * q)  # (11)
    variance = v * (NU + 3) / (NU + 1) + ((u * t * v) ** 2 * var_h).sum(0) + shared["centre_variance"] / t**2
    least = np.minimum(d.min(), (d - (h - 2 * np.sqrt(var_h)) / t).min(0))
    most = np.maximum(d.max(), (d - (h + 2 * np.sqrt(var_h)) / t).max(0))
    mode = truth = z.clip(least, most)
    if scale.name == "log":
        unit = scale.unit * (1 if m >= scale.zero else -1)
        log_ratio = (d - z - h / t) * unit
        ratio, fence = (
            np.exp(log_ratio.clip(-100, 100)),
            20 * np.minimum(scale.unit / t / np.sqrt(typical), 1),
        )
        kept = w * g * lam / (1 + (np.maximum(ratio - 1, -log_ratio) / fence) ** 4)
        truth = mode + shared["retransformation"] * np.log(np.average(ratio, 0, kept)) / unit
        truth = truth.clip(np.minimum(mode, d[min(1, n - 1)]), np.maximum(mode, d[max(n - 2, 0)]))
    mean = alpha @ truth
    noise = np.sqrt(alpha @ (1 / (typical * t**2)))
    return {
        "truth": m + mean,
        "variance": (alpha @ (variance + (truth - mean) ** 2)) ** (1 - odd) * ((s**2 + rounding) / n) ** odd,
        "mode": m + alpha @ mode,
        "noise": noise ** (1 - odd) * (s**2 + rounding) ** (odd / 2),
        "difficulty": alpha @ (np.argsort(np.argsort(shared["variance"])) + 1),
        "odd": 1.0 if n > 1 and np.ptp(d) < 0.02 else odd,
        "sums": np.stack([count, weight, error, square], axis=1) * share,
        "levels": np.stack([share, share * t**2]),
    }


def worker(sums, precision, shared):
    """(9) as one linear system over the levels, and (10). Gives h, its variance and λ."""
    count, weight, error, square = sums
    unit, (own, pair) = np.sqrt(shared["variance"]), shared["bias_spread"]
    information, pull = weight * precision * unit**2, error * precision * unit
    # The worker's own part, as the claims alone give it.
    known = (information / (1 + information * pair)).sum() + 1e-12
    raw = (pull / (1 + information * pair)).sum() / known
    own = max(own, (raw**2 - 9 * (1 / known + own)) * np.clip(count.sum() / 5 - 1, 0, 1))
    covariance = np.linalg.inv(np.linalg.inv(own + pair * np.eye(len(unit))) + np.diag(information))
    h, var_h = covariance @ pull * unit, covariance.diagonal() * unit**2

    squares = (square - 2 * h * error + weight * h**2).clip(0) + weight * var_h
    a, b = np.maximum(2 / shared["noise_spread"], 4)
    ratio = (a + (squares / unit**2 * b / (b + count)).sum()) / (a + (count * b / (b + count)).sum())
    return h, var_h, (b + count) / (b * ratio * unit**2 + squares)


def pattern(x, step):
    """(12): the commonest claim, how many are as common, and the claims in each bin of distance from it."""
    counts = Counter(x.tolist())
    tops = [value for value, count in counts.items() if count == max(counts.values())]
    value = min(tops, key=lambda v: abs((x < v).sum() - (x > v).sum()))
    # Of two that are equally far, the higher counts as nearer.
    others = sorted(x[x != value], key=lambda v: (abs(v - value), -v))
    other = others[(len(others) - 1) // 2] if others else value
    grids = [f * 10.0**k for k in range(int(np.floor(np.log10(step))), 30) for f in (5, 10)]
    for grid in grids if others else []:
        if max(abs(v / grid - round(v / grid)) for v in (value, other)) > 1e-6:
            break
        step = max(step, grid)
    away = np.searchsorted([1.5, 2.5, 4.5, 10.5], np.abs(x - value) / step) + 1
    return value, len(tops), np.bincount((5 + np.sign(x - value) * away).astype(int), minlength=11)
