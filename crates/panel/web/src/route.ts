import { signal } from "@preact/signals";

function parse(): string[] {
  try {
    return location.hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return ["unknown"];
  }
}

/** The parts of `#/task/t7/diff`. */
export const route = signal(parse());
addEventListener("hashchange", () => {
  route.value = parse();
});

export const link = (...parts: string[]) => `#/${parts.map(encodeURIComponent).join("/")}`;
export const taskLink = (id: string, ...rest: string[]) => link("task", id, ...rest);

export function go(to: string, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", to);
  route.value = parse();
}
