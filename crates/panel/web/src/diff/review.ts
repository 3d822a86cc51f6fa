// Comments on a diff's lines, which go to the agent as one message.

import { draft } from "../hooks.ts";
import { oneLine, visible } from "../words.ts";
import type { Line } from "./parse.ts";

const QUOTED = 300;

export interface Comment {
  path: string;
  line: Line;
  text: string;
}

export const commentsOf = (id: string) => draft<Comment[]>(`comments ${id}`, []);

export const locate = ({ path, line }: Omit<Comment, "text">) =>
  `${oneLine(path)}:${line.after ?? `${line.before} (removed)`}`;

/** A later turn may have put another line there. */
export const isOn = ({ line: own }: Comment, line: Line) =>
  own.before === line.before && own.after === line.after && own.text === line.text;

export function followUp(message: string, comments: Comment[]) {
  if (comments.length === 0) return message;
  const quote = ({ text }: Line) => visible(text.trim().slice(0, QUOTED)).toWellFormed();
  const each = comments.map((comment) => `${locate(comment)}\n> ${quote(comment.line)}\n${comment.text.trim()}`);
  return [message.trim(), "Please address these comments on your changes.", ...each].filter(Boolean).join("\n\n");
}
