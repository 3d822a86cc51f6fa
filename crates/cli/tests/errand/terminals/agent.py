"""An input box like an agent's: it takes an Enter within 150 ms of pasted text for a line break.

It appends each submission to the file `submitted`, as JSON. With `reports`, it has a status: it asks a question on
`ask`, and gives no sign of `ignore`.
"""

import json
import os
import sys
import time
import tty

tty.setraw(0)
say = lambda text: os.write(1, text.encode())
report = lambda state: "reports" in sys.argv and say(f"\x1b]7501;state={state}\a")
report("idle")
say("\x1b[?2004hready\r\n")
unread, box, pasted, asking = b"", b"", 0, False
while chunk := os.read(0, 65536):
    unread += chunk
    while unread:
        if unread.startswith(b"\x1b[200~"):
            if not unread.endswith(b"\x1b[201~") and b"\x1b[201~" not in unread[-70000:]:
                break
            text, _, unread = unread[6:].partition(b"\x1b[201~")
            box, pasted = box + text, time.monotonic()
            continue
        key, unread = unread[:1], unread[1:]
        if asking:
            asking = False
            report("done")
        elif key == b"\x15":
            box = b""
        elif key != b"\r":
            box += key
            os.write(1, key)
        elif time.monotonic() - pasted < 0.15:
            box += b"\n"
        else:
            with open("submitted", "a") as submitted:
                print(json.dumps(box.decode(), ensure_ascii=False), file=submitted)
            if asking := box == b"ask":
                say("Delete everything? y/n")
                report("blocked:kind=question")
            elif box != b"ignore":
                report("working")
                report("done")
            box = b""
