"""Errors that a user can act on. The command line prints them as one line."""


class JostleError(Exception):
    """The root of every error that Jostle raises on purpose."""


class InputError(JostleError):
    """A file, folder, name or setting given by the user cannot be used."""


class StoreError(JostleError):
    """A store is missing, damaged, in use, or from a newer release."""


class MotionError(JostleError):
    """A motion was refused by the checks, or the arm did not complete it."""
