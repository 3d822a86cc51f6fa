// The calls that the panel answers itself, and the token that they need.

import { Failure } from "./failure.ts";

export interface Session {
  cwd: string;
  home: string | null;
  session: string;
}

interface Calls {
  login: { params: { code: string }; result: { token: string } };
  session: { params: object; result: Session };
  open: { params: { id: string; with: "editor" | "files" }; result: { files: number; skipped: number } };
}

export const token = () => localStorage.getItem("token") ?? "none";

export async function post<C extends keyof Calls>(call: C, params: Calls[C]["params"]): Promise<Calls[C]["result"]> {
  const request = { method: "POST", headers: { authorization: `Bearer ${token()}` }, body: JSON.stringify(params) };
  const response = await fetch(`/${call}`, request).catch(() => {
    const hint = "if `errand panel` has ended, run it again";
    throw new Failure({ kind: "disconnected", message: "the panel does not answer", hint });
  });
  const body = await response.json();
  if (!response.ok) throw new Failure(body);
  return body;
}

/** Uses the link's code, if there is one. It gives a refusal and does not throw: the browser may be signed in already. */
export async function redeemLink(): Promise<Failure | undefined> {
  const code = /^#code=(.+)/.exec(location.hash)?.[1];
  if (!code) return;
  history.replaceState(null, "", "/");
  return post("login", { code }).then(({ token }) => void localStorage.setItem("token", token), Failure.of);
}
