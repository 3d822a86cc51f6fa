import type { Hit } from "../api/schema.ts";
import { useFocus } from "../parts/forms.tsx";
import { When } from "../parts/marks.tsx";
import { Empty } from "../parts/notice.tsx";
import { Paged } from "../parts/paged.tsx";
import { go, link, taskLink } from "../route.ts";
import { call, receipts } from "../store.ts";
import { folderName, visible } from "../words.ts";

function Found({ hit, words }: { hit: Hit; words: RegExp }) {
  const parts = visible(hit.excerpt).split(words);
  return (
    <li>
      <a class="card hit" href={taskLink(hit.id, "log")}>
        <span class="facts">
          <b>{hit.name ?? hit.id}</b> · {hit.agent} · {folderName(hit.project)} · {hit.kind}, turn {hit.turn} ·{" "}
          <When time={hit.time} />
        </span>
        <span>{parts.map((part, at) => (at % 2 ? <mark key={at}>{part}</mark> : part))}</span>
      </a>
    </li>
  );
}

export function Search({ text }: { text: string }) {
  const input = useFocus<HTMLInputElement>();
  const words = new RegExp(`(${text.trim().split(/\s+/).map(RegExp.escape).join("|")})`, "i");
  return (
    <main class="page">
      <h1>Search</h1>
      <input
        ref={input}
        type="search"
        aria-label="Words to find"
        placeholder="Words in a prompt or an answer"
        value={text}
        onInput={(event) => go(link("search", event.currentTarget.value), true)}
      />
      {text.trim() ? (
        <Paged load={(cursor) => call("task.search", { text, cursor, limit: 50 })} version={`${receipts} ${text}`}>
          {(hits) =>
            hits.length ? (
              <ul class="stack">
                {hits.map((hit, at) => (
                  <Found key={at} hit={hit} words={words} />
                ))}
              </ul>
            ) : (
              <Empty title="Nothing found">
                <p>No prompt or answer holds all of these words.</p>
              </Empty>
            )
          }
        </Paged>
      ) : (
        <Empty title="Find an earlier task">
          <p>Search looks through every task's prompts and answers.</p>
        </Empty>
      )}
    </main>
  );
}
