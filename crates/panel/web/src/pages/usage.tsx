import { useState } from "preact/hooks";
import type { Methods, Totals } from "../api/schema.ts";
import { useLoad } from "../hooks.ts";
import { Await, Empty } from "../parts/notice.tsx";
import { call, receipts, shorten } from "../store.ts";
import { amount, day, duration, oneLine } from "../words.ts";

async function totals(days: number, ...by: NonNullable<Methods["task.stats"]["params"]["by"]>) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const rows: Totals[] = [];
  for (let cursor: number | null | undefined; ; ) {
    const page = await call("task.stats", { by, days, zone, cursor });
    rows.push(...page.items);
    cursor = page.next;
    if (cursor == null) return rows;
  }
}

interface Series {
  name: string;
  colour: string;
  of(row: Totals): number;
}

const done = (row: Totals) => row.outcomes.done ?? 0;
const TURNS: Series[] = [
  { name: "done", colour: "first", of: done },
  { name: "not done", colour: "second", of: (row) => row.turns - done(row) },
];
const TOKENS: Series[] = [
  { name: "in", colour: "first", of: (row) => row.usage?.input_tokens ?? 0 },
  { name: "out", colour: "second", of: (row) => row.usage?.output_tokens ?? 0 },
];

/** The least of 2, 4, 6, 8 and 10 times a power of ten that is no less, so that its half is whole too. */
function ceiling(value: number) {
  const step = 2 * 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return Math.max(1, Math.ceil(value / step)) * step;
}

function Plot({ title, series, rows, days }: { title: string; series: Series[]; rows: Totals[]; days: number }) {
  const columns = Array.from({ length: days }, (_, at) => {
    const date = new Date();
    date.setDate(date.getDate() + at + 1 - days);
    const key = [date.getFullYear(), date.getMonth() + 1, date.getDate()].map((n) => String(n).padStart(2, "0"));
    const row = rows.find(({ group }) => group.day === key.join("-"));
    const values = series.map(({ of }) => (row ? of(row) : 0));
    const words = `${day(date)}: ${series.map(({ name }, at) => `${values[at]?.toLocaleString()} ${name}`).join(", ")}`;
    return { date, values, words, sum: values.reduce((a, b) => a + b) };
  });
  const top = ceiling(Math.max(...columns.map(({ sum }) => sum)));
  const summary = columns.flatMap(({ sum, words }) => (sum ? [words] : [])).join("; ");
  return (
    <figure class="card plot">
      <figcaption>
        <b>{title}</b>
        {series.map(({ name, colour }) => (
          <span key={name}>
            <i class={colour} /> {name}
          </span>
        ))}
      </figcaption>
      <div class="scale" aria-hidden="true">
        {[top, top / 2, 0].map((value) => (
          <span key={value}>{amount(value)}</span>
        ))}
      </div>
      <div class="columns" role="img" aria-label={summary || "none"}>
        {columns.map(({ words, values }) => (
          <div key={words} title={words}>
            {values.map((value, at) => (
              <i key={at} class={series[at]?.colour} style={{ height: `${(100 * value) / top}%` }} />
            ))}
          </div>
        ))}
      </div>
      <div class="dates" aria-hidden="true">
        {[0, days >> 1, days - 1].map((at) => (
          <span key={at}>{columns[at] && day(columns[at].date)}</span>
        ))}
      </div>
    </figure>
  );
}

const COLUMNS: [string, (row: Totals) => string][] = [
  ["Tasks", (row) => row.tasks.toLocaleString()],
  ["Turns done", (row) => `${done(row)} of ${row.turns}`],
  ["Checks passed", (row) => (row.checked ? `${row.passed} of ${row.checked}` : "–")],
  ["Time", (row) => duration(row.seconds)],
  ["Tokens in", ({ usage }) => (usage ? amount(usage.input_tokens) : "–")],
  ["Tokens out", ({ usage }) => (usage ? amount(usage.output_tokens) : "–")],
];

function Table({ title, rows }: { title: string; rows: Totals[] }) {
  const name = (row: Totals) => oneLine(shorten(Object.values(row.group).filter(Boolean).join(" · ")));
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls sideways on a phone, and keys must reach that.
    <section class="card table" aria-label={title} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {[title, ...COLUMNS.map(([heading]) => heading)].map((heading) => (
              <th key={heading}>{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={name(row)}>
              <th scope="row">{name(row)}</th>
              {COLUMNS.map(([heading, value]) => (
                <td key={heading}>{value(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

export function Usage() {
  const [days, setDays] = useState(30);
  const load = () => Promise.all([totals(days, "day"), totals(days, "agent", "model"), totals(days, "project")]);
  const loaded = useLoad(load, `${days} ${receipts}`);
  return (
    <main class="page wide">
      <div class="spread">
        <h1>Usage</h1>
        <select aria-label="Period" value={days} onChange={(event) => setDays(Number(event.currentTarget.value))}>
          {[7, 30, 90].map((option) => (
            <option key={option} value={option}>
              Last {option} days
            </option>
          ))}
        </select>
      </div>
      <Await loaded={loaded}>
        {([daily, agents, projects]) =>
          daily.length ? (
            <>
              <div class="plots">
                <Plot title="Turns a day" series={TURNS} rows={daily} days={days} />
                <Plot title="Tokens a day" series={TOKENS} rows={daily} days={days} />
              </div>
              <Table title="Agent" rows={agents} />
              <Table title="Project" rows={projects} />
            </>
          ) : (
            <Empty title="No usage in this period">
              <p>A turn is counted when it has its receipt.</p>
            </Empty>
          )
        }
      </Await>
    </main>
  );
}
