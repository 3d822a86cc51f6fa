#!/usr/bin/env python3
"""Measure what errand's sandbox costs (Linux; `errand`, `bwrap`, `srt`, `curl` and `cargo` come from PATH).

start     `true` in errand's workspace tier, in bare bubblewrap with the same namespaces, and in srt
download  a file from a loopback server, direct and through errand's proxy
build     a clean, offline `cargo build` of a copy of a crate, unsandboxed and in the workspace tier

Errand gets a scratch ERRAND_HOME and the real HOME, so toolchains and caches are those of a working day. Samples are
interleaved across the variants and reported as medians, with the ratio to the first variant.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from subprocess import DEVNULL

ERRAND = ["errand", "exec", "--sandbox", "workspace"]
Rows = Iterator[dict[str, str | float]]


def race(variants: dict[str, list[str]], samples: int, before: Callable[[], object] = lambda: None) -> Rows:
    """Times each command in the current folder, after one round to warm up."""
    rng = random.Random(1)
    times: dict[str, list[float]] = {name: [] for name in variants}
    for _ in range(samples + 1):
        for name in rng.sample(list(variants), len(variants)):
            before()
            began = time.perf_counter()
            subprocess.run(variants[name], stdin=DEVNULL, stdout=DEVNULL, check=True)
            times[name].append(time.perf_counter() - began)
    medians = {name: median(taken[1:]) for name, taken in times.items()}
    for name, seconds in medians.items():
        yield {"variant": name, "median ms": seconds * 1000, "ratio": seconds / next(iter(medians.values()))}


def start(args: argparse.Namespace) -> Rows:
    here = os.getcwd()
    namespaces = [f"--unshare-{kind}" for kind in ("user", "pid", "ipc", "uts", "net")]
    mounts = ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--bind", here, here]
    variants = {"bwrap": ["bwrap", *namespaces, *mounts, "true"], "errand": [*ERRAND, "--", "true"]}
    if shutil.which("srt"):
        network: dict[str, list[str]] = {"allowedDomains": [], "deniedDomains": []}
        files = {"denyRead": [], "allowWrite": ["."], "denyWrite": []}
        Path("../srt.json").write_text(json.dumps({"network": network, "filesystem": files}))
        variants["srt"] = ["srt", "--settings", "../srt.json", "true"]
    else:
        print("skipping srt: not on PATH", file=sys.stderr)
    yield from race(variants, args.samples or 50)


def download(args: argparse.Namespace) -> Rows:
    block = random.Random(1).randbytes(1 << 20)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Length", str(len(block) * args.mib))
            self.end_headers()
            for _ in range(args.mib):
                self.wfile.write(block)

        def log_message(self, format: str, *args: object) -> None:
            pass

    # A sandbox takes 127.0.0.1 for its own, and would not ask the proxy.
    with ThreadingHTTPServer(("127.0.0.2", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.2:{server.server_port}"
        curl = ["curl", "-fsS", "-o", "/dev/null", f"http://{host}/"]
        inside = [*ERRAND, "--allow", host, "--", *curl]
        variants = {"direct": [*curl, "--noproxy", "*"], "CONNECT": [*inside, "--proxytunnel"], "plain HTTP": inside}
        for row in race(variants, args.samples or 9):
            speed = args.mib * 1000 / float(row["median ms"])
            yield {**row, "MiB/s": speed, "% of direct": 100 / float(row["ratio"])}
        server.shutdown()


def build(args: argparse.Namespace) -> Rows:
    shutil.copytree(
        args.source, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("target", ".git", "node_modules")
    )
    subprocess.run(["cargo", "fetch", "--quiet"], check=True)
    cargo = ["cargo", "build", "--quiet", "--offline", "--target-dir", "target", "--package", args.package]
    # Without overlays the sandbox's caches start empty, and the build fails.
    variants = {"unsandboxed": cargo, "errand": [*ERRAND, "--", *cargo]}
    yield from race(variants, args.samples or 5, lambda: shutil.rmtree("target", ignore_errors=True))


MEASURES = {"start": start, "download": download, "build": build}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measures", nargs="+", choices=MEASURES)
    parser.add_argument("--samples", type=int, help="of each variant [default: 50 starts, 9 downloads, 5 builds]")
    parser.add_argument("--mib", type=int, default=2048, help="the size of the download")
    parser.add_argument("--source", type=os.path.abspath, default=Path(__file__).resolve().parents[1], help="to build")
    parser.add_argument("--package", default="errand-api", help="the crate to build")
    parser.add_argument("--json", action="store_true", help="print one JSON object per row")
    args = parser.parse_args()
    for measure in args.measures:
        with tempfile.TemporaryDirectory(prefix="errand-bench-") as scratch:
            os.environ["ERRAND_HOME"] = f"{scratch}/state"
            os.environ.pop("ERRAND_SOCKET", None)
            os.mkdir(f"{scratch}/project")
            os.chdir(f"{scratch}/project")
            try:
                for row in MEASURES[measure](args):
                    row = {key: round(value, 2) if isinstance(value, float) else value for key, value in row.items()}
                    text = f"{measure:10}" + "  ".join(f"{key}={value!s:11}" for key, value in row.items())
                    print(json.dumps({"measure": measure, **row}) if args.json else text.rstrip(), flush=True)
            finally:
                subprocess.run(["errand", "server", "stop", "--kill"], stdout=DEVNULL, check=False)


if __name__ == "__main__":
    main()
