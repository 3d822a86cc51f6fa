// Reads the patch that `task.diff` gives.

export interface Line {
  kind: "same" | "added" | "removed" | "hunk" | "note";
  text: string;
  before?: number;
  after?: number;
}

export interface FilePatch {
  path: string;
  /** Such as `new` or `mode 100755`. */
  notes: string[];
  lines: Line[];
  added: number | null;
  removed: number | null;
}

const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };
const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

/** Git puts an unusual name in quotes, with escapes as in C. */
function unquote(name: string) {
  if (!name.startsWith('"')) return name;
  return name.slice(1, -1).replace(/(?:\\[0-7]{3})+|\\(.)/g, (octal, letter?: string) => {
    if (letter) return ESCAPES[letter] ?? letter;
    return utf8.decode(Uint8Array.from(octal.split("\\").slice(1), (digits) => Number.parseInt(digits, 8)));
  });
}

function readHeader(file: FilePatch, line: string) {
  const [, key, value = ""] =
    /^(new file mode|deleted file mode|new mode|rename from|rename to) (.*)/s.exec(line) ?? [];
  const special = { "120000": "link", "100755": "executable", "160000": "submodule" }[value];
  if (key === "rename to") file.path = unquote(value);
  else if (key === "rename from") file.notes.push(`renamed from ${unquote(value)}`);
  else if (key === "new mode") file.notes.push(special ? `now ${special}` : "no longer executable");
  else if (key === "new file mode") file.notes.push(special ? `new ${special}` : "new");
  else if (key) file.notes.push("deleted");
  else if (/^index .* 120000$/.test(line)) file.notes.push("link");
  else if (/^(GIT binary patch|Binary files )/.test(line)) file.added = file.removed = null;
}

export function parse(patch: Uint8Array): FilePatch[] {
  const files: FilePatch[] = [];
  let file: FilePatch | undefined;
  let [before, after] = [0, 0];
  for (const line of utf8.decode(patch).split("\n")) {
    const text = line.slice(1);
    if (line.startsWith("diff --git ")) {
      // Both names are the same but for a rename, whose header follows. So spaces in them mislead nobody.
      const names = line.slice("diff --git ".length);
      file = {
        path: unquote(names.slice((names.length + 1) / 2)).slice(2),
        notes: [],
        lines: [],
        added: 0,
        removed: 0,
      };
      files.push(file);
    } else if (!file || file.added === null || file.removed === null) {
      // The rest of a binary patch.
    } else if (line.startsWith("@@ ")) {
      const [, from, to] = /^@@ -(\d+)\S* \+(\d+)/.exec(line) ?? [];
      [before, after] = [Number(from), Number(to)];
      file.lines.push({ kind: "hunk", text: line });
    } else if (file.lines.length === 0) {
      readHeader(file, line);
    } else if (line[0] === "+") {
      file.lines.push({ kind: "added", text, after: after++ });
      file.added++;
    } else if (line[0] === "-") {
      file.lines.push({ kind: "removed", text, before: before++ });
      file.removed++;
    } else if (line[0] === " ") {
      file.lines.push({ kind: "same", text, before: before++, after: after++ });
    } else if (line[0] === "\\") {
      file.lines.push({ kind: "note", text });
    }
  }
  return files;
}
