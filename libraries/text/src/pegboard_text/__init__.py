"""Text that several plugins read or write in the same way."""

from pegboard_text._dollars import dollars
from pegboard_text._front_matter import Document, read_document

__all__ = ["Document", "dollars", "read_document"]
