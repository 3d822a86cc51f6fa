import { useState } from "preact/hooks";
import { Failure } from "../api/failure.ts";
import { post } from "../api/gate.ts";
import type { Terminal } from "../api/schema.ts";
import { useAction } from "../hooks.ts";
import { Dialog, Form } from "../parts/forms.tsx";
import { Result } from "../parts/notice.tsx";
import { go } from "../route.ts";
import { call } from "../store.ts";
import { count, isBusy, oneLine } from "../words.ts";

export async function apply(id: string, branch?: string) {
  const { files, refs } = await call("task.apply", { id, branch });
  if (refs.length) return `Made ${refs.map((ref) => oneLine(ref.name)).join(", ")}.`;
  return files.length ? `Applied ${id} to ${count(files.length, "file")}.` : `${id} has nothing new to apply.`;
}

async function open(id: string, viewer: "editor" | "files") {
  const { files, skipped } = await post("open", { id, with: viewer });
  const left = skipped ? ` Left out: ${skipped} (links, secret files or large ones).` : "";
  return `Opened a read-only copy of ${count(files, "changed file")}, renamed so that nothing in it can run.${left}`;
}

export function Actions({ terminal }: { terminal: Terminal }) {
  const { id, name, task } = terminal;
  const action = useAction();
  const [asking, setAsking] = useState<"remove" | "discard" | "branch">();
  const [branch, setBranch] = useState(name ?? `errand/${id}`);
  const busy = isBusy(terminal);
  const dismiss = () => setAsking(undefined);
  const run = (work: () => Promise<unknown>) => () => {
    dismiss();
    return action.run(work);
  };
  const remove = (force: boolean) => call("terminal.remove", { id, force }).then(() => go("#/"));
  // The server may know of work that the record does not show.
  const removeUnlessWorking = () =>
    remove(false).catch((cause) =>
      Failure.of(cause).kind === "conflict" ? setAsking("discard") : Promise.reject(cause),
    );
  const button = (label: string, act: () => unknown, kind?: string) => (
    <button type="button" class={kind} aria-disabled={action.busy} onClick={act}>
      {label}
    </button>
  );

  return (
    <>
      <div class="buttons">
        {task?.unapplied && !busy && (
          <>
            {button(
              "Apply",
              run(() => apply(id)),
              "primary",
            )}
            {button("Make a branch…", () => setAsking("branch"))}
          </>
        )}
        {busy &&
          button(
            "Interrupt",
            run(() => call("terminal.interrupt", { id })),
          )}
        {task?.outcome && (
          <>
            {button(
              "Open in editor",
              run(() => open(id, "editor")),
              "desktop",
            )}
            {button(
              "Show files",
              run(() => open(id, "files")),
              "desktop",
            )}
          </>
        )}
        {button("Close…", () => setAsking(busy || task?.unapplied ? "discard" : "remove"))}
      </div>
      <Result of={action} />
      {asking === "remove" && (
        <Dialog title={`Remove ${id}?`} close={dismiss}>
          <p>This deletes its {task ? "receipts and its conversation" : "screen"} for good.</p>
          <div class="buttons end">
            {button("Cancel", dismiss)}
            {button("Remove", run(removeUnlessWorking), "danger")}
          </div>
        </Dialog>
      )}
      {asking === "discard" && (
        <Dialog title={busy ? `${id} is still working` : `${id} has work that you have not applied`} close={dismiss}>
          <p>
            {busy && (task ? "Stopping it keeps what it has done so far. " : "Stopping it keeps its screen. ")}
            Discarding removes {task ? "its workspace, changes and conversation" : "it"} for good.
          </p>
          <div class="buttons end">
            {button("Cancel", dismiss)}
            {busy &&
              button(
                "Stop",
                run(() => call("terminal.kill", { id })),
              )}
            {button(
              busy ? "Stop and discard" : "Discard",
              run(() => remove(true)),
              "danger",
            )}
          </div>
        </Dialog>
      )}
      {asking === "branch" && (
        <Dialog title="Make a branch of the changes" close={dismiss}>
          <Form class="stack" submit={run(() => apply(id, branch))}>
            <label>
              Branch
              <input required value={branch} onInput={(event) => setBranch(event.currentTarget.value)} />
            </label>
            <p>Your working tree stays as it is.</p>
            <div class="buttons end">
              {button("Cancel", dismiss)}
              <button type="submit" class="primary">
                Make the branch
              </button>
            </div>
          </Form>
        </Dialog>
      )}
    </>
  );
}
