"""What diagnostics from a warm ty add to an edit, in the sandbox: the median with and without."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from pegboard.testing import Rig


def median_edit(plugins, edits, functions):
    """Each edit breaks the file or mends it."""
    source = "".join(f"def f{n}(x: int) -> int:\n    return x + {n}\n\n" for n in range(functions))
    with tempfile.TemporaryDirectory() as folder, closing(Rig(Path(folder))) as rig:
        rig.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        patient = {"lsp": {"start_wait": 60, "wait": 60}} if plugins else {}
        rig.start("files", "landlock", "bubblewrap", *plugins, settings=patient)
        rig.write("a.py", f"{source}print(f0)\n")
        rig.call("read", path="a.py")
        old, new, times = "print(f0)", "print(missing)", []
        for _ in range(edits + 2):
            started = time.perf_counter()
            result = rig.call("edit", path="a.py", old_string=old, new_string=new)
            times.append(time.perf_counter() - started)
            told = "[ty finds new errors" if "missing" in new else "[ty: no errors are left"
            assert (told in result.text) == bool(plugins), result.text
            old, new = new, old
    return statistics.median(times[2:]) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=100)
    parser.add_argument("--functions", type=int, default=100, help="three lines each")
    options = parser.parse_args()
    bare, checked = (median_edit(each, options.edits, options.functions) for each in ([], ["lsp"]))
    print(f"An edit: {bare:.1f} ms. With ty: {checked:.1f} ms. Added: {checked - bare:.1f} ms.")


if __name__ == "__main__":
    main()
