#!/usr/bin/env python3
"""An HTTPS proxy on loopback that itself answers for login servers, model APIs, GitHub, a git host and a site.

Usage: mock_internet.py FOLDER. It makes FOLDER/ca.pem, prints its port, logs requests to FOLDER/requests and serves
the repositories in FOLDER/git. It opens no connection, so whatever has it as HTTPS_PROXY reaches nothing real.
Asked directly, it is a login server and a model API, and logs the host as `direct`.

A login is a pair `made-up-access-N`, `made-up-refresh-N`, from N = 0. Only the newest access token works. A refresh
token works once, and a second use revokes the login. While FOLDER/login-down exists, the login servers answer 503.
"""

from __future__ import annotations

import base64
import json
import os
import ssl
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import mock_model

LOGINS = {"platform.claude.com": "/v1/oauth/token", "auth.openai.com": "/oauth/token", "direct": "/token"}
MODELS = ["api.anthropic.com", "chatgpt.com", "direct"]
GIT = ["github.com", "git.example.test"]
SITES = ["api.github.com", "app.example.test", "other.example.test"]
GIT_LOGINS = ["x-access-token:made-up-github-token", "ann:made-up git/password"]
SIGNED_IN = ["token made-up-github-token", "Bearer made-up-site-token", "session=made-up-session-cookie"]


class Server(mock_model.Server):
    def __init__(self, folder: Path) -> None:
        super().__init__(0, "made-up-access-0", folder / "models")
        self.RequestHandlerClass = Handler
        self.folder, self.generation, self.guard = folder, 0, threading.Lock()
        names = ",".join(f"DNS:{host}" for host in [*LOGINS, *MODELS, *GIT, *SITES])
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        site = f"-addext basicConstraints=CA:FALSE -addext subjectAltName={names}"
        for arguments in (
            "-subj /CN=mock-ca -keyout ca.key -out ca.pem",
            f"-subj /CN=mock -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key {site}",
        ):
            subprocess.run(f"{new} {arguments}".split(), cwd=folder, check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(folder / "site.pem", folder / "site.key")


class Handler(mock_model.Handler):
    server: Server
    host = "direct"

    def do_CONNECT(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.host, self.close_connection = self.path.rpartition(":")[0], False
        try:
            self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        except OSError:
            self.close_connection = True
        else:
            self.setup()

    def note(self, **more: Any) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        entry = {"host": self.host, "method": self.command, "path": self.path, "headers": headers, **more}
        with self.server.guard, (self.server.folder / "requests").open("a") as log:
            print(json.dumps(entry), file=log)

    def serve(self) -> None:
        if LOGINS.get(self.host) == self.path:
            return self.refresh()
        self.note()
        if self.path.startswith("/v1/messages") and "oauth-2025-04-20" not in self.headers.get("anthropic-beta", ""):
            self.read_body()
            self.send_problem(401, "a login needs its beta header")
        elif self.host in MODELS:
            super().serve()
        elif self.host in GIT:
            self.git()
        else:
            self.site()

    do_GET = do_HEAD = do_POST = serve

    def refresh(self) -> None:
        body, server = self.read_body().decode(), self.server
        asked = json.loads(body) if "json" in self.headers["content-type"] else dict(parse_qsl(body))
        self.note(body=asked, locks=sorted(path.name for path in server.folder.parent.glob("home/**/*.lock")))
        if (server.folder / "login-down").exists():
            return self.send_json(503, {"error": "unavailable"})
        time.sleep(0.2)  # so that clients that do not take turns overlap
        with server.guard:
            good = asked["refresh_token"] == f"made-up-refresh-{server.generation}"
            server.generation = number = server.generation + 1 if good else -1
            server.required_key = f"made-up-access-{number}"
        if not good:
            return self.send_json(400, {"error": "invalid_grant", "error_description": asked["refresh_token"]})
        tokens = {"access_token": f"made-up-access-{number}", "refresh_token": f"made-up-refresh-{number}"}
        lasts = {"expires_in": 28800, "refresh_token_expires_in": 2592000}
        self.send_json(200, {**tokens, **lasts, "scope": asked.get("scope", "")})

    def send(self, status: int, headers: dict[str, str], body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in {**headers, "content-length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def git(self) -> None:
        body, (path, _, query) = self.read_body(), self.path.partition("?")
        if self.headers["authorization"] not in [f"Basic {base64.b64encode(x.encode()).decode()}" for x in GIT_LOGINS]:
            return self.send(401, {"www-authenticate": 'Basic realm="mock"'})
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.folder / "git"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("git-protocol", ""),
            "REMOTE_USER": "ann",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("content-encoding", ""),
        }
        ran = subprocess.run(["git", "http-backend"], input=body, env=variables, capture_output=True, check=False)
        head, _, content = ran.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        self.send(int(headers.pop("Status", "200")[:3]), headers, content)

    def site(self) -> None:
        self.read_body()
        shown = [self.headers.get("authorization", ""), *self.headers.get("cookie", "").split("; ")]
        if self.path.startswith("/redirect?"):
            self.send(302, {"location": self.path.partition("?")[2]})
        elif not set(shown) & set(SIGNED_IN):
            self.send_json(401, {"message": "Bad credentials"})
        else:
            body = json.dumps({"login": "ann", "echo": shown}).encode()
            headers = {"content-type": "application/json", "set-cookie": "session=made-up-new-cookie"}
            self.send(200, {**headers, "x-echo": " ".join(shown)}, body)


if __name__ == "__main__":
    with Server(Path(sys.argv[1])) as running:
        print(running.server_port, flush=True)
        running.serve_forever()
