import { useEffect, useRef, useState } from "preact/hooks";
import type { Terminal } from "../api/schema.ts";
import { Diff } from "../diff/diff.tsx";
import { useLoad } from "../hooks.ts";
import { Badge, When } from "../parts/marks.tsx";
import { Empty, Problem } from "../parts/notice.tsx";
import { go, taskLink } from "../route.ts";
import { approvals, call, put, shorten, terminals } from "../store.ts";
import { TerminalTab } from "../terminal/terminal.tsx";
import { isBlocked, isBusy, oneLine, state, subject } from "../words.ts";
import { Actions } from "./actions.tsx";
import { ApprovalCard, BlockedCard } from "./asking.tsx";
import { Composer } from "./composer.tsx";
import { Log } from "./log.tsx";
import { Race } from "./race.tsx";
import { ReceiptTab } from "./receipt.tsx";

interface Place {
  tab?: string;
  file?: string;
}

function Body({ terminal, tab, file }: { terminal: Terminal } & Place) {
  switch (tab) {
    case "receipt":
      return <ReceiptTab terminal={terminal} />;
    case "diff":
      return <Diff terminal={terminal} file={file} />;
    case "log":
      return (
        <Log id={terminal.id} version={`${terminal.task?.turn} ${terminal.task?.phase} ${terminal.task?.activity}`} />
      );
    case "race":
      return <Race ids={terminal.task?.race ?? []} />;
    default:
      return <TerminalTab terminal={terminal} />;
  }
}

function Known({ terminal, ...place }: { terminal: Terminal } & Place) {
  const { id, name, task, cwd, sandbox, started, parent } = terminal;
  const tabs = task ? ["receipt", "diff", "terminal", "log", ...(task.race?.length ? ["race"] : [])] : ["terminal"];
  const tab = tabs.find((known) => known === place.tab) ?? (task && !isBusy(terminal) ? "receipt" : "terminal");
  const asked = approvals.value.filter(({ asker, within }) => asker === id || within.includes(id));
  const body = useRef<HTMLDivElement>(null);
  const [isWhole, setWhole] = useState(false);
  useEffect(() => {
    if (!place.file) body.current?.scrollTo(0, 0);
  }, [tab]);

  return (
    <>
      <div class="head">
        <a class="back" href="#/">
          ‹ Tasks
        </a>
        <div class="title">
          <h1>
            <button type="button" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
              <span>{subject(terminal)}</span>
            </button>
          </h1>
          <Badge is={state(terminal)} />
        </div>
        <p class="facts">
          <b>{[id, name].filter(Boolean).join(" · ")}</b> · {task && `${task.agent} · `}sandbox: {sandbox} ·{" "}
          {oneLine(shorten(cwd))} · <When time={started} />
          {parent && (
            <>
              {" · from "}
              <a href={taskLink(parent)}>{parent}</a>
            </>
          )}
          {task?.activity && isBusy(terminal) && ` · ${oneLine(task.activity)}`}
        </p>
        <Actions terminal={terminal} />
        <nav class="tabs" aria-label="Views">
          {tabs.map((one) => (
            <a key={one} href={taskLink(id, one)} data-key={one[0]} aria-current={one === tab ? "page" : undefined}>
              {one[0]?.toUpperCase() + one.slice(1)}
            </a>
          ))}
        </nav>
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and keys must reach that. */}
      <section class="body" ref={body} tabIndex={0} aria-label={tab}>
        {asked.map((approval) => (
          <ApprovalCard key={approval.id} approval={approval} />
        ))}
        {isBlocked(terminal) && (tab !== "terminal" || !!task?.questions?.length) && (
          <BlockedCard terminal={terminal} />
        )}
        <Body terminal={terminal} tab={tab} file={place.file} />
      </section>
      {tab !== "race" && (task || isBusy(terminal)) && <Composer terminal={terminal} />}
    </>
  );
}

export function Detail({ id, ...place }: { id: string } & Place) {
  const terminal = terminals.value.get(id);
  // The list holds only the newest, and a link may have a name.
  const { failure } = useLoad(async () => {
    if (terminal) return;
    const found = await call("terminal.get", { id });
    put(found);
    if (found.id !== id) go(taskLink(found.id, place.tab ?? ""), true);
  }, String(!terminal));
  if (terminal) return <Known terminal={terminal} {...place} />;
  return (
    <>
      <div class="head">
        <a class="back" href="#/">
          ‹ Tasks
        </a>
        <h1>{oneLine(id)}</h1>
      </div>
      <div class="body">
        {failure?.kind !== "not-found" ? (
          <Problem failure={failure} />
        ) : place.tab === "log" ? (
          <Log id={id} version="" />
        ) : (
          <Empty title="There is no such task or terminal">
            <p>
              It was closed, or has expired. An expired task keeps <a href={taskLink(id, "log")}>its log</a>.
            </p>
          </Empty>
        )}
      </div>
    </>
  );
}
