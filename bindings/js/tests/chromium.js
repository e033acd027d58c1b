// Drives Chromium by its DevTools protocol. Playwright would tell every tab that it is visible.

import { once } from "node:events";
import { join } from "node:path";

import { WebSocket } from "ws";

import { until } from "../../../dashboards/tests/stack.js";

export class Browser {
  /** Exceptions that no page caught. */
  errors = [];
  answers = [];

  /** The browser ends with `stack`. */
  static async start(stack, profile) {
    const flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"];
    flags.push("--disable-background-networking", "--disable-component-update");
    flags.push("--remote-debugging-port=0", `--user-data-dir=${join(stack.folder, profile)}`);
    if (process.getuid?.() === 0) flags.push("--no-sandbox");
    const child = stack.start(process.env.CHROMIUM ?? "chromium", [...flags, "about:blank"]);
    const [address] = await until("Chromium", () => child.output.match(/ws:\/\/\S+/));
    const browser = new Browser();
    browser.socket = new WebSocket(address).on("message", (text) => {
      const { id, result, error, method, params } = JSON.parse(text);
      browser.answers[id]?.(error ? Promise.reject(new Error(error.message)) : result);
      if (method === "Runtime.exceptionThrown") browser.errors.push(params.exceptionDetails);
    });
    await once(browser.socket, "open");
    return browser;
  }

  call(method, params, sessionId) {
    this.socket.send(JSON.stringify({ id: this.answers.length, method, params, sessionId }));
    return new Promise((resolve) => this.answers.push(resolve));
  }

  /** Opens a tab, in front of the others. */
  async open(url) {
    const { targetId } = await this.call("Target.createTarget", { url });
    const { sessionId } = await this.call("Target.attachToTarget", { targetId, flatten: true });
    const call = (method, params) => this.call(method, params, sessionId);
    const read = async (expression) => (await call("Runtime.evaluate", { expression })).result.value;
    const shows = (text) => until(text, async () => (await read("document.body.innerText")).includes(text));
    await call("Runtime.enable");
    return { call, read, shows };
  }
}
