// xterm.js, set up to show what the server paints. This is loaded when the first terminal is shown.

import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import type { Size } from "../api/schema.ts";
import { dropUnusedStyles } from "./styles.ts";

const FONT = { usual: 13, least: 9 };

export type Screen = ReturnType<typeof openScreen>;

export function openScreen(parent: HTMLElement) {
  const { fontFamily, color, backgroundColor } = getComputedStyle(parent);
  const xterm = new Terminal({
    fontFamily,
    fontSize: FONT.usual,
    minimumContrastRatio: 4.5,
    theme: { foreground: color, background: backgroundColor },
  });
  const fitter = new FitAddon();
  xterm.loadAddon(fitter);
  xterm.open(parent);

  /** What the page has room for, in the usual type. */
  function room(): Size {
    xterm.options.fontSize = FONT.usual;
    const { cols, rows } = fitter.proposeDimensions() ?? xterm;
    return cols && rows ? { cols, rows } : { cols: xterm.cols, rows: xterm.rows };
  }

  return {
    xterm,
    room,
    /** Shows every column, in smaller type if that makes them fit, and as many of the rows as then fit. */
    resize({ cols, rows }: Size): Size {
      const scale = Math.min(1, room().cols / cols);
      xterm.options.fontSize = Math.max(FONT.least, Math.floor(FONT.usual * scale * 2) / 2);
      xterm.resize(cols, Math.min(rows, fitter.proposeDimensions()?.rows || rows));
      return { cols: xterm.cols, rows: xterm.rows };
    },
    dispose() {
      xterm.dispose();
      dropUnusedStyles();
    },
  };
}
