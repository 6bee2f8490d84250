"""Small Python and Node.js packages, and an index on loopback that serves them."""

import base64
import hashlib
import io
import json
import re
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def wheel(folder, name, files, version="1.0", requires=(), scripts=()):
    info = f"{name}-{version}.dist-info"
    facts = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    facts += [f"Requires-Dist: {each}" for each in requires]
    facts += [f"Provides-Extra: {each}" for each in re.findall(r'extra == "(\w+)"', str(requires))]
    files = files | {
        f"{info}/METADATA": "\n".join(facts) + "\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "\n".join(["[console_scripts]", *scripts]),
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in files.items():
            archive.writestr(member, text)
    return path


def make_venv(folder, *wheels, python=sys.executable):
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    if wheels:
        pip = [sys.executable, "-m", "pip", "--isolated", "--python", folder / "bin/python"]
        subprocess.run([*pip, "install", "--quiet", "--no-index", *wheels], check=True)
    return next(folder.glob("lib/python*/site-packages"))


def tarball(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


class Index(ThreadingHTTPServer):
    """Serves pip and npm alike, to those who know the password."""

    PASSWORD = "open-sesame-4711"

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.pages, self.asked = folder, {}, []
        self.host = f"127.0.0.1:{self.server_port}"
        self.credentials = base64.b64encode(f"me:{self.PASSWORD}".encode()).decode()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add_wheel(self, name, files, **facts):
        path = wheel(self.folder, name, files, **facts)
        self.add_file(name, path.name, path.read_bytes())

    def add_file(self, name, file_name, content):
        link = f'<a href="/{file_name}">{file_name}</a>'.encode()
        self.pages[f"/simple/{name}/"] = self.pages.get(f"/simple/{name}/", b"") + link
        self.pages[f"/{file_name}"] = content

    def add_node_package(self, name, code, version="1.0.0", **facts):
        facts |= {"name": name, "version": version}
        files = {"package/package.json": json.dumps(facts), "package/index.js": code}
        self.add_node_archive(facts, tarball(files))

    def add_node_archive(self, facts, archive):
        name, version = facts["name"], facts["version"]
        page, path = f"/{name.replace('/', '%2f')}", f"/{name}/-/{name}-{version}.tgz"
        self.pages[path] = archive
        dist = {"tarball": f"http://{self.host}{path}", "shasum": hashlib.sha1(archive).hexdigest()}
        versions = json.loads(self.pages.get(page, "{}")).get("versions", {})
        versions[version] = facts | {"dist": dist}
        listing = {"name": name, "dist-tags": {"latest": version}, "versions": versions}
        # Yarn takes no release that may be brand new.
        listing["time"] = dict.fromkeys(versions, "2020-01-01T00:00:00Z")
        self.pages[page] = json.dumps(listing).encode()

    def add_crate(self, name, files):
        """Cargo sends no password, so these pages are open to all."""
        manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\n'
        files = files | {"Cargo.toml": manifest}
        crate = tarball({f"{name}-1.0.0/{path}": text for path, text in files.items()})
        facts = {"name": name, "vers": "1.0.0", "deps": [], "features": {}}
        facts["cksum"] = hashlib.sha256(crate).hexdigest()
        self.pages["/open/config.json"] = json.dumps({"dl": f"http://{self.host}/open"}).encode()
        self.pages[f"/open/{name[:2]}/{name[2:4]}/{name}"] = json.dumps(facts).encode()
        self.pages[f"/open/{name}/1.0.0/download"] = crate

    def users_settings(self):
        npmrc = self.folder / "npmrc"
        login = f"//{self.host}/:_auth={self.credentials}\nalways-auth=true\n"
        npmrc.write_text(f"registry=http://{self.host}/\n{login}")
        return {
            "PIP_CONFIG_FILE": "/dev/null",
            "PIP_INDEX_URL": f"http://me:{self.PASSWORD}@{self.host}/simple",
            "NPM_CONFIG_USERCONFIG": str(npmrc),
            "no_proxy": "127.0.0.1",
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path)
        is_known = self.headers["Authorization"] == f"Basic {self.server.credentials}"
        is_known |= self.path.startswith("/open/")
        self.send_response(401 if not is_known else 200 if page else 404)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(page if page and is_known else b"")

    def log_message(self, *_):
        pass
