import { useState } from "preact/hooks";
import type { FileChange, Omitted, Receipt, Terminal } from "../api/schema.ts";
import { type Loaded, useLoad } from "../hooks.ts";
import { Badge, Prose, Stat } from "../parts/marks.tsx";
import { Await, Empty } from "../parts/notice.tsx";
import { taskLink } from "../route.ts";
import { call } from "../store.ts";
import { between, count, lines, oneLine, outcomeTone, verdict, visible } from "../words.ts";

const MOST_FILES = 200;

/** Changes whenever the task may have a new receipt. */
export const receiptKey = ({ id, task }: Terminal) =>
  `${id} ${task?.turn} ${task?.outcome} ${task?.phase === "resting" || task?.phase === "blocked"}`;

/** `null` while there is none. */
export function useReceipt(terminal: Terminal, turn?: number): Loaded<Receipt | null> {
  const load = async () => (terminal.task?.outcome ? call("task.result", { id: terminal.id, turn }) : null);
  return useLoad(load, `${receiptKey(terminal)} ${turn}`);
}

/** What the prompt came to, with its retries. */
export const inAll = (receipt: Receipt) => receipt.overall ?? { ...receipt, retries: 0 };

export function Files({ id, files }: { id: string; files: FileChange[] }) {
  return (
    <ul class="files">
      {files.slice(0, MOST_FILES).map((file) => (
        <li key={file.path}>
          <a href={taskLink(id, "diff", file.path)}>
            {file.from && `${oneLine(file.from)} → `}
            {oneLine(file.path)}
          </a>
          {file.change !== "modified" && <span class="quiet">{file.change}</span>}
          <Stat {...file} />
        </li>
      ))}
      {files.length > MOST_FILES && <li class="quiet">and {count(files.length - MOST_FILES, "more file")}</li>}
    </ul>
  );
}

function footnotes(receipt: Receipt): [string, string[]][] {
  const { head, uncommitted, network } = receipt;
  const { usage, retries } = inAll(receipt);
  const omitted = (paths: Omitted[]) => paths.map(({ path, reason }) => `${path} (${reason})`);
  const tokens = usage && `${usage.input_tokens.toLocaleString()} in, ${usage.output_tokens.toLocaleString()} out`;
  const rows: [string, string[]][] = [
    ["From", head ? [head.slice(0, 12) + (uncommitted ? " with your uncommitted changes" : "")] : []],
    ["Model", receipt.model ? [receipt.model] : []],
    ["Tokens", tokens ? [tokens] : []],
    ["Retries", retries ? [String(retries)] : []],
    ["Changed tests", receipt.tests_changed],
    ["Contacted", network?.allowed ?? []],
    ["Refused", network?.denied ?? []],
    ["Left out", omitted(receipt.left_out)],
    ["Left behind", omitted(receipt.left_behind)],
    ["Other refs", receipt.refs.map((ref) => ref.name)],
    ["Notes", receipt.notices],
  ];
  return rows.filter(([, items]) => items.length);
}

export function Verdicts({ receipt }: { receipt: Receipt }) {
  return (
    <>
      <Badge
        is={[`${receipt.outcome} in ${between(inAll(receipt).started, receipt.ended)}`, outcomeTone(receipt.outcome)]}
      />
      {receipt.check && <Badge is={verdict(receipt.check)} />}
      {receipt.tests_changed.length > 0 && <Badge is={["changed tests", "warn"]} />}
    </>
  );
}

function Paper({ receipt }: { receipt: Receipt }) {
  const { id, cause, answer, check } = receipt;
  const { files } = inAll(receipt);
  return (
    <>
      {cause && <div class="notice warn">{visible(cause)}</div>}
      {answer?.trim() && (
        <div class="card">
          <h2>The agent's answer</h2>
          <Prose text={answer} />
        </div>
      )}
      {files && (
        <div class="card">
          <h2>
            {files.length ? `${count(files.length, "file")} changed` : "No files changed"}{" "}
            {files.length > 0 && <Stat {...lines(files)} />}
          </h2>
          {files.length > 0 && <Files id={id} files={files} />}
        </div>
      )}
      {check && (
        <details class="card" open={check.exit !== 0}>
          <summary>
            Check: <code>{visible(check.command)}</code>
          </summary>
          <pre>{visible(check.output) || "It printed nothing."}</pre>
        </details>
      )}
      <dl class="footnotes">
        {footnotes(receipt).map(([label, items]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{items.map(oneLine).join(", ")}</dd>
          </div>
        ))}
      </dl>
    </>
  );
}

export function ReceiptTab({ terminal }: { terminal: Terminal }) {
  const [turn, setTurn] = useState<number>();
  const loaded = useReceipt(terminal, turn);
  const turns = terminal.task?.turn ?? 1;
  return (
    <div class="stack narrow">
      <div class="buttons">
        {loaded.value && <Verdicts receipt={loaded.value} />}
        {turns > 1 && (
          <select
            class="last"
            aria-label="Turn"
            value={turn ?? loaded.value?.turn}
            onChange={({ currentTarget: { value } }) => setTurn(Number(value) < turns ? Number(value) : undefined)}
          >
            {Array.from({ length: turns }, (_, at) => (
              <option key={at} value={at + 1}>
                Turn {at + 1}
              </option>
            ))}
          </select>
        )}
      </div>
      <Await loaded={loaded}>
        {(receipt) =>
          receipt ? (
            <Paper receipt={receipt} />
          ) : (
            <Empty title="No receipt yet">
              <p>It appears here when the turn ends.</p>
            </Empty>
          )
        }
      </Await>
    </div>
  );
}
