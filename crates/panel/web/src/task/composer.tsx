import type { Terminal } from "../api/schema.ts";
import { commentsOf, followUp, locate } from "../diff/review.ts";
import { draft, useAction } from "../hooks.ts";
import { Form } from "../parts/forms.tsx";
import { Result } from "../parts/notice.tsx";
import { call, put } from "../store.ts";
import { count } from "../words.ts";

/** Sends a message, together with the comments on the diff. */
export function Composer({ terminal: { id, task } }: { terminal: Terminal }) {
  const action = useAction();
  const message = draft(`message ${id}`, "");
  const comments = commentsOf(id);
  const written = comments.value.filter((comment) => comment.text.trim());
  const label = task?.agent === "shell" ? "Another command" : task ? `Follow up with ${task.agent}` : "Type a line";

  const send = async () => {
    const sent = message.value;
    put(await call("terminal.send", { id, text: followUp(sent, written) }));
    // Sending can wait for an agent to start, and what was typed meanwhile stays.
    if (message.value.startsWith(sent)) message.value = message.value.slice(sent.length);
    comments.value = comments.value.filter((comment) => !written.includes(comment));
  };
  return (
    <Form class="composer" submit={() => action.run(send)}>
      <Result of={action} />
      {written.length > 0 && (
        <ul class="buttons" aria-label="Comments to send">
          {written.map((comment, at) => (
            <li key={at} class="chip" title={comment.text}>
              {locate(comment)}
              <button
                type="button"
                aria-label={`Drop the comment on ${locate(comment)}`}
                onClick={() => (comments.value = comments.value.filter((one) => one !== comment))}
              >
                ×
              </button>
            </li>
          ))}
        </ul>
      )}
      <div class="entry">
        <textarea
          data-key="m"
          rows={1}
          required={written.length === 0}
          aria-label={label}
          placeholder={label}
          value={message.value}
          onInput={(event) => (message.value = event.currentTarget.value)}
        />
        <button type="submit" class={written.length ? "primary" : undefined} aria-disabled={action.busy}>
          {written.length ? `Send ${count(written.length, "comment")}` : "Send"}
        </button>
      </div>
    </Form>
  );
}
