#!/usr/bin/env python3
"""Measure what errand adds to an agent's turn, and pages of a long history.

Programs come from PATH, and the model is tests/kit/mock_model.py. Samples are interleaved and reported as medians.
"task" is `errand do claude` on a prompt that edits one file, with the server running. "bare" is the same interactive
Claude Code on a PTY, with a fresh home as a task has, from its start until its Stop hook runs. "receipt" is from the
agent's report that its turn is done until `errand do` has returned. "ls" and "search" are whole commands.
The targets are task/bare under 1.10, a receipt within 100 ms, and a page in under 20 ms.
"""

import argparse
import json
import os
import random
import select
import shlex
import signal
import sqlite3
import subprocess
import sys
import tempfile
import termios
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from statistics import median

from tasks import WORDS, Project

MODEL = Path(__file__).parent.parent / "tests/kit/mock_model.py"
TIMEOUT = 120
# What an agent asks of its terminal as it starts, and may wait for.
REPLIES = {b"\x1b[c": b"\x1b[?62;22c", b"\x1b[6n": b"\x1b[1;1R"}


def errand(project: Project, *argv: str) -> str:
    return subprocess.check_output(["errand", *argv], cwd=project.root, env=project.env, text=True)


def bare(project: Project, prompt: str) -> float:
    """Milliseconds."""
    home = Path(tempfile.mkdtemp(dir=project.scratch))
    state = {"hasCompletedOnboarding": True, "projects": {str(project.root): {"hasTrustDialogAccepted": True}}}
    (home / ".claude.json").write_text(json.dumps(state))
    os.mkfifo(home / "stopped")
    hook = {"type": "command", "command": f"echo > {shlex.quote(str(home))}/stopped"}
    settings = {"hooks": {"Stop": [{"hooks": [hook]}]}, "skipDangerousModePermissionPrompt": True}
    argv = ["claude", "--settings", json.dumps(settings), "--permission-mode", "bypassPermissions", "--", prompt]
    switches = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "IS_SANDBOX"]
    switches.append("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL")
    env = project.env | dict.fromkeys(switches, "1") | {"CLAUDE_CONFIG_DIR": str(home), "TERM": "xterm-256color"}
    with ExitStack() as stack:
        (master, slave), stopped = os.openpty(), os.open(home / "stopped", os.O_RDWR)
        for fd in (master, slave, stopped):
            stack.callback(os.close, fd)
        termios.tcsetwinsize(slave, (40, 120))
        began = time.perf_counter()
        agent = subprocess.Popen(
            ["setsid", "--ctty", *argv], cwd=project.root, env=env, stdin=slave, stdout=slave, stderr=slave
        )
        stack.callback(agent.wait)
        stack.callback(os.killpg, agent.pid, signal.SIGKILL)
        while stopped not in select.select([master, stopped], [], [], 1)[0]:
            if time.perf_counter() - began > TIMEOUT:
                raise TimeoutError("claude did not finish its turn")
            printed = os.read(master, 65536) if select.select([master], [], [], 0)[0] else b""
            os.write(master, b"".join(reply * printed.count(query) for query, reply in REPLIES.items()))
        return (time.perf_counter() - began) * 1e3


def turns(project: Project, rounds: int, think: float) -> dict[str, float]:
    samples: dict[str, list[float]] = defaultdict(list)
    edited = project.root / "part0/module0/file1.rs"
    prompt = f"MOCK_SLEEP {think}\nMOCK_RUN echo x >> {edited.relative_to(project.root)}\nMOCK_TEXT done"
    project.time("errand", "do", "shell", "true")
    for number in range(rounds):
        os.sync()
        samples["task"].append(project.time("errand", "do", "claude", prompt, "--name", f"round{number}"))
        returned = time.time()
        events = map(json.loads, errand(project, "events", "--json").splitlines())
        done = [event["time"] for event in events if event.get("status") == "done"][-1]
        samples["receipt"].append((returned - datetime.fromisoformat(done).timestamp()) * 1e3)
        # Not `rm`: after a deletion, the index has a format that an older SQLite cannot fill.
        project.time("errand", "kill", f"round{number}")
        os.sync()
        size = edited.stat().st_size
        samples["bare"].append(bare(project, prompt))
        if edited.stat().st_size == size:
            raise RuntimeError("the bare agent made no edit")
    return {name: median(times) for name, times in samples.items()}


def fill(project: Project, count: int, seed: int) -> None:
    """Copies one real task's record in the store, and gives each copy a prompt and an answer of its own."""
    model = int(json.loads(errand(project, "do", "--json", "shell", "true"))["id"][1:])
    errand(project, "server", "stop", "--kill")
    rng = random.Random(seed)
    vocabulary = WORDS + [f"name{number}x" for number in range(20_000)]
    weights = [1 / rank for rank in range(1, len(vocabulary) + 1)]
    words = rng.choices(vocabulary, weights, k=1_000_000)
    with closing(sqlite3.connect(project.scratch / "state/sessions/default/store.db")) as db, db:
        rows = {
            table: db.execute(f"SELECT * FROM {table} WHERE id = ?", [model]).fetchone()[1:]
            for table in ("terminals", "tasks")
        }
        for task in range(model + 1, model + 1 + count):
            for table, row in rows.items():
                copy = [cell.replace(f'"t{model}"', f'"t{task}"') if isinstance(cell, str) else cell for cell in row]
                db.execute(f"INSERT INTO {table} VALUES (?{', ?' * len(row)})", [task, *copy])
            for kind, length in (("prompt", 40), ("answer", 300)):
                start = rng.randrange(len(words) - length)
                text = " ".join(words[start : start + length])
                remark = [task, kind, int(time.time()), text]
                seq = db.execute("INSERT INTO remarks VALUES (NULL, ?, 1, ?, ?, ?)", remark).lastrowid
                db.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", [seq, text])
    errand(project, "server", "start")


def pages(project: Project, rounds: int) -> dict[str, float]:
    commands = {
        "ls": ["ls", "--all"],
        "search (common words)": ["search", "request cache"],
        "search (rare word)": ["search", "name9000x"],
        "search (start of a word)": ["search", "nam"],
    }
    for argv in commands.values():
        if not subprocess.check_output(["errand", *argv], env=project.env, stderr=subprocess.DEVNULL):
            raise RuntimeError(f"{argv} found nothing")
    samples = [{name: project.time("errand", *argv) for name, argv in commands.items()} for _ in range(rounds)]
    return {name: median(sample[name] for sample in samples) for name in commands}


def show(times: dict[str, float]) -> str:
    return "  ".join(f"{name}={ms:.1f} ms" for name, ms in times.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=500)
    parser.add_argument("--think", type=float, nargs="*", default=[0, 5], help="seconds before each reply of the model")
    parser.add_argument("--stored", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="agents-"))).resolve()
        model = stack.enter_context(subprocess.Popen([sys.executable, "-B", MODEL], stdout=subprocess.PIPE, text=True))
        stack.callback(model.kill)
        port = model.stdout.readline().strip() if model.stdout else ""
        project = Project(scratch, args.files, args.seed)
        project.env |= {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}", "ANTHROPIC_AUTH_TOKEN": "made-up"}
        stack.callback(project.time, "errand", "server", "stop", "--kill")
        for think in args.think:
            times = turns(project, args.rounds, think)
            print(f"think={think:g} s  {show(times)}  task/bare={times['task'] / times['bare']:.2f}", flush=True)
        fill(project, args.stored, args.seed)
        print(f"stored={args.stored}  {show(pages(project, 10 * args.rounds))}")


if __name__ == "__main__":
    main()
