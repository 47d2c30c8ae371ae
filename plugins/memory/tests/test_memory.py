import asyncio
import json
import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard.testing import call
from pegboard_memory._embedders import FILES
from pegboard_memory._search import _words
from pegboard_memory._settings import Settings
from pegboard_memory._shelf import chunks
from support import lacking, need

pytestmark = pytest.mark.preloaded

FACT = "Releases get shipped every Thursday afternoon."
QUESTION = "Which weekday do we deploy new versions?"
OTHER = "The logo is purple."


@pytest.fixture(autouse=True)
def _no_model(cli, tmp_path):
    cli.environ |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}


@pytest.fixture
def hub(cli):
    """Lets the command reach the developer's model cache."""
    from huggingface_hub import constants, hf_hub_download

    try:
        for name in FILES:
            hf_hub_download(Settings.model, name)
    except Exception as error:
        lacking(f"{Settings.model} cannot be downloaded: {error}")
    cli.environ["HF_HUB_CACHE"] = constants.HF_HUB_CACHE


@pytest.fixture
def run(cli, server):
    """Runs a session of one turn, and gives the calls' results."""

    def run(*steps, prompt="Go", flags=(), answer="Done."):
        server.script += [*steps, answer]
        done = cli("exec", *flags, prompt)
        assert done.returncode == 0, done.stderr
        return server.results

    return run


def stored(cli, *flags):
    listing = json.loads(cli("memory", "list", "--json", *flags).stdout)
    return [(each["tier"], each["text"]) for each in listing]


def last_sent(server):
    return server.requests[-1]["messages"][-1]["content"]


def search(query):
    return call("memory_search", query=query)


def say(terminal, line, reply):
    terminal.enter(line)
    terminal.wait_for(reply)
    terminal.wait_until_idle()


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


def test_without_a_model_it_searches_by_words_says_so_and_asks_nothing(cli, server, repl):
    cli("memory", "add", FACT)
    server.script += ["No idea.", "Thursday.", "Thursday, still."]
    terminal = repl(columns=120)
    say(terminal, QUESTION, "No idea.")
    assert FACT not in last_sent(server)
    say(terminal, "When is a release shipping?", "Thursday.")
    say(terminal, "So when do releases ship?", "Thursday, still.")
    _, before, after = (request["messages"] for request in server.requests)
    assert (after[: len(before)], json.dumps(after).count(FACT)) == (before, 1)
    assert terminal.text.count("words only") == 1


def test_a_refusal_to_download_is_remembered(cli, server, repl):
    cli("memory", "add", FACT)
    server.script += [search("Thursday"), "Found."] * 2
    first = repl("Look", columns=120)
    first.wait_for("Download Xenova/all-MiniLM-L6-v2 (91 MB)")
    first.send("n")
    first.wait_for("Found.")
    repl("Look").wait_for("Found.")
    assert re.fullmatch(rf"\[p1] {FACT}\n.* words only.*", server.results[0])
    assert not Path(cli.environ["HF_HUB_CACHE"]).exists()


@pytest.mark.opt_in("PEGBOARD_TEST_DOWNLOAD")
def test_the_model_is_downloaded_once_the_user_agrees(cli, server, repl):
    del cli.environ["HF_HUB_OFFLINE"]
    theirs = {k: v for k, v in os.environ.items() if k.startswith(("HF_", "SSL_"))}
    cli.environ = theirs | cli.environ
    cli("memory", "add", FACT)
    server.script += [search(QUESTION), "Found."]
    terminal = repl("Look", columns=120)
    terminal.wait_for("Download Xenova/all-MiniLM-L6-v2")
    terminal.send("y")
    terminal.wait_for("Found.", 150)
    assert server.results == [f"[p1] {FACT}"]


def test_a_provider_embeds_and_another_model_indexes_again(cli, run, wire_server):
    def use(model, *answers):
        pages = iter(answers)

        class Pages(dict):
            def items(self):
                rows = [{"index": n, "embedding": v} for n, v in enumerate(next(pages))]
                return [("/embeddings", {"data": rows[::-1], "usage": {"prompt_tokens": 7}})]

        wire_server.pages = Pages()
        (cli.home / "config.toml").write_text(f"""
            plugins.memory = {{ provider_model = "mine/{model}", recall = 0 }}
            plugins.openai.endpoints.mine.base_url = "{wire_server.url}"
        """)

    use("one", [[1, 0], [0, 1]], [[9, 1]])
    writes = [call("memory_write", text=text) for text in (FACT, OTHER)]
    assert run(*writes, search("zzz"))[-1].startswith("[p1]")

    use("two", [[1, 0, 0], [0, 0, 1]], [[0, 1, 9]], [], [[0, 1, 9]], [[0, 1, 9]])
    steps = search("zzz"), search("purple"), call("memory_forget", id="p2"), search("zzz")
    nearest, failed, _, left = run(*steps, flags=["--yes"])
    assert (nearest[:4], "words only" in failed, left) == ("[p2]", True, f"[p1] {FACT}")


def test_a_providers_embeddings_are_in_the_ledger(cli, server, wire_server):
    answer = {"data": [{"index": 0, "embedding": [1]}], "usage": {"prompt_tokens": 7000}}
    wire_server.pages = {"/embeddings": answer}
    (cli.home / "config.toml").write_text(f"""
        plugins.memory.provider_model = "mine/one"
        plugins.openai.endpoints.mine.base_url = "{wire_server.url}"
    """)
    cli("memory", "add", FACT)
    server.script.append("Done.")
    usage = json.loads(cli("exec", "--json", "Go").stdout.splitlines()[-1])["usage"]
    assert usage["input_tokens"] // 1000 == 14


def test_core_memory_needs_approval_is_capped_and_is_in_every_prompt(cli, server, run, repl):
    (cli.home / "config.toml").write_text("[plugins.memory]\ncore_characters = 50\n")
    first, second = (call("memory_write", text=text, tier="core") for text in (FACT, OTHER))
    refused = run(first, call("memory_write", text=FACT, scope="user"))
    assert ["outlives this session" in result for result in refused] == [True, True]
    assert "room for 4 more" in run(first, second, flags=["--yes"])[1]
    assert stored(cli) == [("core", FACT)]

    server.script += ["Greeted.", "Told."]
    terminal = repl()
    say(terminal, "Hello", "Greeted.")
    say(terminal, f"/memory edit p1 {OTHER}", "Saved as p1.")
    say(terminal, "More", "Told.")
    before, after = (request["messages"][0] for request in server.requests[-2:])
    assert (FACT in before["content"], after, OTHER in last_sent(server)) == (True, before, True)


def test_finished_work_is_recorded_and_talk_is_not(cli, server, run):
    run(prompt="Hello")
    server.script.append(call("ls"))
    assert cli("exec", "Break off").returncode == 1
    run(call("write", path="parser.py", content=""), prompt="Add a parser", answer="It parses now.")
    ((tier, text),) = stored(cli)
    assert tier == "episodic"
    assert text.endswith("Asked: Add a parser\nChanged: parser.py\nOutcome: It parses now.")
    run(prompt="Who added the parser?")
    assert "It parses now." in last_sent(server)


def test_secrets_are_never_stored(cli, run):
    cli.environ["ACME_TOKEN"] = "plain-looking-value"
    text = f"Use plain-looking-value or ghp_{'a1' * 15} at https://me:hunter22@example.com"
    steps = call("memory_write", text=text), call("ls")
    assert "secret is left out" in run(*steps, prompt=f"{'x' * 225} {text}", answer=text)[0]
    cli("memory", "add", "--core", text)
    cli("memory", "edit", "p1", text)
    assert len(stored(cli)) == 3
    raw = b"".join(path.read_bytes() for path in (cli.home / "data/memory").iterdir())
    assert not any(secret in raw for secret in (b"plain-look", b"a1a1", b"hunter22"))


def test_projects_share_only_the_users_memory(cli, server, run, tmp_path):
    for words in ([FACT], ["--core", FACT], ["--user", OTHER]):
        cli("memory", "add", *words)
    (other := tmp_path / "other").mkdir()
    assert stored(cli, "--cd", other) == [("archival", OTHER)]
    steps = search("Thursday releases"), call("memory_read", id="p1")
    assert "no memory p1" in run(*steps, prompt="Thursday releases?", flags=["--cd", other])[1]
    assert FACT not in json.dumps(server.requests)


def test_a_worktree_has_its_projects_memory_and_a_copy_of_it_does_not(cli, server, run, tmp_path):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], [*author, "commit", "-q", "--allow-empty", "-m", "First"]):
        subprocess.run([need("git"), *words], cwd=cli.workspace, env=cli.environ, check=True)
    cli("memory", "add", "--core", FACT)
    run(flags=["--worktree"])
    assert FACT in server.requests[0]["messages"][0]["content"]
    (worktree,) = tmp_path.glob("workspace.worktrees/*")
    assert stored(cli, "--cd", shutil.copytree(worktree, tmp_path / "copy")) == []


def test_a_document_is_found_by_its_part_read_whole_and_forgotten(cli, run):
    text = "\n\n".join([*["Filler words. " * 30] * 40, FACT])
    cli.write("guide.md", "\ufeff" + text.replace("\n", "\r\n"))
    cli("memory", "add", "--file", "guide.md")
    steps = call("memory_read", id="p1", offset=10_000), call("memory_forget", id="p1")
    found, rest, _, gone = run(search("Thursday"), *steps, search("Thursday"), flags=["--yes"])
    assert (FACT in found, len(found) < 1000, rest) == (True, True, text[10_000:])
    assert "Nothing found" in gone


def test_a_write_waits_for_a_lock_while_the_event_loop_goes_on(rig):
    session = rig.start("memory")
    rig.command(f"/memory add {OTHER}")

    async def write_while_locked():
        (path,) = rig.home.glob("data/memory/*.db")
        with closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN IMMEDIATE")
            writing = asyncio.create_task(session.call("memory_write", {"text": FACT}))
            await asyncio.sleep(0.2)
            assert (await session.call("memory_read", {"id": "p1"})).text == OTHER
            assert not writing.done()
        return await writing

    assert rig.wait(write_while_locked()).text == "Saved as p2."


def test_the_model_cannot_write_in_a_read_only_session(run):
    (result,) = run(call("memory_write", text=FACT), flags=["--sandbox", "read-only"])
    assert "cannot write to memory" in result


def test_mistakes_are_named_and_lose_nothing(cli, repl):
    cli("memory", "add", FACT)
    taken = cli.write("taken", "mine")
    assert "pass --yes" in cli("memory", "clear").stderr
    terminal = repl("--yes", columns=120)
    for line, problem in [
        ("forget p1 p9", "no memory p9"),
        ("edit p1", "holds from 1 to"),
        ("lst", "Did you mean list"),
        ("export taken", "exists"),
        ("edit p1 --file notes.md", "Put --file right after edit"),
        ("add Use tabs --core", "Put --core right after add"),
        ("clear p2", "use forget"),
    ]:
        say(terminal, f"/memory {line}", problem)
    assert "use forget" in cli("memory", "clear", "--core", "--yes").stderr
    assert (stored(cli), taken.read_text()) == ([("archival", FACT)], "mine")


def test_the_command_adds_edits_exports_and_clears(cli):
    assert cli("memory", "add", "--core", FACT).stdout == "Saved as p1.\n"
    cli("memory", "edit", "p1", OTHER)
    assert cli("memory", "show", "p1").stdout == f"{OTHER}\n"
    exported = json.loads(cli("memory", "export").stdout)
    assert (exported["format"], exported["memories"][0]["text"]) == (1, OTHER)
    assert cli("memory", "clear", "--yes").returncode == 0
    assert not any(b"purpl" in path.read_bytes() for path in (cli.home / "data/memory").iterdir())


def test_a_file_of_schema_1_opens_whole(cli):
    (folder := cli.home / "data/memory").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("schema-1.db"), folder / "user.db")
    assert stored(cli) == [("core", OTHER), ("archival", FACT)]
    assert cli("memory", "search", "Thursday").stdout == f"u2     archival  {FACT}\n"


def test_embedding_code_is_loaded_only_for_a_search(cli, server, hub):
    def imported(prompt):
        return set(re.findall(r"\| +(\w+)$", cli("exec", prompt).stderr, re.MULTILINE))

    heavy = {"numpy", "onnxruntime", "tokenizers", "huggingface_hub"}
    cli.environ["PYTHONPROFILEIMPORTTIME"] = "1"
    server.script += [call("memory_write", text=FACT), "Noted.", "Recalled."]
    assert not heavy & imported("With nothing to search")
    assert not heavy & imported("/memory list")
    assert heavy <= imported("With something to search")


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
