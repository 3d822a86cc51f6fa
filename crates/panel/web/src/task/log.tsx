import { Prose, When } from "../parts/marks.tsx";
import { Empty } from "../parts/notice.tsx";
import { Paged } from "../parts/paged.tsx";
import { call } from "../store.ts";

export function Log({ id, version }: { id: string; version: string }) {
  return (
    <div class="stack narrow">
      <Paged load={(cursor) => call("task.log", { id, cursor, limit: 500 })} version={version}>
        {(remarks) =>
          remarks.length ? (
            <ol class="log">
              {remarks.map(({ kind, turn, time, text }, at) => (
                <li key={at} class={kind}>
                  <span class="facts">
                    {kind === "prompt" ? `turn ${turn}` : kind} · <When time={time} />
                  </span>
                  <Prose text={text} />
                </li>
              ))}
            </ol>
          ) : (
            <Empty title="Nothing has been said yet" />
          )
        }
      </Paged>
    </div>
  );
}
