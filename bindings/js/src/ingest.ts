// Requests to the ingest service. docs/pipeline.md gives its routes.

import { SlacklineError } from "./native.js";
import type { IngestOptions } from "./options.js";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export class Ingest {
  /** The address, without a route. */
  readonly url: string;
  // Truly private, so that logging a server does not print it.
  readonly #token: string;

  constructor({ url, token }: IngestOptions) {
    // A query or a user name could hold a secret, and the URL appears in warnings.
    if (!/^https?:\/\/[^?#@,]+$/.test(url) || !URL.canParse(url)) {
      throw new SlacklineError(
        "ingest.url is wrong; expected one address, https://HOST or http://127.0.0.1:PORT",
      );
    }
    const { protocol, hostname, href } = new URL(url);
    const mayBeClear = /^(1|true|yes|on)$/i.test(process.env.SLACKLINE_ALLOW_CLEARTEXT ?? "");
    if (protocol === "http:" && !LOOPBACK.test(hostname) && !mayBeClear) {
      throw new SlacklineError(
        `the token and players' ids would go to ${hostname} in clear; use https://, or on a network ` +
          "that you trust set SLACKLINE_ALLOW_CLEARTEXT=1",
      );
    }
    if (!/^[!-~]{16,}$/.test(token)) {
      throw new SlacklineError("ingest.token needs 16 or more ASCII characters and no space");
    }
    this.url = href.replace(/(\/v1\/rows)?\/*$/, "");
    this.#token = token;
  }

  /** Returns a 200 with its JSON, or a 304. Throws an error for the log otherwise. */
  async request(
    route: string,
    timeoutMs: number,
    init: RequestInit,
  ): Promise<{ response: Response; json: unknown }> {
    init.signal?.throwIfAborted();
    const abort = new AbortController();
    const stop = (): void => abort.abort();
    const timer = setTimeout(
      () => abort.abort(new Error(`no answer came within ${timeoutMs} ms`)),
      timeoutMs,
    );
    init.signal?.addEventListener("abort", stop);
    try {
      const headers = { ...init.headers, authorization: `Bearer ${this.#token}` };
      const response = await fetch(this.url + route, {
        ...init,
        headers,
        redirect: "error",
        signal: abort.signal,
      });
      const body = await response.text();
      if (response.status === 304) return { response, json: undefined };
      if (response.status === 401) throw new Error("it refuses the token; check ingest.token");
      if (response.status !== 200) throw new Error(`it answers with status ${response.status}`);
      return { response, json: JSON.parse(body) };
    } catch (error) {
      const { message, cause } = error as Error;
      const why = error instanceof SyntaxError ? NOT_INGEST : ((cause as Error)?.message ?? message);
      throw new Error(`${this.url}: ${why}`, { cause: error });
    } finally {
      clearTimeout(timer);
      init.signal?.removeEventListener("abort", stop);
    }
  }
}

/** For a 200 that is not the service's, such as a proxy's login page. */
export const NOT_INGEST = "the answer is not that of `slackline ingest`; check ingest.url";
