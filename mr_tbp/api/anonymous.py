"""Claims that name no worker, for which only the models that treat all workers alike are sound."""

import logging

from mr_tbp.errors import InputError

_PLAIN = {"numeric": "median", "categorical": "majority"}
_log = logging.getLogger("mr_tbp")


def model_without_workers(model: str | None, kind: str) -> str:
    if kind not in _PLAIN:
        raise InputError("the claims name no worker, and mix numbers with text; add --type categorical")
    if model not in (None, "mean", *_PLAIN.values()):
        raise InputError(
            f"the claims name no worker, and {model} weighs each worker; use --model {_PLAIN[kind]}, "
            "or name the workers with --worker or --worker-per"
        )
    model = model or _PLAIN[kind]
    _log.info(
        f"The claims have no worker ids, so no worker is judged, and each truth is the {model} of its "
        "claims. If each file is one worker's, add --worker-per file"
    )
    return model
