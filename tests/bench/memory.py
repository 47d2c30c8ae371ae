"""Memory's recall on paraphrased questions, and the time of a search among many memories.

.venv/bin/python tests/bench/memory.py recall
.venv/bin/python tests/bench/memory.py speed [--memories 100000]

Both need the embedding model: run `pegboard memory download` first.
"""

import argparse
import random
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import numpy as np

from pegboard.testing import Rig
from pegboard_memory import _search
from pegboard_memory._memory import memory_of
from pegboard_memory._vectors import normalised

LINES = Path(__file__).with_name("questions.txt").read_text(encoding="utf-8").splitlines()
PAIRS = [line.split(" | ") for line in LINES if not line.startswith("#")]


def start(rig, **settings):
    session = rig.start("memory", interactive=False, settings={"memory": settings})
    return session, _search.index_of(session)


def recall(rig):
    def measure(label, **settings):
        session, index = start(rig, **settings)
        if not settings:
            rig.wait(index.update(session))
        found = sum(
            fact in [hit.item.text for hit in rig.wait(index.search(session, question, 5))]
            for fact, question in PAIRS
        )
        print(f"{label}: recall@5 is {found} of {len(PAIRS)}")

    session, _ = start(rig)
    for fact, _ in PAIRS:
        memory_of(session).add(fact, "archival", "project", "user")
    measure("words", model="")
    with patch.object(_search, "WORDS_WEIGHT", 0):
        measure("vectors")
    measure("both")


def speed(rig, count):
    """The stored vectors are random, which costs a search the same. The query's is real."""
    session, index = start(rig)
    shelf, model = memory_of(session).shelves["project"], memory_of(session).settings.model
    words, chance = [word for fact, _ in PAIRS for word in fact.split()], random.Random(1)
    for _ in range(count):
        shelf.put("archival", " ".join(chance.choices(words, k=30)), "user")
    vectors = normalised(np.random.default_rng(1).normal(size=(count, 384)))
    shelf.add_vectors(model, [(number, row.tobytes()) for number, row in enumerate(vectors, 1)])

    times = []
    for _, question in PAIRS:
        began = time.perf_counter()
        assert len(rig.wait(index.search(session, question, 5))) == 5
        times.append((time.perf_counter() - began) * 1000)
        assert not index.caveat, index.caveat
    first, *warm = times
    median, worst = statistics.median(warm), max(warm)
    print(f"{count} memories: {median:.0f} ms warm, {worst:.0f} at worst, {first:.0f} at first")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["recall", "speed"])
    parser.add_argument("--memories", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(Rig(Path(folder))) as rig:
        recall(rig) if options.what == "recall" else speed(rig, options.memories)
