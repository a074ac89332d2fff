"""Errors whose message is written for the user. The front doors show them as one line."""


class CropclaimError(Exception):
    pass


class BadInput(CropclaimError):
    """The user's input is wrong. Trying again cannot help."""


class NotFound(BadInput):
    pass


class Conflict(BadInput):
    """The request was made for a state that no longer holds."""


class TooLarge(BadInput):
    pass


class TooOften(BadInput):
    pass


class Forbidden(BadInput):
    pass


class Unavailable(CropclaimError):
    """A server is down or refuses us. It says nothing about the photo being worked on."""


class ModelBroken(CropclaimError):
    """A loaded model fails whatever the photo, as after a GPU fault. Only a new process can help."""
