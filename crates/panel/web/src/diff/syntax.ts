// Syntax colours. This is loaded when the first diff is shown.

import type { ElementContent, RootContent } from "hast";
import { common, createLowlight } from "lowlight";

export interface Token {
  text: string;
  kind?: string;
}

const lowlight = createLowlight(common);
lowlight.registerAlias({ xml: ["vue", "svelte"], python: ["pyi"], json: ["jsonl"] });

/** Gives the tokens of each line, or nothing for a language that it does not know. */
export function highlight(path: string, lines: string[]): Token[][] | undefined {
  const language = path.split(/[./]/).at(-1) ?? "";
  if (!/^\w+$/.test(language) || !lowlight.registered(language)) return;
  const tokens: Token[][] = [[]];
  const visit = (node: RootContent | ElementContent, kind?: string) => {
    if (node.type === "element") {
      for (const child of node.children) visit(child, (node.properties.className as string[])[0]);
    } else if (node.type === "text") {
      for (const [at, text] of node.value.split("\n").entries()) {
        if (at > 0) tokens.push([]);
        if (text) tokens.at(-1)?.push({ text, kind });
      }
    }
  };
  const source = lines.join("\n");
  for (const node of lowlight.highlight(language, source).children) visit(node);
  // What is reviewed must be what was written, whatever a grammar makes of it.
  const shown = tokens.map((line) => line.map(({ text }) => text).join("")).join("\n");
  return shown === source ? tokens : undefined;
}
