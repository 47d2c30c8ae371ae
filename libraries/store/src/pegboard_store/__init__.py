"""What every session store needs, wherever it keeps its sessions."""

from pegboard_store._export import export_entries, export_from
from pegboard_store._line_store import LineStore
from pegboard_store._titles import fork_title

__all__ = ["LineStore", "export_entries", "export_from", "fork_title"]
