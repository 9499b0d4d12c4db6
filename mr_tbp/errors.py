"""Failures that are told to the user in one plain message."""


class InputError(ValueError):
    """A mistake in the user's files or settings. The command exits 2."""


class NotFitted(InputError, AttributeError):
    """A result was asked for that the model does not have. So `hasattr(model, "truths_")` works."""


class RunError(RuntimeError):
    """A fault outside the input, such as a failed job. The command exits 1."""
