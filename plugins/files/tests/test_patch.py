import os
import random
import re
import subprocess

import pytest

import support
from pegboard.testing import call

pytestmark = pytest.mark.preloaded


@pytest.fixture
def run(cli, server):
    """Puts the files in the workspace, reads them, and gives each patch's result."""

    def run(files, patches):
        for name, content in files.items():
            cli.write(name, "").write_bytes(content)
        reads = [call("read", path=name) for name in files]
        server.script += [[*reads, *(call("apply_patch", patch=each) for each in patches)], "Done."]
        assert cli("exec", "go").stdout == "Done.\n"
        return server.results[len(files) :]

    return run


def wrapped(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


FITS = {
    "crlf": (b"a\r\nb\r\n", " a\n-b\n+c\n+d", b"a\r\nc\r\nd\r\n"),
    "mixed endings": (b"a\nb\r\nc\n", " a\n-b\n+B\n c", b"a\nB\r\nc\n"),
    "odd bytes": (b"\xef\xbb\xbfa\n\xe9\n", "-a\n+b", b"\xef\xbb\xbfb\n\xe9\n"),
    "no final newline": (b"a\nb", "-b\n+c", b"a\nc"),
    "no final newline, added after": (b"a\nb", " b\n+c", b"a\nb\nc"),
    "insertion at the anchor": (b"a\nb\nc\n", "@@ a\n+x", b"a\nx\nb\nc\n"),
    "insertion without an anchor": (b"a\n", "@@\n+x", b"a\nx\n"),
    "empty file": (b"", "+x", b"x\n"),
    "stacked": (b"f\nx\nB\nf\nx\n", "@@ B\n@@ f\n-x\n+y", b"f\nx\nB\nf\ny\n"),
    "end of file": (b"x\nx\n", "-x\n+y\n*** End of File", b"x\ny\n"),
    "loose context": (b"\ta  \n\nb\n", " a\n\n-b\n+c\n", b"\ta  \n\nc\n"),
    "the strictest pass wins": (b"x \nx\n", "-x\n+y", b"x \ny\n"),
    "quotes": ("’a’\nb\n".encode(), " 'a'\n-b", "’a’\n".encode()),
    "a header as context": (b"*** Add File: g\nb\n", " *** Add File: g\n-b", b"*** Add File: g\n"),
}


def test_a_patch_changes_only_what_it_names(cli, run):
    files = {name: before for name, (before, _, _) in FITS.items()}
    run(files, [wrapped(f"*** Update File: {name}", case[1]) for name, case in FITS.items()])
    assert tree(cli.workspace) == {name: after for name, (_, _, after) in FITS.items()}


def test_one_patch_adds_deletes_and_moves_and_the_user_sees_the_real_diff(cli, server, repl):
    cli.write("old", "x\n")
    cli.write("script", "  as in the file\nb\n").chmod(0o755)
    moved = ("*** Update File: script", "*** Move to: bin/run", " as in the file", "-b", "+c")
    text = wrapped("  *** Add File: d/new ", "+n", "*** Delete File: old", *moved)
    server.script += [[call("read", path=name) for name in ("old", "script")]]
    server.script += [call("apply_patch", patch=f"<<'EOF'\n{text}\nEOF\n"), "Patched."]
    terminal = repl("--approval", "always", "go", rows=60)
    terminal.wait_for("Allow apply_patch")
    terminal.wait_for("+  as in the file")
    assert tree(cli.workspace).keys() == {"old", "script"}
    terminal.send("y")
    terminal.wait_for("Patched.")
    assert tree(cli.workspace) == {"d/new": b"n\n", "bin/run": b"  as in the file\nc\n"}
    assert os.access(cli.workspace / "bin/run", os.X_OK)


FAULTS = [
    (["*** Update File: gone", "-a"], "Mismatch for line 5 of the patch: gone does not exist"),
    (["*** Delete File: gone"], "gone does not exist"),
    (["*** Add File: b", "+x"], "b exists already"),
    (["*** Update File: b", "*** Move to: a"], "a exists already"),
    (["*** Update File: b", "@@", "-bet", "+x"], "Mismatch in b, for line 6"),
    (["*** Update File: b", "-bet"], "nearest lines are:\n1\tbeta"),
    (["*** Update File: b", "@@ nowhere", "+x"], "The anchor is not in the file"),
    (["*** Update File: b", "-two", "@@", "-beta"], "not after the chunk"),
    (["*** Update File: b", "beta"], "Syntax error on line 6"),
    (["*** Update File: b", "@@ -1,2 +1,2 @@", "-beta"], "no line numbers"),
    (["*** Update File: b"], "Syntax error on line 5"),
    (["*** Add File: c", "x"], "Syntax error on line 6"),
    (["*** Delete File: unread"], "Read it first"),
    (["*** Delete File: link"], "is a link"),
    (["*** Update File: b", "*** Move to: ../b"], "Refused"),
]


def test_a_patch_with_one_fault_changes_nothing_and_names_it(cli, run):
    files = {"a": b"alpha\n", "b": b"beta\ntwo\n"}
    cli.write("unread", "mine")
    (cli.workspace / "link").symlink_to("b")
    first, last = ("*** Update File: a", "-alpha", "+A"), ("*** Add File: z", "+z")
    results = run(files, [wrapped(*first, *lines, *last) for lines, _ in FAULTS])
    for (_, problem), result in zip(FAULTS, results, strict=True):
        assert problem in result
    assert tree(cli.workspace) == {**files, "unread": b"mine", "link": files["b"]}


def test_what_is_no_patch_is_a_syntax_error(run):
    results = run({}, ["", "*** Begin Patch", "*** Begin Patch\n*** End Patch", "-a"])
    assert [result[:22] for result in results] == ["Syntax error on line 1"] * 4


@pytest.mark.parametrize(
    ("model", "editor"),
    [("openai/gpt-5", "apply_patch"), ("codex-mini", "apply_patch"), ("claude", "edit")],
)
def test_a_model_is_offered_the_editor_that_it_was_trained_on(cli, server, model, editor):
    server.script.append("Done.")
    cli("exec", "--model", f"openai-compatible/{model}", "go")
    offered = {tool["function"]["name"] for tool in server.requests[0]["tools"]}
    assert offered & {"apply_patch", "edit"} == {editor}


def generated(chance):
    """Files and a patch for them, which may not fit. It avoids what differs on purpose."""
    words = ["x = 1", "  y()", "", "\tend ", "say ‘hi’ – now", "}", *(f"w{n}" for n in range(9))]
    loosened = [str, str, str, str.rstrip, str.strip, lambda s: s.replace("–", "-")]
    files, lines = {}, []
    for name in "abc"[: chance.randint(1, 3)]:
        verb = chance.choice(["Add", "Delete", *["Update"] * 5])
        lines.append(f"*** {verb} File: {name}")
        content = [*chance.choices(words, k=chance.randint(8, 30)), "last"]
        if verb == "Add":
            lines += [f"+{line}" for line in content]
            continue
        files[name] = "".join(f"{line}\n" for line in content)
        lines += [f"*** Move to: to/{name}"] * (verb == "Update" and chance.random() < 0.2)
        at = chance.randrange(4)
        while verb == "Update" and at < len(content):
            anchor = content[at - 1] if at and chance.random() < 0.3 else ""
            lines.append(f"@@ {anchor}" if anchor else "@@")
            for line in content[at : (at := at + chance.randint(1, 4))]:
                lines += [f"+new {chance.choice(words)}"] * (chance.random() < 0.4)
                wrong = "?" * (chance.random() < 0.004)
                lines.append(chance.choice("  -") + chance.choice(loosened)(line) + wrong)
            lines += ["*** End of File"] * (at >= len(content) and chance.random() < 0.5)
            at += chance.randint(2, 9)
    return files, wrapped(*lines)


@pytest.mark.opt_in("PEGBOARD_TEST_CODEX")  # Its value is the path of Codex's binary.
def test_generated_patches_give_the_same_files_as_codex(cli, run, tmp_path):
    offline = [support.need("unshare"), "--map-root-user", "--net"]
    codex = [*offline, os.environ["PEGBOARD_TEST_CODEX"], "--codex-run-as-apply-patch"]
    chance, originals, patches, fits, wanted = random.Random(1), {}, [], [], {}
    while sum(fits) < 200:
        files, text = generated(chance)
        number = len(patches)
        (theirs := tmp_path / str(number)).mkdir()
        for name, content in files.items():
            (theirs / name).write_text(content)
        before = tree(theirs)
        options = {"cwd": theirs, "env": {"HOME": str(cli.home)}, "capture_output": True}
        fits.append(subprocess.run([*codex, text], check=False, **options).returncode == 0)
        after = tree(theirs) if fits[-1] else before
        originals |= {f"{number}/{name}": content for name, content in before.items()}
        wanted |= {f"{number}/{name}": content for name, content in after.items()}
        patches.append(re.sub("(File|to): ", rf"\g<0>{number}/", text))
    assert ["Nothing was changed" not in result for result in run(originals, patches)] == fits
    assert tree(cli.workspace) == wanted
    assert not all(fits), "some patches should fail in both"


def test_a_patch_is_summed_up_by_its_files(rig):
    patch = (
        "*** Begin Patch\r\n*** Update File: a.py\r\n+x\r\n*** Delete File: b c\r\n*** End Patch"
    )
    rig.start("files")
    rig.run("Go", call("apply_patch", patch=patch), "Done.")
    assert rig.session.messages[1].calls[0].summary == "apply_patch a.py, b c"
