// Errors, results and empty states.

import type { ComponentChildren } from "preact";
import type { Failure } from "../api/failure.ts";
import type { Action, Loaded } from "../hooks.ts";
import { visible } from "../words.ts";

/** Errand's messages put commands and names between backticks. */
function Words({ text }: { text: string }) {
  const parts = visible(text).split("`");
  return <>{parts.map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part))}</>;
}

export function Problem({ failure, children }: { failure?: Failure; children?: ComponentChildren }) {
  if (!failure) return null;
  return (
    <div class="notice bad" role="alert">
      <strong>
        <Words text={failure.message} />
      </strong>
      {failure.hint && (
        <p>
          <Words text={failure.hint} />
        </p>
      )}
      {failure.detail && <pre>{visible(failure.detail)}</pre>}
      {children}
    </div>
  );
}

export function Result({ of }: { of: Action }) {
  return (
    <>
      <Problem failure={of.failure} />
      <div role="status" class={of.said ? "notice good" : "unseen"}>
        {of.said}
      </div>
    </>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Await<T>({ loaded, children }: { loaded: Loaded<T>; children: (value: T) => ComponentChildren }) {
  if (loaded.failure) return <Problem failure={loaded.failure} />;
  return <>{loaded.value === undefined ? <p class="loading">Loading…</p> : children(loaded.value)}</>;
}
