import { effect, type Signal, signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { Failure } from "./api/failure.ts";
import { epoch } from "./store.ts";

export interface Loaded<T> {
  value?: T;
  failure?: Failure;
}

/** Loads again when `key` changes and after a lost connection. The old value stays meanwhile. */
export function useLoad<T>(load: () => Promise<T>, key: string | number = ""): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  useEffect(() => {
    let isCurrent = true;
    load().then(
      (value) => isCurrent && setLoaded({ value }),
      (cause) => {
        const failure = Failure.of(cause);
        if (isCurrent) setLoaded(({ value }) => (failure.kind === "disconnected" && value ? { value } : { failure }));
      },
    );
    return () => {
      isCurrent = false;
    };
  }, [key, epoch.value]);
  return loaded;
}

export interface Action {
  busy: boolean;
  failure?: Failure;
  /** What the last run had to say. */
  said?: string;
  run(work: () => Promise<unknown>): Promise<void>;
}

/** Something that a person sets off, one at a time. A text that the work gives is shown. */
export function useAction(): Action {
  const [status, setStatus] = useState<Omit<Action, "run">>({ busy: false });
  return {
    ...status,
    async run(work) {
      if (status.busy) return;
      setStatus({ busy: true });
      try {
        const said = await work();
        setStatus({ busy: false, said: typeof said === "string" ? said : undefined });
      } catch (cause) {
        setStatus({ busy: false, failure: Failure.of(cause) });
      }
    },
  };
}

const drafts = new Map<string, Signal<unknown>>();

/** What a person has typed and not sent. It outlasts a change of page, and a reload. */
export function draft<T>(key: string, empty: T): Signal<T> {
  if (!drafts.has(key)) {
    const value = signal(JSON.parse(sessionStorage.getItem(key) ?? "null") ?? empty);
    drafts.set(key, value);
    effect(() => {
      try {
        sessionStorage.setItem(key, JSON.stringify(value.value));
      } catch {
        // Storage is full, so it lasts only as long as the page.
      }
    });
  }
  return drafts.get(key) as Signal<T>;
}
