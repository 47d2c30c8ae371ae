"""Other people's plugins, in the place of ours."""


def install(cli, name, source):
    """Make a module an installed plugin, for the real command. Returns the folder that it is in."""
    site = cli.home.with_name("site")
    (info := site / f"stranger_{name}-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: stranger-{name}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[pegboard]\n{name} = stranger_{name}\n")
    (site / f"stranger_{name}.py").write_text(source)
    paths = [str(site), *cli.environ.get("PYTHONPATH", "").split(":")]
    cli.environ["PYTHONPATH"] = ":".join(filter(None, dict.fromkeys(paths)))
    return site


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
