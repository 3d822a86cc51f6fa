#!/usr/bin/env python3
"""Compare `errand do shell` with `git worktree add` plus `srt true` (npm: @anthropic-ai/sandbox-runtime).

Programs come from PATH. Each repository is generated from the seed, packed, and has one uncommitted edit. Samples are
interleaved and reported as medians. "first" is errand's first task in a repository, with its server already running.
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

WORDS = ["let", "fn", "self", "match", "return", "value", "request", "cache", "error", "{", "}", "=", "0x7f", "\n"]


class Project:
    def __init__(self, scratch: Path, files: int, seed: int) -> None:
        self.scratch, self.root = scratch, scratch / "project"
        (scratch / "home").mkdir()
        self.env = {"PATH": os.environ["PATH"], "HOME": f"{scratch}/home", "ERRAND_HOME": f"{scratch}/state"}
        rng = random.Random(seed)
        for number in range(files):
            path = self.root / f"part{number // 500}" / f"module{number // 20}" / f"file{number}.rs"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(" ".join(rng.choices(WORDS, k=rng.randint(50, 1200))))
        self.time("git", "init", "-q")
        self.time("git", "add", "-A")
        self.time("git", "-c", "user.name=B", "-c", "user.email=b@example.com", "-c", "gc.auto=0", "commit", "-m", "1")
        self.time("git", "gc", "-q")
        (self.root / "part0/module0/file0.rs").write_text("edited\n")

    def time(self, *argv: str) -> float:
        """Milliseconds."""
        began = time.perf_counter()
        subprocess.run(argv, cwd=self.root, env=self.env, check=True, stdin=subprocess.DEVNULL, capture_output=True)
        return (time.perf_counter() - began) * 1e3


def measure(project: Project, rounds: int) -> dict[str, float]:
    samples: dict[str, list[float]] = defaultdict(list)
    project.time("errand", "server", "start")
    os.sync()
    samples["first"].append(project.time("errand", "do", "shell", "true"))
    for number in range(rounds):
        os.sync()
        samples["errand"].append(project.time("errand", "do", "shell", "true"))
        os.sync()
        samples["with an edit"].append(project.time("errand", "do", "shell", "echo x >> part0/module0/file1.rs"))
        os.sync()
        samples["worktree"].append(project.time("git", "worktree", "add", "--detach", f"{project.scratch}/w{number}"))
        samples["srt"].append(project.time("srt", "true"))
    return {name: median(times) for name, times in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[5_000, 50_000])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    for files in args.files:
        with tempfile.TemporaryDirectory(prefix="tasks-") as scratch:
            project = Project(Path(scratch), files, args.seed)
            try:
                times = measure(project, args.rounds)
            finally:
                project.time("errand", "server", "stop", "--kill")
            ratio = times["errand"] / (times["worktree"] + times["srt"])
            shown = "  ".join(f"{name}={ms:.0f} ms" for name, ms in times.items())
            print(f"files={files}  {shown}  errand/(worktree+srt)={ratio:.2f}", flush=True)


if __name__ == "__main__":
    main()
