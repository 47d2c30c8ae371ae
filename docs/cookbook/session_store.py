"""Another session store.

This keeps each session in a file of its own. `LineStore`, from the library `pegboard-store`, adds
resuming, search, forks, exports and locks. To use it in place of the default store, run
`pegboard config set services.Store NAME`, with your plugin's name.
"""

from pegboard_store import LineStore


class FileStore(LineStore):
    def __init__(self, board):
        super().__init__(board)
        self.folder = board.folders.data / "session-files"

    def session_ids(self):
        return [path.stem for path in self.folder.glob("*.jsonl")]

    def read_lines(self, id):
        return (self.folder / f"{id}.jsonl").read_text(errors="replace").split("\n")

    def append_line(self, id, line):
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        with (self.folder / f"{id}.jsonl").open("a") as file:
            file.write(f"\n{line}")  # The newline first, in case a crash cut the last line short.

    def remove_lines(self, id):
        (self.folder / f"{id}.jsonl").unlink()


def pegboard_services(board):
    return [FileStore(board)]
