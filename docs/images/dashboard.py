#!/usr/bin/env python3
"""Make dashboard.png: run the real dashboard in an errand terminal, over scripted tasks, and draw its screen.

It needs `errand` on PATH, Pillow, pyte and the DejaVu fonts.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import pyte
from PIL import Image, ImageDraw, ImageFont

CELL, PAD = (9, 19), 12
COLOURS = {
    "default": "d8dee9",
    "red": "f2777a",
    "green": "8fd19e",
    "brown": "f0c674",
    "blue": "81a9e0",
    "cyan": "7fd0dc",
}
COLOURS |= dict(zip(["cd0000", "00cd00", "cdcd00", "0000ee", "00cdcd"], list(COLOURS.values())[1:]))
PAPER = "1b1f27"

RETRY = """\
#[tokio::test]
async fn retries_three_times() {
    let server = Flaky::failing(2);
    let call = spawn(fetch(&server));
    sleep(Duration::from_millis(350)).await;
    assert!(call.is_finished());
    assert_eq!(server.calls(), 3);
}
"""
AGENT = r"""
case $1 in
*flaky*) sed -i 's/tokio::test/&(start_paused = true)/; s/    sleep.*/    advance(BACKOFF * 3).await;/' src/retry.rs
    printf 'Retries back off by 100 ms each.\n' > NOTES.md
    echo 'The test raced with the back-off timer. It now uses the paused clock, and passes on every run.';;
*changelog*) echo '# 1.4' > CHANGELOG.md; echo 'Added the notes for 1.4.';;
*Stripe*) errand exec --allow api.stripe.com -- true;;
*checkout*) errand do demo 'write tests for the cart' --bg; errand do demo 'port the coupon rules' --bg; sleep 600;;
*Postgres*) echo 'No database is running.' >&2; exit 1;;
*Explain*) echo 'Sessions are signed cookies.';;
*) sleep 600;;
esac
"""


class Demo:
    def __init__(self, scratch: Path) -> None:
        self.project = scratch / "home/shop"
        self.env = {"PATH": os.environ["PATH"], "HOME": f"{scratch}/home", "ERRAND_HOME": f"{scratch}/state"}
        (self.project / "src").mkdir(parents=True)
        (self.project / "src/retry.rs").write_text(RETRY)
        (scratch / "state").mkdir()
        agent = f"[agents.demo]\ncommand = ['sh', '-c', '''{AGENT}''', 'sh', '{{prompt}}']\n"
        (scratch / "state/config.toml").write_text(agent)

    def errand(self, *argv: str) -> str:
        done = subprocess.run(["errand", *argv], cwd=self.project, env=self.env, capture_output=True, check=False)
        return done.stdout.decode()

    def populate(self) -> None:
        self.errand("do", "demo", "Explain how sessions are stored")
        self.errand("run", "--name", "dev", "--", "sh", "-c", "sleep 600")
        self.errand("do", "demo", "Migrate the orders to Postgres")
        self.errand("do", "demo", "Update the changelog")
        self.errand("do", "demo", "Fix the flaky retry test", "--check", "grep -q paused src/retry.rs")
        self.errand("do", "demo", "Rewrite the checkout flow", "--bg")
        time.sleep(2)
        self.errand("do", "demo", "Upgrade the Stripe client", "--bg", "--ask")
        time.sleep(2)

    def shoot(self, terminal: str, cols: int, rows: int, path: Path) -> None:
        time.sleep(1)
        screen = pyte.Screen(cols, rows)
        # Pyte knows no faint text, so blinking stands in for it.
        text = self.errand("read", terminal, "--ansi").rstrip("\n").replace("\n", "\r\n")
        pyte.Stream(screen).feed(text.replace("[0;2", "[0;5").replace("[0;1;2", "[0;1;5"))
        draw(screen).quantize(128, dither=Image.Dither.NONE).save(path, optimize=True)


def draw(screen: pyte.Screen) -> Image.Image:
    fonts = [ImageFont.truetype(f"DejaVuSansMono{weight}.ttf", 15) for weight in ("", "-Bold")]
    paper, (width, height) = bytes.fromhex(PAPER), CELL
    image = Image.new("RGB", (screen.columns * width + 2 * PAD, screen.lines * height + 2 * PAD), tuple(paper))
    pen = ImageDraw.Draw(image)
    for row in range(screen.lines):
        for col in range(screen.columns):
            cell, x, y = screen.buffer[row][col], PAD + col * width, PAD + row * height
            ink = tuple(bytes.fromhex(COLOURS.get(cell.fg, COLOURS["default"])))
            if cell.blink:
                ink = tuple((one + other) // 2 for one, other in zip(ink, paper))
            if cell.reverse:
                pen.rectangle((x, y, x + width - 1, y + height - 1), ink)
                ink = tuple(paper)
            pen.text((x, y), cell.data, ink, fonts[cell.bold])
    return image


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="dashboard-") as folder:
        demo = Demo(Path(folder))
        try:
            demo.populate()
            # The dashboard runs in another session, so that it does not list itself.
            viewer = Demo(Path(folder) / "viewer")
            try:
                home = [f"--env={name}={demo.env[name]}" for name in ("HOME", "ERRAND_HOME")]
                viewer.errand("run", "--size", "120x22", "--cwd", str(demo.project), *home, "--", "errand")
                viewer.errand("wait", "t1", "--output", "Needs you")
                viewer.errand("keys", "t1", "j", "Tab")
                viewer.shoot("t1", 120, 22, Path(__file__).with_suffix(".png"))
            finally:
                viewer.errand("server", "stop", "--kill")
        finally:
            demo.errand("server", "stop", "--kill")
