#!/usr/bin/env python3
"""Measure `errand mcp`: the size of its tool list, the time to list tasks, and the CPU that waiting clients cost.

`errand` comes from PATH. The CPU is that of the MCP process, the server and the keeper, from the kernel's scheduler.
"""

import argparse
import http.client
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles
from typing import Any
from urllib.parse import urlsplit

Ask = Callable[[str, dict[str, Any]], bytes]
GREETING = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


def request(method: str, params: dict[str, Any]) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"


def call(ask: Ask, tool: str, **arguments: Any) -> Any:
    result = json.loads(ask("tools/call", {"name": tool, "arguments": arguments}))["result"]
    assert not result["isError"], result
    return result["structuredContent"]


def piped(process: subprocess.Popen[bytes]) -> Ask:
    def ask(method: str, params: dict[str, Any]) -> bytes:
        assert process.stdin and process.stdout
        process.stdin.write(request(method, params))
        process.stdin.flush()
        return process.stdout.readline()

    ask("initialize", GREETING)
    return ask


class Remote:
    def __init__(self, url: str, token: str) -> None:
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc)
        self.headers = {
            "authorization": f"Bearer {token}",
            "accept": "application/json, text/event-stream",
            "content-type": "application/json",
        }

    def begin(self, method: str, params: dict[str, Any]) -> None:
        self.connection.request("POST", "/mcp", request(method, params), self.headers)

    def ask(self, method: str, params: dict[str, Any]) -> bytes:
        self.begin(method, params)
        return self.connection.getresponse().read()


def listing(ask: Ask, tasks: int, rounds: int) -> str:
    for number in range(tasks):
        call(ask, "close", id=call(ask, "delegate", agent="shell", prompt=f"echo task {number}")["id"])
    arguments = {"all": True, "limit": tasks}
    assert len(call(ask, "list", **arguments)["items"]) == tasks
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        ask("tools/call", {"name": "list", "arguments": arguments})
        times.append((time.perf_counter() - began) * 1e3)
    return f"median={median(times):.2f} ms  p95={quantiles(times, n=20)[-1]:.2f} ms"


def cpu_ms(pids: list[int]) -> float:
    files = (file for pid in pids for file in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return sum(int(file.read_text().split()[0]) for file in files) / 1e6


def waiting(url: str, token: str, pids: list[int], clients: int, seconds: float) -> str:
    """A sandbox's watchdog works whether or not anyone waits, so the task alone is measured too."""

    def spent() -> float:
        # Threads that have served a request end after ten seconds, and take their counts with them.
        time.sleep(11)
        before = cpu_ms(pids)
        time.sleep(seconds)
        return cpu_ms(pids) - before

    own = Remote(url, token).ask
    task = call(own, "delegate", agent="shell", prompt="sleep 3600", wait=0)["id"]
    alone = spent()
    waiters = [Remote(url, token) for _ in range(clients)]
    for waiter in waiters:
        waiter.begin("tools/call", {"name": "wait", "arguments": {"ids": [task], "wait": 3600}})
    together = spent()
    call(Remote(url, token).ask, "interrupt", id=task)
    for waiter in waiters:
        assert json.load(waiter.connection.getresponse())["result"]["structuredContent"]["outcome"] == "cancelled"
    return f"cpu in {seconds:g} s: {together:.2f} ms; with no client {alone:.2f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--clients", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=10)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="mcp-") as scratch:
        for name in ["home", "project"]:
            Path(scratch, name).mkdir()
        env = {"PATH": os.environ["PATH"], "HOME": f"{scratch}/home", "ERRAND_HOME": f"{scratch}/state"}

        def start(*argv: str) -> subprocess.Popen[bytes]:
            pipe = subprocess.PIPE
            return subprocess.Popen(["errand", *argv], cwd=f"{scratch}/project", env=env, stdin=pipe, stdout=pipe)

        def output(*argv: str) -> str:
            return start(*argv).communicate()[0].decode().strip()

        with start("mcp") as local, start("mcp", "--http", "0") as served:
            try:
                assert served.stdout
                ask, url = piped(local), served.stdout.readline().decode().strip()
                token = output("token", "add", "bench", "--rate", "100000")
                print(f"tool list  {len(ask('tools/list', {}))} bytes", flush=True)
                print(f"list {args.tasks} tasks, stdio  {listing(ask, args.tasks, args.rounds)}", flush=True)
                remote = Remote(url, token).ask
                print(f"list {args.tasks} tasks, http   {listing(remote, args.tasks, args.rounds)}", flush=True)
                pids = [served.pid, *json.loads(output("server", "status", "--json"))["pids"]]
                print(f"{args.clients} clients wait  {waiting(url, token, pids, args.clients, args.seconds)}")
            finally:
                served.terminate()
                output("server", "stop", "--kill")


if __name__ == "__main__":
    main()
