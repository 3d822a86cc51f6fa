import type { Receipt, Terminal } from "../api/schema.ts";
import { Patch } from "../diff/diff.tsx";
import { useAction } from "../hooks.ts";
import { Badge, Prose, Stat } from "../parts/marks.tsx";
import { Await, Result } from "../parts/notice.tsx";
import { taskLink } from "../route.ts";
import { terminals } from "../store.ts";
import { amount, count, isBusy, lines, oneLine, state } from "../words.ts";
import { apply } from "./actions.tsx";
import { inAll, useReceipt, Verdicts } from "./receipt.tsx";

function Score({ receipt }: { receipt: Receipt }) {
  const { files, usage, retries } = inAll(receipt);
  return (
    <>
      <div class="buttons">
        <Verdicts receipt={receipt} />
      </div>
      <p class="facts">
        {files && count(files.length, "file")} {files && <Stat {...lines(files)} />}
        {usage && ` · ${amount(usage.input_tokens)} tokens in, ${amount(usage.output_tokens)} out`}
        {retries > 0 && ` · retries: ${retries}`}
      </p>
      <Prose text={receipt.cause ?? receipt.answer ?? ""} />
    </>
  );
}

function Entrant({ terminal }: { terminal: Terminal }) {
  const { id, task } = terminal;
  const action = useAction();
  const loaded = useReceipt(terminal);
  return (
    <section class="entrant" aria-label={id}>
      <div class="card stack">
        <div class="spread">
          <h2>
            <a href={taskLink(id)}>{id}</a> {task?.agent} <span class="quiet">{loaded.value?.model}</span>
          </h2>
          {isBusy(terminal) && <Badge is={state(terminal)} />}
          {task?.unapplied && !isBusy(terminal) && (
            <button type="button" aria-disabled={action.busy} onClick={() => action.run(() => apply(id))}>
              Apply {id}
            </button>
          )}
        </div>
        <Result of={action} />
        <Await loaded={loaded}>
          {(receipt) => (receipt ? <Score receipt={receipt} /> : <p class="quiet">{oneLine(task?.activity ?? "")}</p>)}
        </Await>
      </div>
      <div>{task?.outcome && <Patch terminal={terminal} />}</div>
    </section>
  );
}

export function Race({ ids }: { ids: string[] }) {
  return (
    <div class="race">
      {ids
        .flatMap((id) => terminals.value.get(id) ?? [])
        .map((terminal) => (
          <Entrant key={terminal.id} terminal={terminal} />
        ))}
    </div>
  );
}
