"""Text that several plugins read or write in the same way."""

from pegboard_text._dollars import dollars
from pegboard_text._front_matter import Document, read_document
from pegboard_text._json import JsonFile, read_json

__all__ = ["Document", "JsonFile", "dollars", "read_document", "read_json"]
