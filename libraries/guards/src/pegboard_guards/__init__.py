"""What permission and protection plugins share. Names that are not listed here are private."""

from pegboard_guards._denials import PathDenial, layer_strings, path_denials
from pegboard_guards._globs import PathGlob, home_folder
from pegboard_guards._protection import Grant, Protection
from pegboard_guards._session import can_ask, can_set, require_settable

__all__ = [
    "Grant",
    "PathDenial",
    "PathGlob",
    "Protection",
    "can_ask",
    "can_set",
    "home_folder",
    "layer_strings",
    "path_denials",
    "require_settable",
]
