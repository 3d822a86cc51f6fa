#!/usr/bin/env python3
"""Serve a package named `greet` to cargo, npm, pip and git, and `/hello` to anyone. Usage: FOLDER ADDRESS [PORT].

It prints its port, and then serves until standard input closes. Each request line is added to FOLDER/requests, and
a request for a full URL, as sent to a proxy, is answered like any other.
"""

import base64
import hashlib
import io
import json
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

ROOT = Path(sys.argv[1])


def put(path: str, content: str | bytes) -> None:
    (ROOT / path).parent.mkdir(parents=True, exist_ok=True)
    (ROOT / path).write_bytes(content.encode() if isinstance(content, str) else content)


def tarball(files: dict[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def publish(base: str) -> None:
    put("hello", "hello\n")

    crate = tarball(
        {
            "greet-1.0.0/Cargo.toml": '[package]\nname = "greet"\nversion = "1.0.0"\nedition = "2024"\n',
            "greet-1.0.0/src/lib.rs": 'pub const WORD: &str = "hello";\n',
        }
    )
    put("crates/greet/1.0.0/download", crate)
    put("cargo/config.json", json.dumps({"dl": f"{base}/crates"}))
    entry = {"name": "greet", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    put("cargo/gr/ee/greet", json.dumps(entry))

    manifest = {"name": "greet", "version": "1.0.0"}
    package = tarball({"package/package.json": json.dumps(manifest), "package/index.js": "exports.word = 'hello';\n"})
    put("npm/greet-1.0.0.tgz", package)
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(package).digest()).decode()
    version = {**manifest, "dist": {"tarball": f"{base}/npm/greet-1.0.0.tgz", "integrity": integrity}}
    put("npm/greet", json.dumps({"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}))

    name = "greet-1.0.0-py3-none-any.whl"
    put("pypi/greet/index.html", f'<!DOCTYPE html><a href="{name}">{name}</a>')
    with zipfile.ZipFile(ROOT / "pypi/greet" / name, "w") as wheel:
        wheel.writestr("greet.py", "WORD = 'hello'\n")
        wheel.writestr("greet-1.0.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1.0.0\n")
        wheel.writestr("greet-1.0.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("greet-1.0.0.dist-info/RECORD", "")

    commit = "git -c user.name=a -c user.email=a@example.com commit -qm hello --allow-empty"
    subprocess.run(f"git init -q greet; cd greet; {commit}; git update-server-info", shell=True, cwd=ROOT, check=True)


class Handler(SimpleHTTPRequestHandler):
    def translate_path(self, path: str) -> str:
        return str(ROOT / urlsplit(path).path.lstrip("/"))

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        with (ROOT / "requests").open("a") as log:
            log.write(f"{self.requestline}\n")

    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> None:
    server = ThreadingHTTPServer((sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else 0), Handler)
    publish(f"http://{sys.argv[2]}:{server.server_port}")
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
