"""The hosts that belong to one package registry, so that one question covers an install."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pegboard import Session
from pegboard_permissions._network.indexes import Index, configured_indexes
from pegboard_permissions._rules import host_text

MAX_HOSTS = 12

# For each, its public index, and the hosts that an install needs even through a mirror. Hosts on
# which anyone can put anything, such as GitHub or a storage service, get a question of their own.
PUBLIC = {
    "PyPI": (["pypi.org"], ["files.pythonhosted.org"]),
    "npm": (["registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com"], []),
    "crates.io": (["index.crates.io", "crates.io"], ["static.crates.io"]),
    "Go modules": (["proxy.golang.org"], ["sum.golang.org"]),
    "Maven": (
        [
            *("repo.maven.apache.org", "repo1.maven.org"),
            *("plugins.gradle.org", "plugins-artifacts.gradle.org", "services.gradle.org"),
        ],
        [],
    ),
    "RubyGems": (["rubygems.org", "index.rubygems.org"], []),
    "NuGet": (["api.nuget.org", "globalcdn.nuget.org"], []),
    "conda": (["conda.anaconda.org", "repo.anaconda.com"], []),
    "Packagist": (["repo.packagist.org", "packagist.org"], []),
    "Hex": (["repo.hex.pm", "builds.hex.pm"], []),
    "JSR": (["jsr.io", "npm.jsr.io"], []),
}


@dataclass(frozen=True)
class Registry:
    names: tuple[str, ...]
    """Several, where one mirror serves them all."""
    hosts: tuple[Index, ...]

    @property
    def texts(self) -> list[str]:
        return [each.text for each in self.hosts]

    def without(self, is_unwanted: Callable[[str, int], bool]) -> "Registry":
        kept = (each for each in self.hosts if not is_unwanted(each.host, each.port))
        return replace(self, hosts=tuple(kept))

    def __str__(self) -> str:
        hosts = (
            f"{each.text} (named in {each.project_file})" if each.project_file else each.text
            for each in self.hosts
        )
        return f"the registry for {' and '.join(self.names)}: {', '.join(hosts)}"


def registry_of(session: Session, host: str, port: int) -> Registry | None:
    """The registry that a host belongs to, with that host first."""
    wanted, configured = host_text(host, port), configured_indexes(session)
    names, found = [], list[Index]()
    for name, (index, downloads) in PUBLIC.items():
        # The agent must not be able to pass off one of the user's services as a registry.
        own = [
            each for each in configured.get(name, ()) if not (each.project_file and each.is_local)
        ]
        if wanted not in (*index, *downloads, *(each.text for each in own)):
            continue
        # Who has set a mirror in place of the public index may not want that opened.
        is_replaced = wanted not in index and any(each.replaces for each in own)
        public = downloads if is_replaced else [*index, *downloads]
        names.append(name)
        found += [*map(Index, public), *own]
    hosts: dict[str, Index] = {}
    for each in sorted(found, key=lambda each: each.text != wanted):
        hosts.setdefault(each.text, each)
    return Registry(tuple(names), tuple(hosts.values())[:MAX_HOSTS]) if names else None
