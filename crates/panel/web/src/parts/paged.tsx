import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useLoad } from "../hooks.ts";
import { Await } from "./notice.tsx";

interface Props<T> {
  load(cursor?: number): Promise<{ items: T[]; next?: number | null }>;
  /** The pages are loaded again when this changes. */
  version: string;
  children(items: T[]): ComponentChildren;
}

export function Paged<T>({ load, version, children }: Props<T>) {
  const [pages, setPages] = useState(1);
  const loaded = useLoad(async () => {
    const all = await load();
    for (let page = 1; page < pages && all.next != null; page++) {
      const { items, next } = await load(all.next);
      all.items.push(...items);
      all.next = next;
    }
    return all;
  }, `${pages} ${version}`);
  return (
    <Await loaded={loaded}>
      {({ items, next }) => (
        <>
          {children(items)}
          {next != null && (
            <button type="button" onClick={() => setPages(pages + 1)}>
              Show more
            </button>
          )}
        </>
      )}
    </Await>
  );
}
