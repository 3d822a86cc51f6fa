/** The API's error: what happened, and what to do next. */
export class Failure extends Error {
  readonly kind: string;
  readonly hint?: string;
  readonly detail?: string;

  constructor(data: { kind: string; message: string; hint?: string; detail?: string }) {
    super(data.message);
    this.kind = data.kind;
    this.hint = data.hint;
    this.detail = data.detail;
  }

  static of(cause: unknown): Failure {
    if (cause instanceof Failure) return cause;
    return new Failure({ kind: "failed", message: cause instanceof Error ? cause.message : String(cause) });
  }
}
