"""Claims that name no worker, for which only the models that treat all workers alike are sound."""

import logging

from mr_tbp import kinds
from mr_tbp.errors import InputError

_log = logging.getLogger("mr_tbp")


def model_without_workers(model: str | None, kind: str) -> str:
    if not (plain := kinds.named(kind).plain_model):
        raise InputError(
            f"the claims name no worker, and the model for {kind} claims weighs each worker; "
            "name them with --worker or --worker-per, or add --type categorical"
        )
    if model not in (None, plain, *kinds.named(kind).baselines):
        raise InputError(
            f"the claims name no worker, and {model} weighs each worker; use --model {plain}, "
            "or name the workers with --worker or --worker-per"
        )
    model = model or plain
    _log.info(
        f"The claims have no worker ids, so no worker is judged, and each truth is the {model} of its "
        "claims. If each file is one worker's, add --worker-per file"
    )
    return model
