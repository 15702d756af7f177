"""Errors whose message is all that a user needs: the command line prints no traceback for them."""


class MlpfitError(Exception):
    """The job could not be done."""

    exit_code = 1


class InputError(MlpfitError, ValueError):
    """The data or the settings are at fault."""

    exit_code = 2
