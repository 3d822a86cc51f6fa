"""How terminals.py drives each program that it compares."""

import json
import os
import signal
import subprocess
import tempfile
import termios
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

COLS, ROWS, HISTORY, TIMEOUT = 120, 40, 10_000, 30
IDLE = "exec sleep 600"


def until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.0005)


def receive(fd: int) -> bytes:
    signal.alarm(TIMEOUT)  # A watchdog, because subprocess's own timeouts poll and would skew timings.
    return os.read(fd, 65536)


class Mux:
    """One program under test. Its terminals run shell scripts, paced through two FIFOs."""

    name: str
    program: str
    lacks: tuple[str, ...] = ()
    pause = 0.0  # Untimed rest between commands.

    def __init__(self, stack: ExitStack) -> None:
        self.stack, self.count = stack, 0
        self.dir = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="terminals-")))
        scratch = ["HOME", "TMPDIR", "XDG_RUNTIME_DIR", "SCREENDIR", "ZELLIJ_SOCKET_DIR", "ERRAND_HOME"]
        self.env = dict.fromkeys(scratch, str(self.dir)) | {
            "PATH": os.environ["PATH"],
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/sh",
        }
        self.go, self.done = self.fifo("go"), self.fifo("done")
        self.setup()
        stack.callback(self.stop)

    def fifo(self, name: str) -> int:
        os.mkfifo(self.dir / name)
        fd = os.open(self.dir / name, os.O_RDWR)
        self.stack.callback(os.close, fd)
        return fd

    def file(self, name: str, text: str) -> str:
        (self.dir / name).write_text(text)
        return str(self.dir / name)

    def argv(self, *args: str) -> list[str]:
        return [self.program, *args]

    def cli(self, *args: str, check: bool = True, stdin: int = DEVNULL) -> str:
        signal.alarm(TIMEOUT)
        result = subprocess.run(
            self.argv(*args),
            env=self.env,
            cwd=self.dir,
            stdin=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if check and result.returncode:
            raise RuntimeError(f"{result.args}: {result.stderr or result.stdout}")
        return result.stdout

    def spawn(self, argv: list[str], **options: Any) -> subprocess.Popen[bytes]:
        child = subprocess.Popen(argv, env=self.env, cwd=self.dir, **options)
        self.stack.callback(child.wait)
        self.stack.callback(child.kill)
        return child

    def pty(self, argv: list[str] | None = None) -> tuple[int, int]:
        ends = master, slave = os.openpty()
        for fd in ends:
            self.stack.callback(os.close, fd)
        termios.tcsetwinsize(master, (ROWS, COLS))
        if argv:
            self.spawn(argv, preexec_fn=lambda: os.login_tty(slave))
        return ends

    def hold(self, argv: list[str]) -> None:
        """Run `argv` in a pty whose output is discarded until `release`."""
        self.master, _ = self.pty(argv)
        self.drain = self.spawn(["cat"], stdin=self.master, stdout=DEVNULL)

    def release(self) -> int:
        self.drain.kill()
        self.drain.wait()
        return self.master

    def open(self, body: str) -> str:
        """Start a terminal and wait until its script runs."""
        self.count += 1
        name = f"t{self.count:04}"
        script = self.file(f"{name}.sh", f"cd '{self.dir}'\necho >done\n{body}\n")
        began = time.perf_counter()
        self.start(name, script)
        self.start_seconds = time.perf_counter() - began
        receive(self.done)
        self.running_seconds = time.perf_counter() - began
        self.settle(name)
        return name

    def setup(self) -> None: ...
    def settle(self, name: str) -> None:
        time.sleep(self.pause)

    def start(self, name: str, script: str) -> None:
        raise NotImplementedError

    def ls(self) -> object:
        raise NotImplementedError

    def read(self, name: str) -> str:
        raise NotImplementedError

    def keys(self, name: str) -> object:
        raise NotImplementedError

    def attach(self, name: str) -> int:
        raise NotImplementedError

    def kill(self, name: str) -> object: ...
    def pids(self) -> list[int]:
        raise NotImplementedError

    def stop(self) -> object: ...


class Bare(Mux):
    """A pty and a reader that discards: the limit the kernel sets."""

    name, program = "bare", "sh"
    lacks: tuple[str, ...] = ("start", "list", "read", "keys", "flooded-echo", "idle", "idle-memory", "history-memory")

    def start(self, name: str, script: str) -> None:
        self.hold(self.argv(script))

    def attach(self, name: str) -> int:
        return self.release()

    def pids(self) -> list[int]:
        return [self.drain.pid]


class BareRaw(Bare):
    """The same without the kernel's newline translation (ONLCR), to show what that costs."""

    name, lacks = "bare-raw", (*Bare.lacks, "echo")

    def start(self, name: str, script: str) -> None:
        self.hold(self.argv("-c", f"stty -opost; . '{script}'"))


class Tmux(Mux):
    name = program = "tmux"

    def setup(self) -> None:
        self.file("conf", f"set -g history-limit {HISTORY}\nset -g status off\nset -s exit-empty off\n")

    def argv(self, *args: str) -> list[str]:
        return ["tmux", "-S", f"{self.dir}/socket", "-f", "conf", *args]

    def start(self, name: str, script: str) -> None:
        self.cli("new", "-d", "-s", name, "-x", str(COLS), "-y", str(ROWS), "sh", script)

    def ls(self) -> object:
        return self.cli("ls")

    def read(self, name: str) -> str:
        return self.cli("capture-pane", "-p", "-t", name)

    def keys(self, name: str) -> object:
        return self.cli("send-keys", "-t", name, "x", "Enter")

    def attach(self, name: str) -> int:
        return self.pty(self.argv("attach", "-t", name))[0]

    def kill(self, name: str) -> object:
        return self.cli("kill-session", "-t", name)

    def pids(self) -> list[int]:
        return [int(self.cli("display", "-p", "#{pid}"))]

    def stop(self) -> object:
        return self.cli("kill-server", check=False)


class Screen(Mux):
    """One process per terminal. Its CLI returns without waiting for the work to be done."""

    name = program = "screen"

    def start(self, name: str, script: str) -> None:
        self.cli("-U", "-c", "/dev/null", "-h", str(HISTORY), "-dmS", name, "sh", script)

    def settle(self, name: str) -> None:  # A detached terminal is 80x24 until a client has attached.
        client = self.attach(name)
        while b"\x1b[?1049h" not in receive(client):
            pass
        self.cli("-S", name, "-X", "detach")
        while b"detached" not in receive(client):
            pass

    def read(self, name: str) -> str:
        out = Path(self.file("dump", ""))
        self.cli("-S", name, "-p", "0", "-X", "hardcopy", str(out))
        until(lambda: out.read_bytes().count(b"\n") >= ROWS, "screen's hardcopy")
        return out.read_text(errors="replace")

    def ls(self) -> object:
        return self.cli("-ls", check=False)

    def keys(self, name: str) -> object:
        return self.cli("-S", name, "-p", "0", "-X", "stuff", "x\r")

    def attach(self, name: str) -> int:
        return self.pty(self.argv("-U", "-r", name))[0]

    def kill(self, name: str) -> None:
        self.cli("-S", name, "-X", "quit")
        until(lambda: not list(self.dir.glob(f"*.{name}")), "screen to quit")

    def pids(self) -> list[int]:
        return [int(p.stem) for p in self.dir.glob("[0-9]*.t*")]

    def stop(self) -> None:
        for socket in self.dir.glob("[0-9]*.t*"):
            self.kill(socket.suffix[1:])


class Zellij(Mux):
    """One tab per terminal. 0.43 cannot size or read a detached pane, so a client stays attached
    (not counted), and commands act on the newest tab."""

    name = program = "zellij"
    pause = 0.05  # Its server can hang when commands come back to back.

    def setup(self) -> None:
        off = ["show_startup_tips", "show_release_notes", "pane_frames", "session_serialization"]
        config = "".join(f"{option} false\n" for option in off) + f"scroll_buffer_size {HISTORY}\n"
        self.env["ZELLIJ_CONFIG_FILE"] = self.file("config.kdl", config)
        self.hold(self.argv("-n", self.layout(self.file("first.sh", f"echo >{self.dir}/done; {IDLE}"))))
        receive(self.done)

    def layout(self, script: str) -> str:
        return self.file("layout.kdl", f'layout {{ pane command="sh" {{ args "{script}"; }}; }}')

    def read(self, name: str) -> str:
        self.cli("action", "dump-screen", self.file("dump", ""))
        return (self.dir / "dump").read_text(errors="replace")

    def argv(self, *args: str) -> list[str]:
        return ["zellij", "-s", "bench", *args]

    def start(self, name: str, script: str) -> None:
        self.cli("action", "new-tab", "-l", self.layout(script))

    def ls(self) -> object:
        return self.cli("action", "query-tab-names")

    def keys(self, name: str) -> object:
        return self.cli("action", "write-chars", "x\r")

    def attach(self, name: str) -> int:
        return self.release()

    def kill(self, name: str) -> object:
        return self.cli("action", "close-tab")

    def pids(self) -> list[int]:
        found = subprocess.check_output(["pgrep", "-f", f"zellij --server {self.dir}/"])
        return [int(pid) for pid in found.split()]

    def stop(self) -> None:
        for pid in self.pids():
            os.kill(pid, signal.SIGKILL)


class Shpool(Mux):
    """Cannot read or type from outside, so its throughput ends when the program does."""

    name = program = "shpool"
    lacks = ("read", "keys")
    pause = 0.05  # It sizes a terminal just after starting the program.

    def setup(self) -> None:
        self.file(
            "conf",
            f"output_spool_lines = {HISTORY}\nvt100_output_spool_width = {COLS}\n"
            'prompt_prefix = ""\nnodaemonize = true\n',
        )
        self.daemon = self.spawn(self.argv("daemon"), stdout=DEVNULL, stderr=DEVNULL)
        self.tty = self.pty()[1]  # A new terminal takes its size from the client's stdin.
        until((self.dir / "socket").exists, "shpool's daemon")

    def argv(self, *args: str) -> list[str]:
        return ["shpool", "-s", f"{self.dir}/socket", "-c", "conf", *args]

    def start(self, name: str, script: str) -> None:
        self.cli("attach", "-b", "-d", ".", "-c", f"sh '{script}'", name, stdin=self.tty)

    def ls(self) -> object:
        return self.cli("list")

    def attach(self, name: str) -> int:
        return self.pty(self.argv("attach", "-f", name))[0]

    def kill(self, name: str) -> object:
        return self.cli("kill", name)

    def pids(self) -> list[int]:
        return [self.daemon.pid]


class Errand(Mux):
    name = program = "errand"

    def start(self, name: str, script: str) -> None:
        self.cli("run", "--name", name, "--size", f"{COLS}x{ROWS}", "--", "sh", script)

    def ls(self) -> object:
        return self.cli("ls")

    def read(self, name: str) -> str:
        return self.cli("read", name)

    def keys(self, name: str) -> object:
        return self.cli("keys", name, "x", "Enter")

    def attach(self, name: str) -> int:
        return self.pty(self.argv("attach", name))[0]

    def kill(self, name: str) -> object:
        return self.cli("kill", name)

    def pids(self) -> list[int]:
        return list(json.loads(self.cli("server", "status", "--json"))["pids"])

    def stop(self) -> object:
        return self.cli("server", "stop", "--kill", check=False)
