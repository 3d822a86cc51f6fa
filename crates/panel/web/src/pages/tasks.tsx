import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Terminal } from "../api/schema.ts";
import { askers, groupOf, listed } from "../attention.ts";
import { draft } from "../hooks.ts";
import { Badge, When } from "../parts/marks.tsx";
import { Empty } from "../parts/notice.tsx";
import { taskLink } from "../route.ts";
import { Detail } from "../task/detail.tsx";
import { folderName, state, subject } from "../words.ts";

/** Rows are drawn this many at a time, as the list is scrolled. */
const ROWS = 30;

function Row({ terminal, isCurrent, asks }: { terminal: Terminal; isCurrent: boolean; asks: boolean }) {
  return useMemo(() => {
    const { id, name, task, cwd, parent, started } = terminal;
    const facts = [
      task?.agent ?? "terminal",
      folderName(cwd),
      parent && `from ${parent}`,
      task?.race?.length && "race",
    ];
    return (
      <li>
        <a class="row" href={taskLink(id)} aria-current={isCurrent ? "page" : undefined}>
          <span class="subject">
            {name && <b>{name} </b>}
            {subject(terminal)}
          </span>
          <Badge is={asks ? ["asks", "warn"] : state(terminal)} />
          <span class="facts">
            <b>{id}</b> · {facts.filter(Boolean).join(" · ")}
          </span>
          <When time={started} />
        </a>
      </li>
    );
  }, [terminal, isCurrent, asks]);
}

function matches(terminal: Terminal, words: string[]) {
  const { id, name, command, cwd, labels } = terminal;
  const text = [id, name, ...command, cwd, state(terminal)[0], ...Object.values(labels)].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

function List({ current }: { current?: string }) {
  const filter = draft("filter", "");
  const [most, setMost] = useState(ROWS);
  const foot = useRef<HTMLDivElement>(null);
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = words.length ? listed.value.filter((terminal) => matches(terminal, words)) : listed.value;
  const shown = Map.groupBy(found.slice(0, most), groupOf);
  const totals = Map.groupBy(found, groupOf);

  useEffect(() => {
    const grow = ([seen]: IntersectionObserverEntry[]) => seen?.isIntersecting && setMost(most + ROWS);
    const observer = new IntersectionObserver(grow, { root: foot.current?.parentElement, rootMargin: "600px" });
    if (foot.current && found.length > most) observer.observe(foot.current);
    return () => observer.disconnect();
  }, [most, found.length]);

  return (
    <nav class="list" aria-label="Tasks and terminals">
      <input
        type="search"
        aria-label="Filter the list"
        placeholder="Filter"
        value={filter.value}
        onInput={(event) => (filter.value = event.currentTarget.value)}
      />
      <div class="rows">
        {[...shown].map(([group, members]) => (
          <div key={group}>
            <h2>
              {group} <span>{totals.get(group)?.length}</span>
            </h2>
            <ul>
              {members.map((one) => (
                <Row key={one.id} terminal={one} isCurrent={one.id === current} asks={askers.value.has(one.id)} />
              ))}
            </ul>
          </div>
        ))}
        {found.length === 0 && <Empty title="Nothing matches" />}
        <div ref={foot} class="foot" />
      </div>
    </nav>
  );
}

export function Tasks({ id, tab, file }: { id?: string; tab?: string; file?: string }) {
  if (!id && listed.value.length === 0) {
    return (
      <main class="page">
        <h1 class="unseen">Tasks</h1>
        <Empty title="No tasks yet">
          <p>
            Start one here, or with <code>errand do claude "…"</code> in a project.
          </p>
          <a class="button primary" href="#/new">
            Start a task
          </a>
        </Empty>
      </main>
    );
  }
  return (
    <main class={id ? "split chosen" : "split"}>
      {!id && <h1 class="unseen">Tasks</h1>}
      <List current={id} />
      <div class="detail">
        {id ? (
          <Detail key={id} id={id} tab={tab} file={file} />
        ) : (
          <Empty title="Choose a task">
            <p>
              <kbd>j</kbd> and <kbd>k</kbd> move through the list. <kbd>?</kbd> shows every key.
            </p>
          </Empty>
        )}
      </div>
    </main>
  );
}
