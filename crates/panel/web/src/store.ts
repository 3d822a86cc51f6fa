// What the server knows, kept current by its events. Nothing here runs while nothing happens.

import { batch, signal } from "@preact/signals";
import { type Call, type Connection, connect, disconnected, sleep } from "./api/connection.ts";
import { Failure } from "./api/failure.ts";
import { post, redeemLink, type Session } from "./api/gate.ts";
import type { Approval, Event, Terminal } from "./api/schema.ts";
import { isBusy } from "./words.ts";

/** How many of the newest records are listed, beside all that run or hold work. Search finds the rest. */
const NEWEST = 2000;
/** Past this many changed records, one list is cheaper than a call for each. */
const MOST_GETS = 100;
/** A connection has 256 calls at a time, and each watch holds one. */
const MOST_WATCHES = 64;

export const session = signal<Session>();
export const terminals = signal<ReadonlyMap<string, Terminal>>(new Map());
export const approvals = signal<Approval[]>([]);
/** Why there is no connection. */
export const outage = signal<Failure>();
/** How many connections there have been. What was loaded on an earlier one is loaded again. */
export const epoch = signal(0);
/** Rises with each receipt. */
export const receipts = signal(0);

let current: Connection | undefined;
const removed = new Set<string>();
const watched = new Set<string>();

export const call: Call = (method, params) => current?.call(method, params) ?? Promise.reject(disconnected());

/** Replies come in any order, so an older record never replaces a newer one. */
export function put(given: Terminal | Terminal[]) {
  const records = [given].flat();
  const all = new Map(terminals.peek());
  for (const record of records) {
    if (record.revision >= (all.get(record.id)?.revision ?? 0) && !removed.has(record.id)) all.set(record.id, record);
  }
  terminals.value = all;
  for (const record of records) void watch(record.id);
}

function forget(id: string) {
  const all = new Map(terminals.peek());
  removed.add(id);
  all.delete(id);
  terminals.value = all;
}

/** What a task is doing changes without an event. */
async function watch(id: string) {
  const busy = () => [terminals.peek().get(id)].find((record) => record?.task && isBusy(record));
  if (watched.has(id) || watched.size >= MOST_WATCHES || !busy()) return;
  watched.add(id);
  try {
    for (let record = busy(); record; record = busy()) {
      put((await call("terminal.wait", { ids: [id], until: { changed: record.revision } })).terminals);
      await sleep(100);
    }
  } catch {
    // Its removal and a lost connection both reach the loop of events.
  }
  watched.delete(id);
}

async function load(connection: Connection) {
  const [newest, pending] = await Promise.all([
    connection.call("terminal.list", { brief: true, all: true, limit: NEWEST }),
    connection.call("approval.list", {}),
  ]);
  const open = newest.length < NEWEST ? [] : await connection.call("terminal.list", { brief: true });
  batch(() => {
    // A new server may count revisions from further back.
    terminals.value = new Map();
    put([...open, ...newest]);
    approvals.value = pending;
  });
}

async function apply(connection: Connection, events: Event[]) {
  const ids = new Set(events.map((event) => event.id));
  if (events.some((event) => event.type === "receipt")) receipts.value++;
  if (ids.size > MOST_GETS) return load(connection);
  const asked = events.some((event) => event.type === "approval") ? connection.call("approval.list", {}) : undefined;
  const get = (id: string) =>
    connection.call("terminal.get", { id }).catch((failure: Failure) => {
      if (failure.kind === "not-found") forget(id);
      return [];
    });
  const [pending, ...records] = await Promise.all([asked, ...ids.values().map(get)]);
  batch(() => {
    put(records.flat());
    if (pending) approvals.value = pending;
  });
}

async function follow(connection: Connection) {
  let { next } = await connection.call("events.read", { wait: true });
  current = connection;
  await load(connection);
  batch(() => {
    outage.value = undefined;
    epoch.value++;
  });
  for (;;) {
    const page = await connection.call("events.read", { since: next, wait: true });
    await apply(connection, page.events);
    next = page.next;
  }
}

/** Ends when a sign suggests that trying again is worth it, or after `milliseconds`. */
function pause(milliseconds?: number) {
  const { promise, resolve } = Promise.withResolvers<unknown>();
  const stop = new AbortController();
  for (const sign of ["focus", "storage", "hashchange"]) addEventListener(sign, resolve, { signal: stop.signal });
  if (milliseconds !== undefined) setTimeout(resolve, milliseconds);
  return promise.finally(() => stop.abort());
}

export async function stayConnected() {
  for (let failures = 0; ; failures++) {
    const before = epoch.peek();
    let connection: Connection | undefined;
    try {
      const refusal = await redeemLink();
      // Only a call says why it fails, and browsers slow down a WebSocket that keeps failing. So a retry calls first.
      if (failures === 0) connection = connect();
      session.value = await post("session", {}).catch((cause) => Promise.reject(refusal ?? cause));
      connection ??= connect();
      await follow(connection);
    } catch (cause) {
      connection?.close();
      const failure = Failure.of(cause);
      // A restart of the server is over by the second try, and is not worth a banner.
      if (epoch.peek() === before) outage.value = failure;
      else failures = 0;
      await pause(failure.kind === "denied" ? undefined : Math.min(50 * 2 ** failures, 5000));
    }
  }
}

/** A folder as a person writes it, and as the panel reads it back. */
export function shorten(path: string) {
  const home = session.peek()?.home;
  return home && path.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}
