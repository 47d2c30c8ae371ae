import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard import ConfigError, ToolError
from pegboard.testing import call
from pegboard_memory._embedders import FILES
from pegboard_memory._search import _words
from pegboard_memory._settings import Settings
from pegboard_memory._shelf import chunks
from support import lacking

FACT = "Releases get shipped every Thursday afternoon."
QUESTION = "Which weekday do we deploy new versions?"
OTHER = "The logo is purple."


@pytest.fixture(autouse=True)
def _no_model(rig, tmp_path):
    rig.environ["HF_HUB_CACHE"] = str(tmp_path / "hub")


@pytest.fixture
def hub(cli):
    """Lets the command reach the developer's model cache."""
    from huggingface_hub import constants, hf_hub_download

    try:
        for name in FILES:
            hf_hub_download(Settings.model, name)
    except Exception as error:
        lacking(f"{Settings.model} cannot be downloaded: {error}")
    cli.environ |= {k: v for k, v in os.environ.items() if k.startswith(("HF_", "SSL_"))}
    cli.environ["HF_HUB_CACHE"] = constants.HF_HUB_CACHE


def start(rig, *more, interactive=False, **settings):
    options = {"allow_all": False, "interactive": interactive, "settings": {"memory": settings}}
    return rig.start("memory", "permissions", "files", *more, **options)


def stored(rig):
    return [(each["tier"], each["text"]) for each in json.loads(rig.command("/memory list --json"))]


def last_sent(rig):
    return rig.model.requests[-1].messages[-1].text


def test_a_fact_is_recalled_in_the_next_session_by_meaning_alone(cli, server, hub):
    assert not {*FACT.lower()[:-1].split()} & {*QUESTION.lower()[:-1].split()}
    server.script += [[call("memory_write", text=text) for text in (FACT, OTHER)], "Noted.", "Yes."]
    assert cli("exec", "Remember this").returncode == 0
    done = cli("exec", QUESTION)

    first, _, second = server.requests
    assert FACT in second["messages"][-1]["content"]
    assert OTHER not in json.dumps(second)
    assert (second["messages"][0], second["tools"]) == (first["messages"][0], first["tools"])
    assert "words only" not in done.stderr


def test_without_a_model_it_searches_by_words_and_says_so(rig):
    start(rig)
    rig.command(f"/memory add {FACT}")
    assert "words only" in rig.call("memory_search", query=QUESTION).text
    rig.run(QUESTION, "No idea.")
    assert FACT not in last_sent(rig)
    rig.run("When is a release shipping?", "Thursday.")
    rig.run("When is a release shipping?", "Thursday, still.")
    assert sum(FACT in message.text for message in rig.session.messages) == 1
    assert sum("words only" in notice for notice in rig.notices) == 1


def test_recall_never_interrupts_with_a_question(rig):
    start(rig, interactive=True)
    rig.command(f"/memory add {FACT}")
    rig.run("Thursday?", "Yes.")
    assert FACT in last_sent(rig)
    assert not rig.questions


def test_a_refusal_to_download_is_remembered(rig):
    for _ in range(2):
        start(rig, interactive=True)
        rig.command(f"/memory add {FACT}")
        rig.answers.append("n")
        assert FACT in rig.call("memory_search", query="Thursday").text
    (question,) = rig.questions
    assert "Download Xenova/all-MiniLM-L6-v2" in question.text
    assert not Path(rig.environ["HF_HUB_CACHE"]).exists()


@pytest.mark.opt_in("PEGBOARD_TEST_DOWNLOAD")
def test_the_model_is_downloaded_once_the_user_agrees(rig):
    start(rig, interactive=True)
    rig.command(f"/memory add {FACT}")
    rig.answers.append("y")
    assert rig.call("memory_search", query=QUESTION).text == f"[p1] {FACT}"


def test_a_provider_embeds_and_another_model_indexes_again(rig, wire_server):
    def use(model, *answers):
        pages = iter(answers)

        class Pages(dict):
            def items(self):
                rows = [{"index": n, "embedding": v} for n, v in enumerate(next(pages))]
                return [("/embeddings", {"data": rows[::-1], "usage": {"prompt_tokens": 7}})]

        wire_server.pages = Pages()
        settings = {
            "memory": {"provider_model": f"mine/{model}"},
            "openai": {"endpoints": {"mine": {"base_url": wire_server.url}}},
        }
        return rig.start("memory", "openai", settings=settings)

    session = use("one", [[1, 0], [0, 1]], [[9, 1]])
    rig.command(f"/memory add {FACT}")
    rig.command(f"/memory add {OTHER}")
    assert rig.call("memory_search", query="zzz").text.startswith("[p1]")
    assert session.log.usage.input == 14

    use("two", [[1, 0, 0], [0, 0, 1]], [[0, 1, 9]], [], [[0, 1, 9]], [[0, 1, 9]])
    assert rig.call("memory_search", query="zzz").text.startswith("[p2]")
    assert "words only" in rig.call("memory_search", query="purple").text
    rig.command("/memory forget p2")
    assert rig.call("memory_search", query="zzz").text == f"[p1] {FACT}"


def test_core_memory_needs_approval_is_capped_and_is_in_every_prompt(rig):
    start(rig, core_characters=50)
    for wider in ({"tier": "core"}, {"scope": "user"}):
        assert "outlives this session" in rig.call("memory_write", text=FACT, **wider).text
    assert stored(rig) == []

    start(rig, interactive=True, core_characters=50, model="")
    rig.answers.append("s")
    rig.run("Go", *(call("memory_write", text=t, tier="core") for t in (FACT, OTHER)), "Done.")
    assert "room for 4 more" in rig.results[1].text
    rig.command(f"/memory edit p1 {OTHER}")
    rig.run("More", "Done.")
    assert OTHER in last_sent(rig)
    assert len({request.system for request in rig.model.requests}) == 1
    assert OTHER in start(rig).next_request().system


def test_finished_work_is_recorded_and_talk_is_not(rig):
    start(rig)
    rig.run("Hello", "Hello.")
    rig.run("Break off", call("read", path="a"))
    rig.run("Add a parser", call("write", path="parser.py", content=""), "It parses now.")
    ((tier, text),) = stored(rig)
    assert tier == "episodic"
    assert text.endswith("Asked: Add a parser\nChanged: parser.py\nOutcome: It parses now.")
    start(rig)
    rig.run("Who added the parser?", "You did.")
    assert "It parses now." in last_sent(rig)


def test_secrets_are_never_stored(rig):
    rig.environ["ACME_TOKEN"] = "plain-looking-value"
    text = f"Use plain-looking-value or ghp_{'a1' * 15} at https://me:hunter22@example.com"
    start(rig)
    assert "secret is left out" in rig.call("memory_write", text=text).text
    rig.command(f"/memory add --core {text}")
    rig.command(f"/memory edit p1 {text}")
    rig.run(f"{'x' * 225} {text}", call("read", path="a"), text)
    assert len(stored(rig)) == 3
    raw = b"".join(path.read_bytes() for path in (rig.home / "data/memory").iterdir())
    assert not any(secret in raw for secret in (b"plain-look", b"a1a1", b"hunter22"))


def test_projects_share_only_the_users_memory(rig, tmp_path):
    start(rig)
    for line in (f"add {FACT}", f"add --core {FACT}", f"add --user {OTHER}"):
        rig.command(f"/memory {line}")
    (other := tmp_path / "other").mkdir()
    rig.workspace = other
    session = start(rig)
    assert stored(rig) == [("archival", OTHER)]
    assert FACT not in session.next_request().system + rig.call("memory_search", query=FACT).text
    assert rig.call("memory_read", id="p1").status == "error"


def test_a_document_is_found_by_its_part_read_whole_and_forgotten(rig):
    text = "\n\n".join([*["Filler words. " * 30] * 40, FACT])
    rig.write("guide.md", text.replace("\n", "\r\n").encode("utf-8-sig"))
    start(rig, interactive=True, model="")
    rig.command("/memory add --file guide.md")
    found = rig.call("memory_search", query="Thursday").text
    assert FACT in found
    assert len(found) < 1000
    assert rig.call("memory_read", id="p1", offset=10_000).text == text[10_000:]
    rig.answers.append("y")
    rig.call("memory_forget", id="p1")
    assert FACT in rig.questions[0].detail
    assert "Nothing found" in rig.call("memory_search", query="Thursday").text


def test_a_read_only_session_stores_nothing(rig):
    start(rig).limits.mode = "read-only"
    assert rig.call("memory_write", text=FACT).status == "error"


def test_mistakes_are_named_and_lose_nothing(rig):
    start(rig)
    rig.command(f"/memory add {FACT}")
    rig.write("taken", "mine")
    for line, error in [
        ("forget p1 p9", ToolError),
        ("edit p1", ToolError),
        ("clear", ConfigError),
        ("lst", ConfigError),
        ("export taken", FileExistsError),
    ]:
        with pytest.raises(error):
            rig.command(f"/memory {line}")
    assert stored(rig) == [("archival", FACT)]


def test_the_command_adds_edits_exports_and_clears(cli):
    assert cli("memory", "add", "--core", FACT).stdout == "Saved as p1.\n"
    cli("memory", "edit", "p1", OTHER)
    exported = json.loads(cli("memory", "export").stdout)
    assert (exported["format"], exported["memories"][0]["text"]) == (1, OTHER)
    assert cli("memory", "clear", "--yes").returncode == 0
    assert not any(b"purpl" in path.read_bytes() for path in (cli.home / "data/memory").iterdir())


def test_a_file_of_schema_1_opens_whole(rig):
    (folder := rig.home / "data/memory").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("schema-1.db"), folder / "user.db")
    start(rig)
    assert stored(rig) == [("core", OTHER), ("archival", FACT)]
    assert f"[u2] {FACT}" in rig.call("memory_search", query="Thursday").text


def test_starting_loads_no_embedding_code(cli):
    script = """
import asyncio, sys, pegboard
async def main():
    async with pegboard.open_session(pegboard.Board(only=["memory"])) as session:
        assert session.next_request().tools
asyncio.run(main())
assert not {"numpy", "onnxruntime", "tokenizers", "huggingface_hub"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], env=cli.environ, cwd=cli.workspace, check=True)


@given(st.lists(st.tuples(st.sampled_from(["a", "b ", "\n\n", " "]), st.integers(1, 900))))
def test_chunks_are_short_and_lose_nothing(runs):
    text = "".join(piece * count for piece, count in runs)
    assert all(len(chunk) <= 800 for chunk in chunks(text))
    assert "".join("".join(chunks(text)).split()) == "".join(text.split())


@given(st.text() | st.text('"*():^- ANDORa'))
def test_no_query_is_taken_for_search_syntax(query):
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE words USING fts5(text)")
        for word in _words(query):
            assert db.execute("SELECT * FROM words(?)", [f'"{word}"']).fetchall() == []


@pytest.mark.parametrize(
    "line", ["edit p1 --file notes.md", "add Use tabs --core", "clear p2", "clear --core"]
)
def test_a_command_that_could_be_misread_changes_nothing(rig, line):
    rig.start("memory", yes=True)
    rig.command(f"/memory add {FACT}")
    with pytest.raises(ConfigError, match=r"right after|use forget"):
        rig.command(f"/memory {line}")
    assert [each["text"] for each in json.loads(rig.command("/memory list --json"))] == [FACT]
