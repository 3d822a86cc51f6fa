import { effect, signal } from "@preact/signals";
import { waiting } from "./attention.ts";
import { useAction } from "./hooks.ts";
import { Help, helping } from "./keys.tsx";
import { notifying, toggleNotifications } from "./notify.ts";
import { Inbox } from "./pages/inbox.tsx";
import { NewTask } from "./pages/new-task.tsx";
import { Search } from "./pages/search.tsx";
import { Tasks } from "./pages/tasks.tsx";
import { Usage } from "./pages/usage.tsx";
import { Problem } from "./parts/notice.tsx";
import { route } from "./route.ts";
import { epoch, outage, session } from "./store.ts";

const NEXT_THEME: Record<string, string> = { system: "light", light: "dark", dark: "system" };
const theme = signal(localStorage.getItem("theme") ?? "system");
effect(() => {
  document.documentElement.dataset.theme = theme.value;
  localStorage.setItem("theme", theme.value);
});

const ICONS = {
  bell: "M6 16V11a6 6 0 0 1 12 0v5l2 2H4zM10 21h4",
  theme: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18v18M12 8h7M12 12h9M12 16h7",
  keys: "M3 6h18v12H3zM7 10h.1M12 10h.1M17 10h.1M8 14h8",
};

function Tool(props: { icon: keyof typeof ICONS; label: string; pressed?: boolean; act(): unknown }) {
  const { icon, label, pressed, act } = props;
  return (
    <button
      type="button"
      class={`tool ${icon}-tool`}
      title={label}
      aria-label={label}
      aria-pressed={pressed}
      onClick={act}
    >
      <svg viewBox="0 0 24 24" aria-hidden="true">
        <path d={ICONS[icon]} />
      </svg>
    </button>
  );
}

function Header() {
  const page = route.value[0];
  const action = useAction();
  const here = (...pages: (string | undefined)[]) => (pages.includes(page) ? "page" : undefined);
  return (
    <header>
      <div class="bar">
        <a class="brand" href="#/">
          <img src="/icon.svg" alt="" width={22} height={22} />
          Errand
          {session.value?.session !== "default" && <span class="quiet">{session.value?.session}</span>}
        </a>
        <nav aria-label="Pages">
          <a href="#/" aria-current={here(undefined, "", "task")}>
            Tasks
          </a>
          <a href="#/inbox" aria-current={here("inbox")}>
            Inbox {waiting.value > 0 && <span class="badge warn">{waiting.value}</span>}
          </a>
          <a href="#/search" aria-current={here("search")}>
            Search
          </a>
          <a href="#/usage" aria-current={here("usage")}>
            Usage
          </a>
        </nav>
        <div class="tools">
          <Tool
            icon="bell"
            label="Notifications"
            pressed={notifying.value}
            act={() => action.run(toggleNotifications)}
          />
          <Tool
            icon="theme"
            label={`Theme: ${theme.value}`}
            act={() => (theme.value = NEXT_THEME[theme.value] ?? "system")}
          />
          <Tool icon="keys" label="Keys" act={() => (helping.value = true)} />
          <a class="button primary" href="#/new">
            New task
          </a>
        </div>
      </div>
      <Problem failure={action.failure} />
      <Problem failure={outage.value}>
        {outage.value?.kind !== "denied" && <p>This page reconnects by itself.</p>}
      </Problem>
    </header>
  );
}

function Page() {
  const [page, ...rest] = route.value;
  switch (page) {
    case "inbox":
      return <Inbox />;
    case "new":
      return <NewTask />;
    case "search":
      return <Search text={rest[0] ?? ""} />;
    case "usage":
      return <Usage />;
    default:
      return <Tasks id={page === "task" ? rest[0] : undefined} tab={rest[1]} file={rest[2]} />;
  }
}

export function App() {
  if (!epoch.value) {
    return (
      <main class="page doorstep">
        <img src="/icon.svg" alt="" width={40} height={40} />
        <h1>Errand</h1>
        {outage.value ? <Problem failure={outage.value} /> : <p class="loading">Connecting…</p>}
      </main>
    );
  }
  return (
    <>
      <Header />
      <Page />
      {helping.value && <Help />}
    </>
  );
}
