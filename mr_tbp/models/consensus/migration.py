"""Parameters of format version 1: matrices without groups or mixes, or one accuracy per worker."""

import numpy as np

from mr_tbp.core.contract import Tables

_VOTE_POWER = 1.5  # Version 1's.
_FAINT_LURE = 0.02  # Those matrices left little to the lure.


def from_version_1(workers: Tables, shared: Tables, fresh: Tables) -> tuple[Tables, Tables]:
    """The tables that they determine. `fresh` has the shared ones of a new fit with as many classes."""
    claims, right = workers["claims"], workers["right"]
    if "shares" in shared:
        crowd = np.exp(shared["crowd"] - shared["crowd"].max(axis=0))
        lure, shares = _FAINT_LURE, np.append(shared["shares"], 1 / (shared["tasks"] + 1))
        new = {"crowd": crowd / crowd.sum(axis=0), "shares": shares / shares.sum(), "tasks": shared["tasks"]}
        given, met = (np.pad(workers[name], ((0, 0), (0, 1))) for name in ("given", "met"))
        own = (1 - lure) * workers["confusion"] * workers["met"][:, None]
        tables = {"confusion": _with_votes(workers, shared), "own": own, "given": given, "met": met}
        own_right, accuracy = (1 - lure) * right, workers["accuracy"]
        follows = np.full(len(claims), lure)
    else:
        # Two wrong claims agreed once in `wrong` times, which now takes both following the lure.
        following = 1 / np.sqrt(shared["wrong"] + 1)
        lure, follows = (1 - shared["accuracy"]) * following, (1 - workers["accuracy"]) * following
        new = {"rare": shared["most_wrong"] + 1, "tasks": np.array(claims.sum())}
        tables = {"given": claims[:, None].copy(), "met": claims[:, None].copy()}
        own_right, accuracy = right, workers["accuracy"] / (1 - follows)
    new |= {"lure": np.array(lure), "accuracy": shared["accuracy"], "correlation": shared["correlation"]}
    # Version 1 took every worker to see the crowd's mix.
    new = fresh | new | {"mix_claims": np.array(claims.sum() + 1)}
    own_claims = np.maximum((1 - follows) * claims, own_right)
    tables |= {"accuracy": accuracy, "lure": follows, "own_right": own_right, "own_claims": own_claims}
    return tables | {"right": right, "claims": claims}, new


def _with_votes(workers: Tables, shared: Tables) -> np.ndarray:
    """Version 1 gave a worker who errs half as often two votes. The matrices now carry that difference."""
    votes = (1 - shared["accuracy"]) / (1 - workers["accuracy"])
    gain = ((1 + votes) / 2) ** _VOTE_POWER
    matrices = workers["confusion"] * np.where(np.eye(len(shared["shares"])), gain[:, None, None], 1)
    return matrices / matrices.sum(axis=1, keepdims=True)
