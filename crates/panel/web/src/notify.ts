// Browser notifications, and the count in the tab's title.

import { effect, signal } from "@preact/signals";
import { Failure } from "./api/failure.ts";
import type { Terminal } from "./api/schema.ts";
import { waiting } from "./attention.ts";
import { go, taskLink } from "./route.ts";
import { approvals, epoch, terminals } from "./store.ts";
import { isBlocked, isBusy, oneLine, state, subject } from "./words.ts";

const isAllowed = () => "Notification" in window && Notification.permission === "granted";

export const notifying = signal(localStorage.getItem("notify") === "true" && isAllowed());

export async function toggleNotifications() {
  if (!notifying.value && !isAllowed()) await window.Notification?.requestPermission();
  if (!notifying.value && !isAllowed()) {
    const hint = "allow them in its settings for this site";
    throw new Failure({ kind: "denied", message: "the browser does not allow notifications", hint });
  }
  notifying.value = !notifying.value;
  localStorage.setItem("notify", String(notifying.value));
}

/** The tag makes one notification of those from several tabs. */
function notify(tag: string, title: string, body: string, link: string) {
  if (!notifying.peek() || document.hasFocus()) return;
  const notification = new Notification(title, { body, tag, icon: "/icon.svg" });
  notification.onclick = () => {
    window.focus();
    go(link);
    notification.close();
  };
}

function isNews(now: Terminal, before?: Terminal) {
  if (isBlocked(now)) return !before || !isBlocked(before);
  return now.task && !now.parent && !isBusy(now) && before && (isBusy(before) || before.task?.turn !== now.task.turn);
}

export function startNotifying() {
  let known: ReadonlyMap<string, Terminal> | undefined;
  let asked = new Set<string>();
  effect(() => {
    document.title = waiting.value ? `(${waiting.value}) Errand` : "Errand";
  });
  effect(() => {
    if (!epoch.value) return;
    for (const [id, now] of terminals.value) {
      if (!known || now === known.get(id) || !isNews(now, known.get(id))) continue;
      notify(`${id} ${now.revision}`, `${now.name ?? id}: ${state(now)[0]}`, subject(now), taskLink(id));
    }
    for (const { id, asker, request } of approvals.value) {
      if (known && !asked.has(id)) notify(id, `${asker} needs an approval`, oneLine(request), "#/inbox");
    }
    known = terminals.value;
    asked = new Set(approvals.value.map(({ id }) => id));
  });
}
