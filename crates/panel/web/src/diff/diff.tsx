import type { Signal } from "@preact/signals";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Terminal } from "../api/schema.ts";
import { useLoad } from "../hooks.ts";
import { Stat } from "../parts/marks.tsx";
import { Await, Empty } from "../parts/notice.tsx";
import { call } from "../store.ts";
import { receiptKey } from "../task/receipt.tsx";
import { count, lines, oneLine } from "../words.ts";
import { BLOCK, Block, loadSyntax } from "./block.tsx";
import { type FilePatch, parse } from "./parse.ts";
import { type Comment, commentsOf } from "./review.ts";

/** A diff of up to this many lines is drawn whole, so that the browser's own search finds all of it. */
const WHOLE = 1000;

interface FileProps {
  file: FilePatch;
  isWhole: boolean;
  comments?: Signal<Comment[]>;
}

function File({ file, isWhole, comments }: FileProps) {
  const [isOpen, setOpen] = useState(true);
  const blocks = useMemo(
    () =>
      Array.from({ length: Math.ceil(file.lines.length / BLOCK) }, (_, at) =>
        file.lines.slice(at * BLOCK, (at + 1) * BLOCK),
      ),
    [file],
  );
  return (
    <div class="file">
      <h2>
        <button type="button" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <span class="path">{oneLine(file.path)}</span>
          <span class="quiet">{oneLine(file.notes.join(", "))}</span>
          <Stat {...file} />
        </button>
      </h2>
      {isOpen &&
        blocks.map((lines, at) => (
          <Block key={at} path={file.path} lines={lines} isEager={isWhole} comments={comments} />
        ))}
    </div>
  );
}

/** The arrow keys move between the lines' numbers, so that Tab need not stop at each. */
function moveByArrows(event: KeyboardEvent & { currentTarget: HTMLElement }) {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by || !(event.target as HTMLElement).matches("button.numbers")) return;
  const stops = [...event.currentTarget.querySelectorAll<HTMLElement>("button.numbers")];
  event.preventDefault();
  stops[stops.indexOf(event.target as HTMLElement) + by]?.focus();
}

function Files({ files, wanted, comments }: { files: FilePatch[]; wanted?: string; comments?: Signal<Comment[]> }) {
  const list = useRef<HTMLDivElement>(null);
  const show = (at: number) => list.current?.children[at]?.scrollIntoView();
  useEffect(() => {
    show(files.findIndex((file) => file.path === wanted));
  }, [wanted]);
  const drawn = useMemo(() => {
    const isWhole = files.reduce((sum, file) => sum + file.lines.length, 0) <= WHOLE;
    return files.map((file, at) => (
      <File key={`${at} ${file.path}`} file={file} isWhole={isWhole} comments={comments} />
    ));
  }, [files, comments]);
  return (
    <div class="stack">
      <div class="buttons summary">
        <b>{count(files.length, "file")}</b>
        <Stat {...lines(files)} />
        {comments && <span class="quiet desktop">Press a line's number to comment on it.</span>}
        {files.length > 1 && (
          <select class="last" aria-label="Go to a file" onChange={(event) => show(event.currentTarget.selectedIndex)}>
            {files.map((file, at) => (
              <option key={at}>{oneLine(file.path)}</option>
            ))}
          </select>
        )}
      </div>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: it only hears its buttons' keys. */}
      <div class="patch" ref={list} onKeyDown={moveByArrows}>
        {drawn}
      </div>
    </div>
  );
}

interface PatchProps {
  terminal: Terminal;
  file?: string;
  comments?: Signal<Comment[]>;
}

export function Patch({ terminal, file, comments }: PatchProps) {
  const load = async () => {
    const [{ patch }] = await Promise.all([call("task.diff", { id: terminal.id }), loadSyntax()]);
    return parse(Uint8Array.fromBase64(patch));
  };
  return (
    <Await loaded={useLoad(load, receiptKey(terminal))}>
      {(files) =>
        files.length ? <Files files={files} wanted={file} comments={comments} /> : <Empty title="No files changed" />
      }
    </Await>
  );
}

export function Diff({ terminal, file }: PatchProps) {
  if (!terminal.task?.outcome) {
    return (
      <Empty title="No diff yet">
        <p>The changes are collected when the turn ends.</p>
      </Empty>
    );
  }
  // The shell agent would run a comment, and the line that it quotes, as a command.
  const comments = terminal.task.agent === "shell" ? undefined : commentsOf(terminal.id);
  return <Patch terminal={terminal} file={file} comments={comments} />;
}
