"""A package registry on loopback, with two tiny packages in each ecosystem's own format.

The user has fetched `older` before, and never `newer`. Each package can say its name.
"""

import base64
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAMES = ("older", "newer")


class Registry(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://localhost:{self.server_port}"
        self.pages, self.archives, self._downloads = {}, {}, set()
        for name in NAMES:
            for add in (self._wheel, self._npm, self._crate, self._go_module, self._pom):
                add(name)
        self.pages["/cargo/config.json"] = json.dumps({"dl": f"{self.url}/crates"})
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def downloads(self):
        """The packages that have been downloaded since the last call."""
        names, self._downloads = self._downloads, set()
        return names

    def add_folder(self, path, folder):
        for file in filter(lambda each: each.is_file(), folder.rglob("*")):
            self.pages[f"{path}/{file.relative_to(folder)}"] = file.read_bytes()

    def _archive(self, path, name, data):
        self.pages[path], self.archives[path] = data, name
        return hashlib.sha256(data).hexdigest()

    def _wheel(self, name):
        info, file = f"{name}-1.0.dist-info", f"{name}-1.0-py3-none-any.whl"
        files = {
            f"{name}.py": f"NAME = '{name}'\ndef main(): print('I am', NAME)\n",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{each},,\n" for each in (*files, f"{info}/RECORD"))
        digest = self._archive(f"/files/{file}", name, _zip(files))
        self.pages[f"/files/{file}.metadata"] = files[f"{info}/METADATA"]
        link = f'<a href="/files/{file}#sha256={digest}" data-core-metadata="true">{file}</a>'
        self.pages[f"/simple/{name}/"] = f"<!DOCTYPE html><html><body>{link}</body></html>"

    def _npm(self, name):
        manifest = {"name": name, "version": "1.0.0", "bin": {name: "cli.js"}}
        files = {
            "package/package.json": json.dumps(manifest),
            "package/index.js": f"module.exports = '{name}'",
            "package/cli.js": f"#!/usr/bin/env node\nconsole.log('I am {name}')",
        }
        path, data = f"/npm/{name}/-/{name}-1.0.0.tgz", _tar(files)
        self._archive(path, name, data)
        integrity = f"sha512-{base64.b64encode(hashlib.sha512(data).digest()).decode()}"
        version = manifest | {"dist": {"tarball": self.url + path, "integrity": integrity}}
        listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        self.pages[f"/npm/{name}"] = json.dumps(listing)

    def _crate(self, name):
        files = {
            f"{name}-1.0.0/Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\n',
            f"{name}-1.0.0/src/lib.rs": f'pub const NAME: &str = "{name}";',
        }
        digest = self._archive(f"/crates/{name}/1.0.0/download", name, _tar(files))
        entry = {"name": name, "vers": "1.0.0", "deps": [], "cksum": digest, "features": {}}
        self.pages[f"/cargo/{name[:2]}/{name[2:4]}/{name}"] = json.dumps(entry) + "\n"

    def _go_module(self, name):
        module = f"example.com/{name}"
        files = {
            f"{module}@v1.0.0/go.mod": f"module {module}\n",
            f"{module}@v1.0.0/name.go": f'package {name}\n\nconst Name = "{name}"\n',
        }
        self._archive(f"/go/{module}/@v/v1.0.0.zip", name, _zip(files))
        self.pages[f"/go/{module}/@v/list"] = "v1.0.0\n"
        self.pages[f"/go/{module}/@v/v1.0.0.info"] = '{"Version": "v1.0.0"}'
        self.pages[f"/go/{module}/@v/v1.0.0.mod"] = f"module {module}\n"

    def _pom(self, name):
        path, data = f"/maven/example/{name}/1.0/{name}-1.0.pom", pom(name).encode()
        self._archive(path, name, data)
        self.pages[f"{path}.sha1"] = hashlib.sha1(data).hexdigest()


def coordinates(name):
    return f"<groupId>example</groupId><artifactId>{name}</artifactId><version>1.0</version>"


def pom(name, more=""):
    inner = f"<modelVersion>4.0.0</modelVersion>{coordinates(name)}<packaging>pom</packaging>"
    return f"<project>{inner}{more}</project>"


def _zip(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def _tar(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_HEAD(self):
        path = self.path.partition("?")[0]
        page = self.server.pages.get(path, b"")
        body = page.encode() if isinstance(page, str) else page
        self.send_response(200 if path in self.server.pages else 404)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Type", "text/html" if path.endswith("/") else "text/plain")
        if path in self.server.archives:
            self.send_header("Cache-Control", "max-age=31536000, immutable, public")
        self.end_headers()
        return body

    def do_GET(self):
        if name := self.server.archives.get(self.path):
            self.server._downloads.add(name)
        self.wfile.write(self.do_HEAD())

    def do_POST(self):
        """npm asks whether its packages have known flaws."""
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *arguments):
        pass
