// One attachment to a terminal. It has a connection of its own, so that closing that detaches it.

import { connect } from "../api/connection.ts";
import type { Methods, Size } from "../api/schema.ts";
import type { Screen } from "./screen.ts";

/** Shift+PageUp and Shift+PageDown, at which the server shows history. */
const PAGES = { up: "\x1b[5;2~", down: "\x1b[6;2~" };
/** How far the wheel turns for a page, in pixels. */
const WHEEL = 240;

export interface Viewer {
  parting: Promise<Methods["terminal.attach"]["result"]>;
  page(direction: keyof typeof PAGES): void;
  leave(): void;
}

export function attach({ xterm }: Screen, id: string, size: Size, observe: boolean): Viewer {
  const { call, close } = connect();
  const opened = call("stream.open", { kind: "duplex" });
  let hasLeft = false;
  // One write at a time keeps a long paste and the keys after it in order.
  let writing: Promise<unknown> = opened;
  const write = (bytes: Uint8Array) => {
    writing = writing
      .then(async () => call("stream.write", { stream: await opened, data: bytes.toBase64() }))
      .catch(() => {});
  };
  const type = (text: string) => write(new TextEncoder().encode(text));
  const listeners = observe
    ? []
    : [xterm.onData(type), xterm.onBinary((text) => write(Uint8Array.from(text, (byte) => byte.charCodeAt(0))))];

  xterm.attachCustomKeyEventHandler((event) => {
    const direction = event.shiftKey && ({ PageUp: "up", PageDown: "down" } as const)[event.key];
    if (direction && event.type === "keydown") type(PAGES[direction]);
    // A watcher's keys, Tab among them, are the page's.
    return !direction && !observe;
  });
  let turned = 0;
  xterm.attachCustomWheelEventHandler((event) => {
    if (xterm.modes.mouseTrackingMode !== "none") return true;
    turned += event.deltaY;
    if (Math.abs(turned) >= WHEEL) type(PAGES[turned < 0 ? "up" : "down"]);
    turned %= WHEEL;
    return false;
  });

  async function paint(stream: number) {
    for (;;) {
      const { data, end } = await call("stream.read", { stream });
      // Waiting until it is drawn lets the server skip frames for a slow page.
      if (!hasLeft) await new Promise<void>((drawn) => xterm.write(Uint8Array.fromBase64(data), drawn));
      if (end) return;
    }
  }

  return {
    parting: opened.then((stream) => {
      paint(stream).catch(() => {});
      return call("terminal.attach", { id, stream, size, observe });
    }),
    page: (direction) => type(PAGES[direction]),
    leave() {
      hasLeft = true;
      for (const listener of listeners) listener.dispose();
      close();
    },
  };
}
