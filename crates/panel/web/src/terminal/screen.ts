// xterm.js, set up to show what the server paints. This is loaded when the first terminal is shown.

import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import type { Size } from "../api/schema.ts";
import { styledDocument } from "./styles.ts";

const FONT = { usual: 13, least: 9 };

export type Screen = ReturnType<typeof openScreen>;

export function openScreen(parent: HTMLElement) {
  const styled = styledDocument();
  const { fontFamily, color, backgroundColor } = getComputedStyle(parent);
  const xterm = new Terminal({
    documentOverride: styled.document,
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
    /** Shows so many cells, in smaller type if that makes them fit. */
    resize({ cols, rows }: Size) {
      const scale = Math.min(1, room().cols / cols);
      xterm.options.fontSize = Math.max(FONT.least, Math.floor(FONT.usual * scale * 2) / 2);
      xterm.resize(cols, rows);
    },
    dispose() {
      xterm.dispose();
      styled.dispose();
    },
  };
}
