import json
import re

import pytest

from pegboard.testing import call

pytestmark = pytest.mark.preloaded


@pytest.fixture
def run(cli, server):
    """Runs a turn of these steps, with `settings` as the project's own."""

    def run(settings, *steps, flags=()):
        cli.write(".pegboard/config.toml", f"[plugins.checks]\n{settings}\n")
        server.script += steps
        done = cli("exec", "--trust", *flags, "go")
        assert done.returncode == 0, done.stderr
        return done

    return run


def shell(command):
    return call("bash", command=command)


def test_a_failed_check_goes_back_to_the_model_which_mends_it(server, run):
    write = call("write", path="a", content="a mistake\n")
    steps = write, "Done.", shell("echo good > a"), "Mended."
    assert run("command = 'cat a && grep -q good a'", *steps).stdout == "Mended.\n"
    told = server.requests[2]["messages"][-1]["content"]
    assert "failed. Mend it, or say why not.\na mistake" in told
    assert len(server.requests) == 4


def test_failures_go_back_a_bounded_number_of_times(run):
    attempts = [step for n in range(9) for step in (shell(f"touch {n}"), f"Try {n}.")]
    done = run("command = 'false'\nretries = 2", *attempts)
    assert done.stdout == "Try 2.\n"
    assert "`false` still fails." in done.stderr


def test_a_turn_without_changes_is_not_checked(cli, run):
    run("command = 'touch checked'", shell("ls; touch $TMPDIR/scratch"), "Nothing.")
    assert not (cli.workspace / "checked").exists()
    run("command = 'touch checked'", shell("touch a"), "Something.")
    assert (cli.workspace / "checked").exists()


def test_a_scratch_file_is_no_change(server, run):
    def draft(request):
        return call("write", path=f"{server.results[0].strip()}/draft", content="x")

    assert run("command = 'false'", shell("echo $TMPDIR"), draft, "Done.").stdout == "Done.\n"
    assert server.results[1].startswith("Created")


def test_a_planner_is_not_checked_for_its_plan_or_for_what_others_change(cli, run):
    def draft(request):
        cli.write("a", "The user's edit")
        path = re.search(r"Write the plan to (\S+),", json.dumps(request))[1]
        return call("write", path=path, content="Steps")

    done = run("command = 'false'", shell("ls"), draft, "Done.", flags=["--agent", "plan"])
    assert (done.stdout, "Steps" in done.stderr) == ("Done.\n", True)


def test_only_changed_files_of_the_pattern_are_formatted_and_undo_covers_that(cli, run):
    names = ["a.txt", "-n $(touch x) it's.txt", "new.md"]
    paths = [cli.write(name, "x\n") for name in ("old.txt", "shell.txt")]
    writes = [call("write", path=name, content="x\n") for name in names]
    run("format = { '*.txt' = 'sed -i s/x/X/' }", writes, shell("echo y >> shell.txt"), "Done.")
    texts = [path.read_text() for path in (*paths, *map(cli.workspace.joinpath, names))]
    assert texts == ["x\n", "X\ny\n", "X\n", "X\n", "x\n"]
    assert cli("undo", "--yes").returncode == 0
    assert [path.read_text() for path in cli.workspace.glob("[!.]*")] == ["x\n", "x\n"]


@pytest.mark.parametrize("key", ["format.'*'", "command"])
def test_both_run_in_the_sandbox_and_the_model_hears_of_it(cli, run, key):
    outside = cli.workspace.parent / "outside"
    steps = call("write", path="a", content=""), "Done.", "No."
    assert run(f"{key} = 'touch {outside}'", *steps).stdout == "No.\n"
    assert not outside.exists()


def test_an_untrusted_project_runs_nothing(cli, server):
    cli.write(".pegboard/config.toml", "[plugins.checks]\ncommand = 'touch checked'\n")
    server.script += [call("write", path="a", content=""), "Done."]
    assert cli("exec", "go").stdout == "Done.\n"
    assert not (cli.workspace / "checked").exists()
