// What waits for a person: an approval, an agent's questions, or a dialog on its screen.

import type { Approval, Question, Terminal } from "../api/schema.ts";
import { draft, useAction } from "../hooks.ts";
import { Form } from "../parts/forms.tsx";
import { Prose, When } from "../parts/marks.tsx";
import { Problem } from "../parts/notice.tsx";
import { taskLink } from "../route.ts";
import { call, put, terminals } from "../store.ts";
import { oneLine, subject, visible } from "../words.ts";

function Who({ id, name }: { id: string; name?: string | null }) {
  const terminal = terminals.value.get(id);
  return (
    <p class="who">
      <a href={taskLink(id)}>{terminal?.name ?? id}</a>
      <span class="quiet">{name ? oneLine(name) : terminal && subject(terminal)}</span>
    </p>
  );
}

export function ApprovalCard({ approval }: { approval: Approval }) {
  const action = useAction();
  const { id, asker, within, client, request, expires } = approval;
  // The next request moves into this one's place, where the second click of a double click would decide it.
  const decide = (approve: boolean) => (event: MouseEvent) =>
    event.detail < 2 && action.run(() => call("approval.decide", { approval: id, approve }));
  return (
    <section class="card asking" aria-label={`Approval ${id}`}>
      <Who id={asker} name={client} />
      <b>It asks to</b>
      <pre>{visible(request)}</pre>
      <Problem failure={action.failure} />
      <div class="buttons">
        <button type="button" class="primary" onClick={decide(true)}>
          Approve once
        </button>
        <button type="button" onClick={decide(false)}>
          Deny
        </button>
        <span class="quiet">
          {within.length > 1 && `By way of ${within.join(" › ")}. `}Unanswered, it is refused at <When time={expires} />
          .
        </span>
      </div>
    </section>
  );
}

function Asked({ question, answer, set }: { question: Question; answer: string; set(answer: string): void }) {
  // A choice may have commas of its own, so the answer is searched and not split.
  const list = `, ${answer}, `;
  const isTaken = (choice: string) => (question.multiple ? list.includes(`, ${choice}, `) : answer === choice);
  const take = (choice: string) => {
    if (!question.multiple || !answer) return set(choice);
    set(isTaken(choice) ? list.replace(`, ${choice}, `, ", ").slice(2, -2) : `${answer}, ${choice}`);
  };
  return (
    <div class="stack">
      <Prose text={question.text} />
      <div class="buttons">
        {question.choices.map((choice) => (
          <button key={choice} type="button" aria-pressed={isTaken(choice)} onClick={() => take(choice)}>
            {oneLine(choice)}
          </button>
        ))}
        <input
          required
          aria-label={`Your answer to: ${question.text}`}
          placeholder="Your answer"
          value={answer}
          onInput={(event) => set(event.currentTarget.value)}
        />
      </div>
    </div>
  );
}

export function BlockedCard({ terminal }: { terminal: Terminal }) {
  const action = useAction();
  const { id, task, blocked_on } = terminal;
  const questions = task?.questions ?? [];
  const answers = draft(`answers ${id} ${JSON.stringify(questions)}`, Array<string>(questions.length).fill(""));
  if (questions.length === 0) {
    return (
      <section class="card asking" aria-label={`${id} is blocked`}>
        <Who id={id} />
        <b>It is blocked{blocked_on && ` (${blocked_on})`}</b>
        <div class="buttons">
          <a class="button" href={taskLink(id, "terminal")}>
            Answer in its terminal
          </a>
        </div>
      </section>
    );
  }
  const submit = async () => put(await call("task.answer", { id, answers: answers.value }));
  return (
    <Form class="card asking" label={`Questions of ${id}`} submit={() => action.run(submit)}>
      <Who id={id} />
      {questions.map((question, at) => (
        <Asked
          key={question.text}
          question={question}
          answer={answers.value[at] ?? ""}
          set={(answer) => (answers.value = answers.value.with(at, answer))}
        />
      ))}
      <Problem failure={action.failure} />
      <div class="buttons">
        <button type="submit" class="primary" aria-disabled={action.busy}>
          {action.busy ? "Answering…" : "Answer"}
        </button>
      </div>
    </Form>
  );
}
