// Single keys, which work wherever nobody is typing.

import { signal } from "@preact/signals";
import { Dialog } from "./parts/forms.tsx";
import { go } from "./route.ts";

export const helping = signal(false);

function step(by: number) {
  const rows = [...document.querySelectorAll<HTMLElement>(".row")];
  const at = rows.findIndex((row) => row.hasAttribute("aria-current"));
  const row = rows[at < 0 ? 0 : at + by];
  row?.click();
  row?.focus();
}

function press(key: string) {
  const control = document.querySelector<HTMLElement>(`[data-key="${key}"]`);
  control?.focus();
  control?.click();
}

const KEYS: [string, string, () => unknown][] = [
  ["j", "Next task", () => step(1)],
  ["k", "Previous task", () => step(-1)],
  ["r", "Receipt", () => press("r")],
  ["d", "Diff", () => press("d")],
  ["t", "Terminal", () => press("t")],
  ["l", "Log", () => press("l")],
  ["m", "Write a message", () => press("m")],
  ["n", "New task", () => go("#/new")],
  ["i", "Inbox", () => go("#/inbox")],
  ["u", "Usage", () => go("#/usage")],
  ["g", "Task list", () => go("#/")],
  ["/", "Search", () => go("#/search")],
  ["?", "This list", () => (helping.value = true)],
];

export function listenForKeys() {
  addEventListener("keydown", (event) => {
    const target = event.target as HTMLElement;
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || target.closest("dialog")) return;
    if (target.closest("input, textarea, select")) {
      if (event.key === "Escape") target.blur();
      return;
    }
    const action = KEYS.find(([key]) => key === event.key)?.[2];
    if (action) event.preventDefault();
    action?.();
  });
}

export function Help() {
  const close = () => (helping.value = false);
  const others = [
    ["↑ ↓", "Move between a diff's lines"],
    ["Ctrl+Enter", "Send a form"],
    ["Esc", "Leave a field"],
    ["Ctrl+\\", "Give a terminal back"],
  ];
  return (
    <Dialog title="Keys" close={close}>
      <dl class="keys">
        {[...KEYS, ...others].map(([key, meaning]) => (
          <div key={key}>
            <dt>
              <kbd>{key}</kbd>
            </dt>
            <dd>{meaning}</dd>
          </div>
        ))}
      </dl>
      <div class="buttons end">
        <button type="button" onClick={close}>
          Close
        </button>
      </div>
    </Dialog>
  );
}
