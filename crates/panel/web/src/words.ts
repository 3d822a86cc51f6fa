// How records, times and amounts read.

import type { Check, FileChange, Terminal } from "./api/schema.ts";

export type Tone = "good" | "bad" | "warn" | "busy" | "plain";

export const hasEnded = ({ life }: Terminal) => life === "exited" || life === "lost";

export const isBlocked = (terminal: Terminal) =>
  terminal.task ? terminal.task.phase === "blocked" : terminal.status === "blocked" && !hasEnded(terminal);

/** Whether a task's turn, or a terminal's program, is under way. */
export const isBusy = (terminal: Terminal) => (terminal.task ? terminal.task.phase !== "resting" : !hasEnded(terminal));

export const outcomeTone = (outcome: string): Tone =>
  outcome === "done" ? "good" : outcome === "blocked" ? "warn" : outcome === "cancelled" ? "plain" : "bad";

export function state(terminal: Terminal): [string, Tone] {
  const { task, life, status, exit } = terminal;
  if (isBlocked(terminal)) return ["blocked", "warn"];
  if (task?.phase === "resting" && task.outcome === "done" && task.check_failed) return ["check failed", "bad"];
  if (task?.phase === "resting" && task.outcome) return [task.outcome, outcomeTone(task.outcome)];
  if (task) return [task.phase, "busy"];
  if (life === "running") return status === "unknown" ? [life, "busy"] : [status, status === "error" ? "bad" : "busy"];
  if (life === "exited" && exit != null) return [`exited ${exit}`, exit === 0 ? "plain" : "bad"];
  return [life, life === "lost" ? "bad" : "plain"];
}

export function verdict({ exit }: Check): [string, Tone] {
  if (exit === 0) return ["check passed", "good"];
  return [exit == null ? "check did not finish" : `check failed (exit ${exit})`, "bad"];
}

/** A task's command is its agent, then its prompt. */
export const subject = ({ task, command }: Terminal) =>
  visible((task ? command.slice(1) : command).join(" ").replace(/\s+/g, " "));

/** Hangul's fillers are blank, and valid in identifiers. Tags are a blank copy of ASCII, which models read. */
const UNSEEN =
  /[^\P{Cc}\t\n]|[\p{Bidi_Control}\u115f\u1160\u200b\u2028\u2029\u2060-\u2064\u3164\ufeff\uffa0\u{e0000}-\u{e007f}]/gu;
const codeOf = (character: string) => `‹U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`;

/** Spells out the characters that would hide or reorder someone else's text. */
export const visible = (text: string) => text.replaceAll("\r\n", "\n").replace(UNSEEN, codeOf);

/** The same, kept to one line, as for a file's name. */
export const oneLine = (text: string) => text.replace(UNSEEN, codeOf).replace(/[\t\n]/g, codeOf);

export const count = (number: number, noun: string) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export const amount = (number: number) =>
  number.toLocaleString(undefined, { notation: "compact", maximumFractionDigits: 1 });

export function duration(seconds: number) {
  const two = (number: number) => String(Math.floor(number) % 60).padStart(2, "0");
  if (seconds < 10) return `${seconds.toFixed(1)}s`;
  if (seconds < 60) return `${Math.floor(seconds)}s`;
  return seconds < 3600
    ? `${Math.floor(seconds / 60)}m${two(seconds)}s`
    : `${Math.floor(seconds / 3600)}h${two(seconds / 60)}m`;
}

export const between = (from: string, to: string) => duration(Math.max(0, Date.parse(to) - Date.parse(from)) / 1000);

/** The first of these loads the locale's data, which must not hold up the page's first calls. */
function formatter(options: Intl.DateTimeFormatOptions) {
  let made: Intl.DateTimeFormat | undefined;
  return (date: Date) => {
    made ??= new Intl.DateTimeFormat(undefined, options);
    return made.format(date);
  };
}

const clock = formatter({ timeStyle: "short" });
export const day = formatter({ month: "short", day: "numeric" });

/** A time of day, not an age, so that no timer has to keep it true. */
export function when(time: string) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? clock : day)(date);
}

export const lines = (files: Pick<FileChange, "added" | "removed">[]) => ({
  added: files.reduce((sum, file) => sum + (file.added ?? 0), 0),
  removed: files.reduce((sum, file) => sum + (file.removed ?? 0), 0),
});

export const folderName = (path: string) => oneLine(path.split("/").findLast(Boolean) ?? path);
