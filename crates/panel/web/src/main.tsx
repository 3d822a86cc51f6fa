import { render } from "preact";
import { App } from "./app.tsx";
import { listenForKeys } from "./keys.tsx";
import { startNotifying } from "./notify.ts";
import { stayConnected } from "./store.ts";
import "@xterm/xterm/css/xterm.css";
import "./styles/base.css";
import "./styles/frame.css";
import "./styles/task.css";
import "./styles/diff.css";
import "./styles/pages.css";

void stayConnected();
render(<App />, document.body);
listenForKeys();
startNotifying();
