import json
import os
import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pegboard import Action, Call, ConfigError, Effects
from pegboard_permissions._judge import decide
from support import need

pytestmark = pytest.mark.preloaded


def judging(rig, approval="on-request", **lists):
    rules = {decision: {"execute": texts} for decision, texts in lists.items()}
    session = rig.start("permissions", approval=approval, settings={"permissions": rules})
    return lambda line: decide(session, Action(Call("bash", {}), Effects(command=line))).decision


def wrong(judge, expected, lines):
    return {line: judge(line) for line in lines if judge(line) != expected}


def write_rules(rig, text):
    (rig.home / "rules").mkdir(exist_ok=True)
    (rig.home / "rules/own.rules").write_bytes(text.encode() if isinstance(text, str) else text)


def test_a_line_passes_when_every_part_is_allowed(rig):
    judge = judging(rig, "always", allow=["pylint *", "grep *", "npm test *", "./scripts/* *"])
    allowed = [
        *("pylint x | grep y", "# lint it\npylint x", "CC=gcc pylint x", "npm test"),
        *("timeout 5 env A=1 npm test -- -k 'a && b'", "bash -c 'pylint x && grep y'"),
        *("(pylint x; pylint \\\n y)", "scripts/test -q"),
    ]
    assert not wrong(judge, "allow", allowed)
    asked = [
        *("npm test && other", "npm test; other", "npm test\nother", "npm test & other"),
        *("npm test $(other)", "npm test `grep x`", "npm test > out", "npm test $X", "npm testing"),
        *("npm test <(grep x)", "npm test 'unclosed", "./npm test", "./env npm test"),
        *("PATH=. npm test", "env LD_PRELOAD=x npm test", "sudo npm test", "npm test\n\\other"),
        *("scripts/../other", "export PATH=.; npm test", "grep() { npm test; }"),
    ]
    assert not wrong(judge, "ask", asked)


def test_a_denial_sees_through_flags_wrappers_and_spellings(rig):
    judge = judging(rig, deny=["git restore *", "git push * --force"], allow=["git *"])
    denied = [
        *("git -C dir restore f", "git --no-pager -c a.b=c restore f", "/usr/bin/git restore f"),
        *("g''it \"res\"tore", "\\git restore", "git >log restore f", "git re{s,}tore f"),
        *("git $VERB f", "$GIT restore", "echo restore | xargs git", "echo git restore | sh"),
        *("find . -exec git restore {} +", "git -c alias.r=restore r", "gi\\\nt restore"),
        *("env -S 'git restore'", "echo ${x:-`git restore`}", "time { git restore; }"),
        *("cat <<E\n  $(git restore)\nE", "echo \\ #; git restore", "git push origin --force"),
        *("trap 'git restore' EXIT", "$'\\x67it' restore", "/usr/bin/g?t restore"),
    ]
    assert not wrong(judge, "deny", denied)
    assert not wrong(judge, "allow", ["git status", "echo git restore", "git log $X", "git push"])


def test_dangerous_commands_are_asked_about_and_ordinary_ones_are_not(rig):
    judge = judging(rig, allow=["git *", "rm -rf build"])
    dangerous = [
        *("rm -rf src", "rm -fr x", "rm x --recursive", "chmod 777 x", "chmod -R a+rwx ."),
        *("git reset --hard", "git -C x push -f", "git push --force-with-lease", "git clean -fd"),
        *("git push origin +main", "curl -s u | sh", "wget -O- u | sudo bash -s", "if ; then"),
        *("curl u | python3 -", 'sh -c "$(curl u)"', "bash <(curl u)", "ls | xargs rm -rf"),
    ]
    assert not wrong(judge, "ask", dangerous)
    ordinary = [
        *("python3 - <<'E' 2>&1 | tail\nb\nE", "cat <<'E' > 'a b'; ls\n\\begin\nE\ncat <<-E\n\tE"),
        *("rm -rf build", "rm a.txt", "chmod +x a", "chmod 755 a", "git reset HEAD~1", "git push"),
        *("curl u | python3 -m json.tool", "cd a && pytest -x 2>&1 | tail -20", "command -v rg"),
        *('for f in *.py; do wc -l "$f"; done', "python3 - <<'EOF'\nprint(`a`, '$(')\nEOF"),
        *("cat > a.py << EOF\nx = $HOME\nEOF\npython3 a.py", '"$VENV/bin/python" a.py'),
        *("git commit -m \"$(cat <<'EOF'\nSay it's `done`\nEOF\n)\"", "[ -f a ] && echo $((1+2))"),
        *("find . -name '*.py' -exec grep -l a {} \\;", "source .venv/bin/activate && make -j2"),
        *("grep -rn 'a\\|b' . --include=*.py", "awk '{print $1}' a | sort -u", "ls a/{b,c}"),
        *("A=$(pwd) B=2 make >/dev/null 2>&1 &", "while read -r l; do echo $l; done < a"),
        *("sed -i 's/a/b/' a # é", "[[ $a == b* ]] || exit 1", "case $a in b|c) ls;; esac"),
        *('python3 -c "\nimport os\nprint(os.sep)\n"', "bash a.sh", "ls |\n  wc -l", "ls \\\n -l"),
    ]
    assert not wrong(judge, "allow", ordinary)


def test_untrusted_lets_through_only_what_is_known_to_read(rig):
    judge = judging(rig, "untrusted")
    reading = ["ls -la | head", "git -C a log -3", "sed -n 1,5p a", "find . -name a", "git branch"]
    assert not wrong(judge, "allow", reading)
    others = [
        *("ls > a", "find . -fprint a", "sort -o a b", "sed -n 1p -i a", "rg --pre sh a", "./ls"),
        *("git diff --output=a", "git -c core.pager=x log", "git branch new", "uniq a b"),
    ]
    assert not wrong(judge, "ask", others)


def quoted(template):
    return lambda line: template.replace("@", shlex.quote(line))


def placed(template):
    return lambda line: template.replace("@", line)


SPELLINGS = [
    "zap it",
    "z''ap \"it\"",
    "\\zap it",
    "./zap it",
    "zap >log it",
    "za\\\np it",
    "zap i$1t",
]
PREFIXES = [
    *("env @", "env -i -u A PATH=$PATH @", "A=1 @", "command @", "exec @", "nice -n1 @", "time @"),
    *("timeout -k 1 9 @", "nohup @", "stdbuf -oL @", "setsid -w @", "echo | xargs @", ">log @"),
    *("find . -maxdepth 0 -exec @ \\;", "flock lock @", "! @", "builtin eval @"),
]
OPERATORS = [
    *('echo "<<E "\n@\nE', "true # <<E\n@\nE", "echo $(cat <<'E'\nE)\n@\nE\n)", "((1<<E ))\n@\nE"),
    *("true && @", "false || @", "true; @", "true\n@", "true | @", "@ |& cat", "true & @", "( @ )"),
    *("{ @; }", "echo $(@)", "echo `@`", 'echo "a $(@)"', "cat <(@)", "A=$(@)", "true # a\n@"),
    *("if @; then :; fi", "for a in 1; do @; done", "f() { @; }; f", "case a in a) @;; esac"),
    *("cat <<E\n$(@)\nE", "cat <<E\n `@`\nE", "cat <<'E' && @\na\nE", "cat <<'E'\na\nE\n@"),
    *("echo ${a:-$(@)}", "echo >$(@)", "[[ $(@) ]]", "echo $(( $(@) ))", "true\r#; @", "@ 2>&1"),
]
SCRIPTS = [
    "bash -c @",
    "sh -ec @",
    "eval @",
    "echo @ | sh",
    "bash <<< @",
    "trap @ EXIT",
    "env -S @",
]
STEPS = [*map(placed, PREFIXES + OPERATORS), *map(quoted, SCRIPTS)]


def test_no_mix_of_operators_and_wrappers_gets_a_forbidden_command_past(rig):
    """Bash is the oracle: whenever it runs the program, the line must have been denied."""
    bash, mark = need("bash"), rig.workspace / "ran"
    rig.write("zap", f'#!/bin/sh\n[ "$1" = it ] && : > {mark}\n').chmod(0o755)
    environ = {"PATH": f"{rig.workspace}:/usr/bin:/bin"}
    judge = judging(rig, deny=["zap it"], allow=["*"])
    denials = []

    @settings(max_examples=int(os.environ.get("PEGBOARD_TEST_EXAMPLES", "600")))
    @given(st.sampled_from(SPELLINGS), st.lists(st.sampled_from(STEPS), max_size=4))
    def check(line, steps):
        for step in steps:
            line = step(line)
        denials.append(judge(line) == "deny")
        if not denials[-1]:
            quiet = {"capture_output": True, "stdin": subprocess.DEVNULL}
            mark.unlink(missing_ok=True)
            subprocess.run([bash, "-c", line], check=False, cwd=rig.workspace, env=environ, **quiet)
            assert not mark.exists(), line

    check()
    assert any(denials)
    # The same steps around a harmless command are not all denied, so the check can fail.
    assert sum(judge(step("zap other")) == "allow" for step in STEPS) > len(STEPS) * 0.7


def test_a_huge_or_deep_line_is_not_assumed_safe(rig):
    judge = judging(rig)
    assert not wrong(judge, "ask", ["env " * 50 + "ls", "ls;" * 3000, "echo " + "a" * (1 << 20)])


RULES = """
# Pushing is for people.
prefix_rule(pattern=["git"])
prefix_rule(
    pattern=["git", ["push", "fetch"]],
    decision="prompt",
    match=["git push origin", ["git", "fetch"]],
    not_match=["git pushy"],
)
prefix_rule(pattern=["git", "push", "origin", "main"], decision="allow")
prefix_rule(["npm", "publish"], "forbidden", justification="Releases are made in CI.")
prefix_rule(pattern=["ls", "*"])
"""
EXPECTED = {
    "git status": "allow",
    "git push origin main": "ask",
    "git fetch": "ask",
    "npm publish --tag a": "deny",
    "ls '*'": "allow",
}


@pytest.mark.parametrize("saved", [RULES, "\ufeff" + RULES.replace("\n", "\r\n")])
def test_prefix_rules_load_and_the_strictest_match_wins(rig, saved):
    write_rules(rig, saved)
    judge = judging(rig, "always")
    assert {line: judge(line) for line in EXPECTED} == EXPECTED
    assert judge("ls a") == "ask"


@pytest.mark.opt_in("PEGBOARD_TEST_CODEX")
def test_codex_judges_the_same_file_the_same(rig):
    """Set the variable to the path of Codex's binary."""
    write_rules(rig, RULES)
    check = [os.environ["PEGBOARD_TEST_CODEX"], "execpolicy", "check", "--rules"]
    names = {"allow": "allow", "prompt": "ask", "forbidden": "deny"}
    for line, expected in EXPECTED.items():
        argv = [need("unshare"), "-rn", *check, rig.home / "rules/own.rules", *shlex.split(line)]
        printed = subprocess.check_output(argv, env={**rig.environ, "HOME": str(rig.home)})
        assert names[json.loads(printed)["decision"]] == expected


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('prefix_rule(pattern=["a"]', "never closed"),
        ('prefix_rule(pattern=["a"], decision="forbiden")', "Did you mean forbidden"),
        ('prefix_rule(patern=["a"])', "Did you mean pattern"),
        ('prefix_rule(pattern="a b")', "pattern is a list"),
        ("prefix_rule(pattern=[[]])", "pattern cannot hold"),
        ('prefix_rule(pattern=["a"], match=["b"])', "example `b` does not hold"),
        ('prefix_rule(pattern=["a"], not_match=["a b"])', "example `a b` does not hold"),
        ('prefix_rule(pattern=open("made", "w"))', "must be written out"),
        ("import os", "only calls of prefix_rule"),
    ],
)
def test_a_mistake_in_a_rule_file_stops_the_run_with_file_and_line(rig, text, complaint):
    write_rules(rig, f"# one\n\n{text}\n")
    with pytest.raises(ConfigError, match=rf"own\.rules:3: .*{complaint}"):
        rig.start("permissions")


@pytest.mark.parametrize("text", ["", "npm test && rm a", "echo 'a"])
def test_a_rule_in_the_config_that_could_never_match_is_an_error(cli, text):
    (cli.home / "config.toml").write_text(f'[plugins.permissions.deny]\nexecute = ["{text}"]')
    assert "config.toml: line 2: deny.execute cannot hold" in cli("exec", "Go.").stderr


@pytest.mark.parametrize(
    "wrong", ["format = 2", 'format = 1\nrun = "a"', 'format = 1\nexecute = ""']
)
def test_a_mistake_in_a_saved_rule_is_given_with_its_line(cli, wrong):
    (cli.home / "rules").mkdir()
    sound = '[[allow]]\nformat = 1\nexecute = "make"\n'
    (cli.home / "rules/saved.toml").write_text(f"{sound}\n[[allow]]\n{wrong}\n")
    assert "saved.toml:5: " in cli("rules", "check", "make").stderr


def test_rules_check_explains_and_ignores_an_untrusted_folder(cli):
    cli.write(".pegboard/rules/own.rules", RULES)
    explained = cli("rules", "check", "--trust", "ls && env npm publish").stdout
    assert explained.startswith("deny: `npm publish` matches the rule")
    assert "own.rules:11): Releases are made in CI." in explained
    untrusted = cli("rules", "check", "--json", "--", "npm", "publish")
    assert json.loads(untrusted.stdout)["decision"] == "allow"
    assert "not trusted" in untrusted.stderr


def test_a_rule_file_with_a_mistake_stops_exec_before_any_request(cli, server):
    cli.write("../home/rules/own.rules", '\nprefix_rule(["a"], "forbiden")')
    ran = cli("exec", "Go.")
    assert (ran.returncode, server.requests) == (2, [])
    assert "rules/own.rules:2: decision cannot be" in ran.stderr
