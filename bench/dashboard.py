#!/usr/bin/env python3
"""Time the dashboard on a 140x40 terminal, with many tasks and a long diff. `errand` comes from PATH.

Each time runs from the cause (a process's start, or a key) to the last byte of the frame that shows it.
A change is a rename, so its time includes starting `errand rename` and storing the new name.
"""

import argparse
import os
import select
import subprocess
import tempfile
import termios
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

# Every frame ends by hiding the cursor.
FRAME_END = b"\x1b[?25l"


class Session:
    def __init__(self, scratch: Path) -> None:
        self.project = scratch / "project"
        self.env = {"PATH": os.environ["PATH"], "HOME": f"{scratch}/home", "ERRAND_HOME": f"{scratch}/state"}
        for folder in (self.project, scratch / "home"):
            folder.mkdir()
        (self.project / "notes").write_text("one\n")

    def start(self, *argv: str, tty: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
        return subprocess.Popen(["errand", *argv], cwd=self.project, env=self.env, stdin=tty, stdout=tty, stderr=tty)

    def run(self, *argv: str) -> None:
        if self.start(*argv).wait() != 0:
            raise RuntimeError(f"errand {argv[0]} failed")


class Dashboard:
    def __init__(self, session: Session) -> None:
        self.tty, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (40, 140))
        self.process = session.start(tty=theirs)
        os.close(theirs)

    def frame(self, text: bytes, began: float) -> float:
        """Milliseconds from `began` to the end of a frame that paints `text`."""
        received = b""
        while FRAME_END not in received[received.find(text) :] or text not in received:
            if not select.select([self.tty], [], [], 60)[0]:
                raise TimeoutError(f"{text!r} was never shown")
            received += os.read(self.tty, 65536)
        return (time.perf_counter() - began) * 1e3

    def press(self, key: bytes, text: bytes = b"") -> float:
        self.settle()
        began = time.perf_counter()
        os.write(self.tty, key)
        return self.frame(text, began)

    def settle(self) -> None:
        while select.select([self.tty], [], [], 0.05)[0]:
            os.read(self.tty, 65536)

    def cpu(self) -> float:
        """Milliseconds."""
        threads = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e6

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()
        os.close(self.tty)


def measure(session: Session, args: argparse.Namespace) -> None:
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda n: session.run("do", "shell", f"echo {n} >> notes"), range(args.tasks - 1)))
    session.run("do", "shell", f"seq -f 'let line_%g = compute(&input, options);' {args.lines} > long.rs")
    newest = f"t{args.tasks}"
    samples: dict[str, list[float]] = defaultdict(list)
    for number in range(args.rounds):
        began = time.perf_counter()
        board = Dashboard(session)
        try:
            # The list is up, and the first task's receipt beside it.
            samples["usable"].append(board.frame(f"+{args.lines}".encode(), began))
            board.settle()
            name, began = "XZ"[number % 2] * 8, time.perf_counter()
            renaming = session.start("rename", newest, name)
            samples["change shown"].append(board.frame(name.encode(), began))
            renaming.wait()
            samples["next task"] += [board.press(key) for key in (b"j", b"k")]
            samples["diff opened"].append(board.press(b"d", b"line_20"))
            samples["diff scrolled"] += [board.press(key) for key in (b"j", b" ", b"G", b"b", b"k", b"g")]
        finally:
            board.close()
    for what, times in samples.items():
        print(f"{what:14} median {median(times):6.1f} ms   worst {max(times):6.1f} ms")

    session.run("run", "--", "sh", "-c", "echo QUIET; exec sleep 3600")
    board = Dashboard(session)
    try:
        board.frame(b"review", 0)
        board.press(b"G", b"QUIET")
        time.sleep(1)
        before = board.cpu()
        time.sleep(args.idle)
        print(f"{'idle':14} {board.cpu() - before:.2f} ms of CPU in {args.idle:g} s, with a live preview open")
    finally:
        board.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--lines", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--idle", type=float, default=10, help="seconds")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="dashboard-") as scratch:
        session = Session(Path(scratch))
        try:
            print(f"tasks={args.tasks} lines={args.lines}")
            measure(session, args)
        finally:
            session.run("server", "stop", "--kill")


if __name__ == "__main__":
    main()
