// A run of a diff's lines, which is drawn only while it is near the window.

import { type Signal, signal } from "@preact/signals";
import { Fragment } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { visible } from "../words.ts";
import type { Line } from "./parse.ts";
import { type Comment, isOn, locate } from "./review.ts";
import type { Token } from "./syntax.ts";

export const BLOCK = 40;
/** Some grammars take quadratic time, so a block with a longer line has no colours. */
const LONGEST_COLOURED = 500;
const SIGNS = { same: " ", added: "+", removed: "−", hunk: "", note: "" };

const syntax = signal<typeof import("./syntax.ts")>();
export const loadSyntax = async () => (syntax.value ??= await import("./syntax.ts"));

/** A carriage return at the end is a line ending, but must show: it may be all that changed. */
const textOf = ({ text }: Line) => visible(text.replace(/\r$/, "␍"));

/** Each side of each hunk is read as one text, so that a comment or a string can span lines. */
function colour(path: string, lines: Line[]) {
  const tokens = new Map<Line, Token[] | undefined>();
  if (lines.some(({ text }) => text.length > LONGEST_COLOURED)) return tokens;
  let hunk = 0;
  for (const run of Map.groupBy(lines, ({ kind }) => (kind === "hunk" ? ++hunk : hunk)).values()) {
    for (const side of run.some(({ kind }) => kind === "removed") ? ["removed", "added"] : ["added"]) {
      const own = run.filter(({ kind }) => kind === "same" || kind === side);
      const coloured = syntax.value?.highlight(path, own.map(textOf));
      for (const [at, line] of own.entries()) tokens.set(line, coloured?.[at]);
    }
  }
  return tokens;
}

/** The comment that is about to appear, and takes the focus. One that is only scrolled back to does not. */
let opened: Comment | undefined;

function CommentBox({ comment, comments }: { comment: Comment; comments: Signal<Comment[]> }) {
  const box = useRef<HTMLTextAreaElement>(null);
  const replace = (...others: Comment[]) => {
    comments.value = comments.value.flatMap((one) => (one === comment ? others : [one]));
  };
  const leave = () => {
    box.current?.parentElement?.previousElementSibling?.querySelector("button")?.focus();
    if (!comment.text.trim()) replace();
  };
  useLayoutEffect(() => {
    if (comment !== opened) return;
    opened = undefined;
    box.current?.focus();
  }, []);
  return (
    <div class="comment">
      <textarea
        ref={box}
        rows={2}
        aria-label={`Comment on ${locate(comment)}`}
        placeholder="What should change here?"
        value={comment.text}
        onInput={(event) => replace({ ...comment, text: event.currentTarget.value })}
        onKeyDown={(event) => event.key === "Escape" && leave()}
      />
    </div>
  );
}

interface Props {
  path: string;
  lines: Line[];
  comments?: Signal<Comment[]>;
}

function Lines({ path, lines, comments }: Props) {
  const rows = useMemo(() => {
    const tokens = colour(path, lines);
    const first = lines.find((line) => line.before ?? line.after);
    const comment = (line: Line) => {
      if (!comments || comments.value.some((one) => one.path === path && isOn(one, line))) return;
      opened = { path, line, text: "" };
      comments.value = [...comments.value.filter(({ text }) => text.trim()), opened];
    };
    return lines.map((line, at) => {
      const numbers = { class: "numbers", "data-before": line.before, "data-after": line.after };
      const coloured = tokens.get(line)?.map(({ text, kind }, at) =>
        kind ? (
          <span key={at} class={kind}>
            {text}
          </span>
        ) : (
          text
        ),
      );
      return (
        <div key={at} class={`line ${line.kind}`}>
          {comments && (line.before ?? line.after) ? (
            <button
              type="button"
              {...numbers}
              tabIndex={line === first ? 0 : -1}
              aria-label={`Comment on line ${locate({ path, line })}`}
              onClick={() => comment(line)}
            />
          ) : (
            <span {...numbers} />
          )}
          <code data-sign={SIGNS[line.kind]}>{coloured ?? textOf(line)}</code>
        </div>
      );
    });
  }, [path, lines, comments]);
  const own = comments?.value.filter((comment) => comment.path === path) ?? [];
  return (
    <>
      {lines.map((line, at) => {
        const comment = own.find((one) => isOn(one, line));
        return (
          <Fragment key={at}>
            {rows[at]}
            {comment && comments && <CommentBox comment={comment} comments={comments} />}
          </Fragment>
        );
      })}
    </>
  );
}

export function Block({ isEager, ...props }: Props & { isEager: boolean }) {
  const element = useRef<HTMLDivElement>(null);
  // While it is not drawn, it keeps the height that it had.
  const [height, setHeight] = useState<string | undefined>(`${props.lines.length}lh`);
  useEffect(() => {
    const block = element.current;
    if (isEager || !block) return;
    const seen = (entries: IntersectionObserverEntry[]) => {
      const { isIntersecting, boundingClientRect } = entries.at(-1) as IntersectionObserverEntry;
      if (isIntersecting) setHeight(undefined);
      else if (!block.contains(document.activeElement)) setHeight((kept) => kept ?? `${boundingClientRect.height}px`);
    };
    const observer = new IntersectionObserver(seen, { root: block.closest(".body"), rootMargin: "1200px" });
    observer.observe(block);
    return () => observer.disconnect();
  }, [isEager]);
  const isDrawn = isEager || !height;
  return (
    <div ref={element} class="block" style={{ height: isDrawn ? undefined : height }}>
      {isDrawn && <Lines {...props} />}
    </div>
  );
}
