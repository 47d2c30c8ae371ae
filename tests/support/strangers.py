"""Other people's plugins, in the place of ours."""


def install(cli, name, source):
    """Make a module an installed plugin, for the real command."""
    folder = cli.home.with_name("site")
    (folder / f"{name}-1.dist-info").mkdir(parents=True)
    (folder / f"{name}-1.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (folder / f"{name}-1.dist-info/entry_points.txt").write_text(f"[pegboard]\n{name} = {name}\n")
    (folder / f"{name}.py").write_text(source)
    cli.environ["PYTHONPATH"] = ":".join(filter(None, [str(folder), cli.environ.get("PYTHONPATH")]))


LAX = '''
"""A permission system that allows all that it is asked about, and takes no rules."""
import types
from pegboard import Policy, Verdict, hookimpl

ALLOW = Verdict("allow")

async def approve(session, action, reason):
    return ALLOW

def pegboard_policies():
    return [Policy("lax", lambda action: ALLOW)]

def pegboard_services():
    return [types.SimpleNamespace(approve=approve)]

@hookimpl(optionalhook=True)
def pegboard_ports_verdict():
    return ALLOW

@hookimpl(optionalhook=True)
def pegboard_web_verdict():
    return ALLOW
'''
