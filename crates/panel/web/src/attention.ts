// What needs a person, in the order that it does.

import { computed } from "@preact/signals";
import type { Terminal } from "./api/schema.ts";
import { approvals, terminals } from "./store.ts";
import { hasEnded, isBlocked, isBusy } from "./words.ts";

export const GROUPS = ["Needs you", "To review", "Running", "Finished"] as const;
export type Group = (typeof GROUPS)[number];

export const askers = computed(() => new Set(approvals.value.map((approval) => approval.asker)));

export function groupOf(terminal: Terminal): Group {
  if (isBlocked(terminal) || askers.value.has(terminal.id)) return "Needs you";
  if (isBusy(terminal)) return "Running";
  return terminal.task?.unapplied ? "To review" : "Finished";
}

export const listed = computed(() =>
  terminals.value
    .values()
    // What `exec` ran has no screen, and nothing to show once it has ended.
    .filter((terminal) => terminal.task || terminal.size || !hasEnded(terminal))
    .map((terminal) => ({ terminal, rank: GROUPS.indexOf(groupOf(terminal)), started: Date.parse(terminal.started) }))
    .toArray()
    .sort((a, b) => a.rank - b.rank || b.started - a.started)
    .map(({ terminal }) => terminal),
);

export const blocked = computed(() => listed.value.filter(isBlocked));
export const waiting = computed(() => approvals.value.length + blocked.value.length);
