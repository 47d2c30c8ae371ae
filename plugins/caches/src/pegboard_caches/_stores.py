"""Where the usual toolchains keep what they download, and how each is told of another place."""

import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Store:
    """`variable` moves it from `default`. Without a default, it exists only if that is set.

    Where it cannot be layered, commands get an empty folder instead, by `variable` or else by
    `options`, which are added to other variables. In it are links to what the `linked` globs match.
    """

    variable: str = ""
    default: str = ""
    linked: tuple[str, ...] = ()
    options: Mapping[str, str] = field(default_factory=dict)
    movable: bool = True
    """False if it holds programs, which an empty folder would take away."""


CACHE, DATA, CONFIG = "$XDG_CACHE_HOME", "$XDG_DATA_HOME", "$XDG_CONFIG_HOME"
_BASES = {CACHE: "~/.cache", DATA: "~/.local/share", CONFIG: "~/.config"}
_IN_CACHE = (
    "ms-playwright/*",
    "pypoetry/virtualenvs/*",
    "puppeteer/*",
    "Cypress/*",
    "node/corepack/*/*/*",
)

STORES = (
    Store("XDG_CACHE_HOME", _BASES[CACHE], _IN_CACHE),
    Store("XDG_STATE_HOME", "~/.local/state"),
    # Python
    Store("UV_PYTHON_INSTALL_DIR", f"{DATA}/uv/python", ("*python*", "pypy*")),
    Store("UV_TOOL_DIR", f"{DATA}/uv/tools", ("[!.]*",)),
    Store("UV_TOOL_BIN_DIR", "~/.local/bin"),
    Store("WORKON_HOME", f"{DATA}/virtualenvs", ("*",)),
    Store("VIRTUALENV_OVERRIDE_APP_DATA", f"{DATA}/virtualenv"),
    Store("HATCH_DATA_DIR", f"{DATA}/hatch"),
    Store("IPYTHONDIR", "~/.ipython"),
    *map(Store, ("UV_CACHE_DIR", "PIP_CACHE_DIR", "PDM_CACHE_DIR", "PRE_COMMIT_HOME", "HF_HOME")),
    Store("POETRY_CACHE_DIR", linked=("virtualenvs/*",)),
    Store("POETRY_VIRTUALENVS_PATH", linked=("*",)),
    # Node
    Store("npm_config_cache", "~/.npm"),
    Store("PNPM_HOME", f"{DATA}/pnpm"),
    Store("YARN_GLOBAL_FOLDER", "~/.yarn/berry"),
    Store("BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache"),
    Store("PLAYWRIGHT_BROWSERS_PATH", linked=("*",)),
    *map(Store, ("NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER", "COREPACK_HOME", "DENO_DIR")),
    # Rust, Go and C
    Store("CARGO_HOME", "~/.cargo", ("config.toml", "config", "bin")),
    Store("RUSTUP_HOME", "~/.rustup", movable=False),
    Store("GOPATH", "~/go"),
    *map(Store, ("CARGO_TARGET_DIR", "GOMODCACHE", "GOCACHE", "SCCACHE_DIR", "CCACHE_DIR")),
    # The JVM
    Store(
        default="~/.m2",
        options={
            "MAVEN_OPTS": "-Dmaven.repo.local={own}/repository "
            "-Dmaven.repo.local.tail={real}/repository",
            "MAVEN_USER_HOME": "{own}",
        },
    ),
    Store("GRADLE_USER_HOME", "~/.gradle", ("gradle.properties", "init.*", "jdks/*")),
    Store(default="~/.ivy2", options={"SBT_OPTS": "-Dsbt.ivy.home={own}"}),
    Store(
        default="~/.sbt",
        options={"SBT_OPTS": "-Dsbt.global.base={own} -Dsbt.boot.directory={own}/boot"},
    ),
    Store("COURSIER_CACHE"),
    # Others
    Store("NUGET_PACKAGES", "~/.nuget/packages"),
    Store("BUNDLE_USER_HOME", "~/.bundle", ("config",)),
    Store("PUB_CACHE", "~/.pub-cache"),
)
ON_LINUX = (Store("POETRY_CONFIG_DIR", f"{CONFIG}/pypoetry", ("*.toml",)),)
# There these tools pay no heed to XDG_CACHE_HOME.
ON_MACOS = (
    Store("PIP_CACHE_DIR", "~/Library/Caches/pip"),
    Store("POETRY_CACHE_DIR", "~/Library/Caches/pypoetry", ("virtualenvs/*",)),
    Store("PLAYWRIGHT_BROWSERS_PATH", "~/Library/Caches/ms-playwright", ("*",)),
    Store("YARN_CACHE_FOLDER", "~/Library/Caches/Yarn"),
    Store("DENO_DIR", "~/Library/Caches/deno"),
    Store("GOCACHE", "~/Library/Caches/go-build"),
    Store("CCACHE_DIR", "~/Library/Caches/ccache"),
    Store("COURSIER_CACHE", "~/Library/Caches/Coursier/v1"),
    Store("CYPRESS_CACHE_FOLDER", "~/Library/Caches/Cypress", ("*",)),
    Store("npm_config_devdir", "~/Library/Caches/node-gyp"),
    # Unless told otherwise, clang and Swift keep compiled modules under /var/folders.
    Store("CLANG_MODULE_CACHE_PATH", f"{CACHE}/clang/ModuleCache"),
    Store("SWIFTPM_MODULECACHE_OVERRIDE", f"{CACHE}/clang/ModuleCache"),
)


def find_stores(environ: Mapping[str, str]) -> Iterator[tuple[Path, Store]]:
    """Each store with its real path, which need not exist."""
    for store in (*STORES, *{"darwin": ON_MACOS, "linux": ON_LINUX}.get(sys.platform, ())):
        # GOPATH may be a list, and go writes to the first. Some values, such as "0", are no path.
        named = environ.get(store.variable, "").split(os.pathsep)[0] if os.name == "posix" else ""
        if named and not os.path.isabs(named):
            continue
        if named or store.default:
            yield place_of(named or store.default, environ), store


def place_of(name: str, environ: Mapping[str, str]) -> Path:
    for base, default in _BASES.items():
        name = name.replace(base, environ.get(base[1:]) or default)
    if name.split("/")[0] == "~":
        name = (environ.get("HOME") or str(Path.home())) + name[1:]
    return Path(os.path.realpath(name))
