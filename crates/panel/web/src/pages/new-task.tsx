import { useId } from "preact/hooks";
import { Failure } from "../api/failure.ts";
import type { Offer, Terminal } from "../api/schema.ts";
import { draft, useAction, useLoad } from "../hooks.ts";
import { Form, useFocus } from "../parts/forms.tsx";
import { Await, Problem } from "../parts/notice.tsx";
import { go, taskLink } from "../route.ts";
import { call, put, session, shorten, terminals } from "../store.ts";

type Tier = Terminal["sandbox"];

const TIERS: Record<Tier, string> = {
  workspace: "workspace: writes to a private clone",
  "read-only": "read-only: changes nothing",
  strict: "strict: read-only, and no network",
  none: "none: no sandbox at all",
};

const BLANK = {
  prompt: "",
  folder: "",
  check: "",
  name: "",
  model: "",
  role: "",
  tier: "",
  allow: "",
  base: "",
  retries: "",
};
type Fields = typeof BLANK;

async function start(fields: Fields, [agent, ...rivals]: string[]) {
  const given = (name: keyof Fields) => fields[name].trim() || undefined;
  if (!agent && !given("role")) throw new Failure({ kind: "invalid", message: "choose an agent" });
  const task = await call("task.start", {
    agent,
    rivals,
    prompt: fields.prompt,
    origin: { cwd: given("folder") ?? "" },
    check: given("check"),
    name: given("name"),
    model: given("model"),
    role: given("role"),
    base: given("base"),
    retries: Number(fields.retries),
    sandbox: {
      tier: given("tier") as Tier | undefined,
      allow: fields.allow.split(/[\s,]+/).filter(Boolean),
      ask: true,
    },
  });
  put(task);
  return taskLink(task.id, ...(rivals.length ? ["race"] : []));
}

function Sheet({ offer }: { offer: Offer }) {
  const action = useAction();
  const prompt = useFocus<HTMLTextAreaElement>();
  const [folders, models] = [useId(), useId()];
  const fields = draft("new task", { ...BLANK, folder: shorten(session.value?.cwd ?? "") });
  const installed = offer.agents.filter((agent) => agent.installed);
  const usual = installed.find(({ name }) => name !== "shell") ?? installed[0];
  const chosen = draft("new task's agents", usual ? [usual.name] : []);
  const known = new Set(terminals.value.values().flatMap(({ task, cwd }) => (task ? [shorten(cwd)] : [])));

  const bind = (name: keyof Fields) => ({
    value: fields.value[name],
    onInput: (event: { currentTarget: { value: string } }) => {
      fields.value = { ...fields.value, [name]: event.currentTarget.value };
    },
  });
  const toggle = (name: string) => {
    chosen.value = chosen.value.includes(name) ? chosen.value.filter((one) => one !== name) : [...chosen.value, name];
  };
  const submit = async () => {
    const link = await start(fields.value, chosen.value);
    // The next task is likely to be in the same place, and must not lose its sandbox by oversight.
    fields.value = { ...BLANK, folder: fields.value.folder, check: fields.value.check };
    go(link);
  };

  return (
    <Form class="sheet" submit={() => action.run(submit)}>
      <label class="whole">
        What should be done?
        <textarea ref={prompt} required rows={5} {...bind("prompt")} />
      </label>
      <fieldset class="whole">
        <legend>
          Agent <span class="quiet">Choose several to race them.</span>
        </legend>
        {offer.agents.map(({ name, installed }) => (
          <label key={name} class="choice" title={installed ? undefined : "Not installed"}>
            <input
              type="checkbox"
              disabled={!installed && !chosen.value.includes(name)}
              checked={chosen.value.includes(name)}
              onChange={() => toggle(name)}
            />
            {name}
          </label>
        ))}
      </fieldset>
      <label>
        Folder
        <input class="mono" list={folders} spellcheck={false} {...bind("folder")} />
      </label>
      <label>
        Check
        <input class="mono" placeholder="such as: cargo test" spellcheck={false} {...bind("check")} />
      </label>
      <label>
        Sandbox
        <select {...bind("tier")}>
          <option value="">default</option>
          {Object.entries(TIERS).map(([tier, words]) => (
            <option key={tier} value={tier}>
              {words}
            </option>
          ))}
        </select>
      </label>
      <label>
        Role
        <select {...bind("role")}>
          <option value="">none</option>
          {offer.roles.map(({ name, description, error }) => (
            <option key={name} value={name} disabled={!!error}>
              {[name, error ?? description].filter(Boolean).join(": ")}
            </option>
          ))}
        </select>
      </label>
      <details class="whole">
        <summary>More options</summary>
        <div class="sheet">
          <label>
            Name
            <input {...bind("name")} />
          </label>
          <label>
            Model
            <input list={models} {...bind("model")} />
          </label>
          <label>
            Start from a commit
            <input placeholder="by default, your files as they are" {...bind("base")} />
          </label>
          <label>
            Retries after a failed check
            <input type="number" min={0} placeholder="0" {...bind("retries")} />
          </label>
          <label class="whole">
            Hosts to allow
            <input placeholder="a request for any other comes to your inbox" {...bind("allow")} />
          </label>
        </div>
      </details>
      <Choices id={folders} values={[...known]} />
      <Choices
        id={models}
        values={offer.agents.flatMap((one) => (chosen.value.includes(one.name) ? one.models : []))}
      />
      <div class="whole stack">
        <Problem failure={action.failure} />
        <div class="buttons">
          <button type="submit" class="primary" aria-disabled={action.busy}>
            {action.busy ? "Starting…" : chosen.value.length > 1 ? "Start the race" : "Start"}
          </button>
        </div>
      </div>
    </Form>
  );
}

function Choices({ id, values }: { id: string; values: string[] }) {
  return (
    <datalist id={id}>
      {values.map((value) => (
        <option key={value} value={value} />
      ))}
    </datalist>
  );
}

export function NewTask() {
  const offer = useLoad(() => call("agent.list", {}));
  return (
    <main class="page">
      <h1>New task</h1>
      <Await loaded={offer}>{(offer) => <Sheet offer={offer} />}</Await>
    </main>
  );
}
