import { type Tone, visible, when } from "../words.ts";

export function Badge({ is: [text, tone] }: { is: [string, Tone] }) {
  return <span class={`badge ${tone}`}>{text}</span>;
}

export function Stat({ added, removed }: { added?: number | null; removed?: number | null }) {
  if (added == null || removed == null) return <span class="stat quiet">binary</span>;
  return (
    <span class="stat">
      <span class="plus">+{added}</span> <span class="minus">−{removed}</span>
    </span>
  );
}

export function When({ time }: { time: string }) {
  return <time dateTime={time}>{when(time)}</time>;
}

/** An agent's words. Markdown and HTML in them stay as they were written. */
export function Prose({ text }: { text: string }) {
  return <div class="prose">{visible(text.trimEnd())}</div>;
}
