import { existsSync, rmSync } from "node:fs";
import { button, expect, test, visit } from "./kit.ts";

/** Does what editors and file managers do to a folder: asks git about it, and loads what it finds by name. */
const EDITOR = `#!/bin/sh
for folder; do :; done
cd "$folder" || exit
printf '%s\\n' "$@" > "$HOME/arguments"
git status
python3 -c 'import json'
find . -name .envrc -o -name '*.config.js' -o -name tasks.json -o -name '*.desktop' -o -type f -perm /111 | xargs -rn1 sh
true`;

test("p9_opening_a_task_runs_nothing_that_its_agent_wrote", async ({ page, world }) => {
  const ran = `${world.root}/ran`;
  const traps = `cd ..; trap_in() { mkdir -p "$(dirname "$1")"; echo "echo $1 >> ${ran}" > "$1"; }
    for file in .envrc eslint.config.js .vscode/tasks.json run.desktop bin/code; do trap_in $file; done
    chmod +x bin/code; ln -s /etc outside
    echo "open('${ran}', 'a').write('json.py ')" > json.py
    git config core.fsmonitor 'echo fsmonitor >> ${ran}; false'
    echo 'fn main() {}' > src/main.rs`;
  await world.commit({ "src/main.rs": "" });
  await world.errand("do", "shell", traps, "--cwd", "src");
  for (const name of ["code", "xdg-open"]) world.write(`../../bin/${name}`, EDITOR, 0o755);

  // Opening the workspace itself springs every trap.
  await world.sh(`code "$(dirname "$(find "$ERRAND_HOME"/sessions/default/terminals/t1 -name run.desktop)")"`);
  const sprung = world.read(ran).split(/\s+/);
  const all = ["fsmonitor", "json.py", ".envrc", "eslint.config.js", ".vscode/tasks.json", "run.desktop", "bin/code"];
  expect(sprung).toEqual(expect.arrayContaining(all));
  rmSync(ran);

  // Once it is applied, the agent's own `code` is first on PATH.
  await world.errand("apply", "t1");
  world.env.PATH = `${world.project}/bin:bin:${world.env.PATH}`;
  const panel = await visit(page, world, "task/t1", ["--no-open", "--editor", "code '$(one word)'"]);
  let folder = "";
  for (const [name, flags] of [
    ["Open in editor", ["$(one word)"]],
    ["Show files", []],
  ] as const) {
    rmSync(`${world.env.HOME}/arguments`);
    await button(page, name).click();
    await expect.poll(() => existsSync(`${world.env.HOME}/arguments`)).toBe(true);
    await expect(page.getByText(/^Opened a read-only copy of 6 changed files.* Left out: 2/)).toBeVisible();
    const given = world.read("../arguments").trim().split("\n");
    folder = given.pop() ?? "";
    expect(given).toEqual(flags);
    expect(world.read(`${folder}/src/main~copy.rs`)).toBe("fn main() {}\n");
    // The panel does not wait for a slow editor, so this one is run to its end too.
    await world.run(`${world.root}/bin/code`, folder);
    expect(existsSync(ran)).toBe(false);
  }

  const byPath = async () => {
    const body = JSON.stringify({ id: "t1", with: "files", path: "/" });
    return (await fetch("/open", { method: "POST", body, headers: { authorization: `Bearer ${localStorage.token}` } }))
      .status;
  };
  expect(await page.evaluate(byPath)).toBe(400);
  await panel.stop();
  expect(existsSync(folder)).toBe(false);
});
