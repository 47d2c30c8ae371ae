"""Text that several plugins read or write in the same way."""

from pegboard_text._bars import bars
from pegboard_text._dollars import dollars
from pegboard_text._front_matter import Document, read_document
from pegboard_text._json import JsonFile, read_json
from pegboard_text._piped import read_piped
from pegboard_text._window import WindowParts

__all__ = [
    "Document",
    "JsonFile",
    "WindowParts",
    "bars",
    "dollars",
    "read_document",
    "read_json",
    "read_piped",
]
