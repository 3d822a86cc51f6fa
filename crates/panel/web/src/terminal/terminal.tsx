import { useEffect, useRef, useState } from "preact/hooks";
import { connect, sleep } from "../api/connection.ts";
import { Failure } from "../api/failure.ts";
import type { Size, Terminal } from "../api/schema.ts";
import { Empty, Problem } from "../parts/notice.tsx";
import { go, taskLink } from "../route.ts";
import { call, epoch, put } from "../store.ts";
import { hasEnded } from "../words.ts";
import type { Screen } from "./screen.ts";
import { attach, type Viewer } from "./viewer.ts";

/** How many lines of history an ended terminal shows. */
const HISTORY = 1000;
/** Starts afresh, in order with what was written before. */
const RESET = "\x1bc";

/** Another viewer can resize the terminal, which no event tells. */
function useFreshRecord(terminal: Terminal) {
  const isLive = terminal.life === "running";
  useEffect(() => {
    if (!isLive) return;
    const { call, close } = connect();
    (async () => {
      for (let record: Terminal | undefined = terminal; record; await sleep(100)) {
        [record] = (await call("terminal.wait", { ids: [record.id], until: { changed: record.revision } })).terminals;
        if (record) put(record);
      }
    })().catch(() => {});
    return close;
  }, [terminal.id, isLive, epoch.value]);
}

function Live({ terminal, size }: { terminal: Terminal; size: Size }) {
  const { id, life, pid } = terminal;
  const frame = useRef<HTMLDivElement>(null);
  const toggle = useRef<HTMLButtonElement>(null);
  const viewer = useRef<Viewer>(null);
  const [screen, setScreen] = useState<Screen>();
  const [room, setRoom] = useState("");
  const [failure, setFailure] = useState<Failure>();
  const [mode, setMode] = useState<"watch" | "type" | "displaced">("watch");
  const types = mode === "type" && life === "running";
  const fail = (cause: unknown) => Failure.of(cause).kind !== "disconnected" && setFailure(Failure.of(cause));
  useFreshRecord(terminal);

  useEffect(() => {
    const parent = frame.current as HTMLElement;
    const opened = import("./screen.ts").then(({ openScreen }) =>
      parent.isConnected ? openScreen(parent) : undefined,
    );
    opened.then(setScreen, fail);
    let settling: ReturnType<typeof setTimeout>;
    const observer = new ResizeObserver(() => {
      clearTimeout(settling);
      settling = setTimeout(() => setRoom(`${parent.offsetWidth} ${parent.offsetHeight}`), 100);
    });
    setRoom(`${parent.offsetWidth} ${parent.offsetHeight}`);
    observer.observe(parent, { box: "border-box" });
    return () => {
      observer.disconnect();
      opened.then((screen) => screen?.dispose());
    };
  }, []);

  // The keyboard is taken only by a press of the button: never again by itself, as after a lost connection.
  useEffect(() => setMode("watch"), [epoch.value, pid]);

  useEffect(() => {
    if (!screen) return;
    let isCurrent = true;
    setFailure(undefined);
    screen.xterm.write(RESET);
    if (hasEnded(terminal)) {
      screen.resize(screen.room());
      screen.xterm.attachCustomKeyEventHandler(() => false);
      screen.xterm.attachCustomWheelEventHandler(() => true);
      call("terminal.read", { id, lines: HISTORY, markup: "ansi" }).then(({ lines }) => {
        if (isCurrent) screen.xterm.write(`\x1b[?25l${lines.join("\r\n") || "It printed nothing."}`);
      }, fail);
      return () => (isCurrent = false);
    }
    const attached = attach(screen, id, screen.resize(types ? screen.room() : size), !types);
    viewer.current = attached;
    if (types) screen.xterm.focus();
    attached.parting.then(
      (parting) => {
        if (!isCurrent || !types) return;
        setMode(parting === "taken-over" ? "displaced" : "watch");
        toggle.current?.focus();
      },
      (cause) => isCurrent && fail(cause),
    );
    return () => {
      isCurrent = false;
      attached.leave();
    };
  }, [screen, types, life, pid, room, types || `${size.cols} ${size.rows}`, epoch.value]);

  const takeOver = () => {
    // Without the tab in the address, the page would move on to the receipt under the person's hands.
    go(taskLink(id, "terminal"), true);
    setMode(types ? "watch" : "type");
  };
  const status = {
    type: "You have the keyboard. Ctrl+\\ gives it back.",
    watch: "Watching.",
    displaced: "Another viewer took over. Watching.",
  }[mode];
  return (
    <div class="console">
      <div class="buttons">
        {life === "running" && (
          <>
            <button type="button" ref={toggle} onClick={takeOver}>
              {types ? "Give back" : "Take over"}
            </button>
            <button type="button" onClick={() => viewer.current?.page("up")}>
              Older
            </button>
            <button type="button" onClick={() => viewer.current?.page("down")}>
              Newer
            </button>
          </>
        )}
        <span role="status" class="quiet">
          {life === "running"
            ? status
            : life === "queued"
              ? "Its program has not started yet."
              : "Its program has ended."}
        </span>
      </div>
      <Problem failure={failure} />
      <div class={types ? "frame typing" : "frame"}>
        <div class="screen" ref={frame} />
      </div>
    </div>
  );
}

export function TerminalTab({ terminal }: { terminal: Terminal }) {
  return terminal.size ? (
    <Live terminal={terminal} size={terminal.size} />
  ) : (
    <Empty title="This program has no screen" />
  );
}
