import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { createServer } from "node:https";
import { after, before, test } from "node:test";
import { Stack } from "../stack.js";
import { drawn, launch, tab } from "./browser.js";

const TOKENS = ["the-first-dashboard", "the-read-only-dashboard"];
const expected = /status of 401/;
const stack = new Stack();
let browser, first, readOnly;

before(async () => {
  [browser] = await Promise.all([launch(), stack.open()]);
  stack.run("database", "reader", "reader");
  const reader = stack.url.replace("user=slackline", "user=reader");
  first = await stack.dashboard({ SLACKLINE_DASHBOARD_TOKEN: TOKENS[0] });
  readOnly = await stack.dashboard({ SLACKLINE_DASHBOARD_TOKEN: TOKENS[1] }, reader);
});
after(() => Promise.all([browser?.close(), stack.close()]));

async function signIn(page, address, token) {
  await page.goto(address);
  await page.fill("[name=token]", token);
  await page.keyboard.press("Enter");
  await drawn(page);
  return (await page.context().cookies()).at(-1);
}

async function signOut(page) {
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.waitForSelector(".login");
}

const statusWith = async (address, { name, value }) =>
  (await fetch(`${address}/api/status`, { headers: { cookie: `${name}=${value}` } })).status;

test("signing out ends that session and no other, even on a read-only role", async (t) => {
  const [own, other] = await Promise.all([1, 2].map(() => tab(t, browser, readOnly, { expected })));
  const cookies = [
    await signIn(own, "/login", TOKENS[1]),
    await signIn(other, "/latency/?range=6h", TOKENS[1]),
  ];
  assert.equal(await own.textContent("h1"), "Fleet");
  assert.equal(other.url(), `${readOnly}/latency?range=6h`);
  assert.notEqual(cookies[0].value, cookies[1].value);
  assert.equal(await statusWith(readOnly, cookies[0]), 200);

  await signOut(own);
  assert.deepEqual(await own.context().cookies(), []);
  assert.deepEqual(await Promise.all(cookies.map((cookie) => statusWith(readOnly, cookie))), [401, 200]);
});

test("a paused page whose session has ended asks for the token", async (t) => {
  const page = await tab(t, browser, first, { expected });
  await page.clock.install();
  const { name, value } = await signIn(page, "/fleet", TOKENS[0]);
  await page.getByText("Pause updates").click();
  await fetch(`${first}/logout`, { method: "POST", headers: { cookie: `${name}=${value}` } });
  await page.clock.fastForward(6000);
  await page.waitForSelector(".login");
});

test("two dashboards on one host do not sign each other out", async (t) => {
  const page = await tab(t, browser, "http://127.0.0.1", { expected });
  await signIn(page, first, TOKENS[0]);
  await signIn(page, readOnly, TOKENS[1]);
  await page.goto(first);
  await drawn(page);
  await signOut(page);
  await page.goto(readOnly);
  await drawn(page);
});

test("behind a TLS proxy, a reader signs in with a Secure cookie, reads, and signs out", async (t) => {
  const flags = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=proxy";
  const pem = execFileSync("openssl", flags.split(" "), { stdio: "pipe" });
  const proxy = createServer({ key: pem, cert: pem }, (incoming, outgoing) => {
    const { method, url, headers } = incoming;
    const forwarded = request(first + url, { method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(forwarded.on("error", () => outgoing.destroy()));
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  const address = `https://127.0.0.1:${proxy.address().port}`;
  const page = await tab(t, browser, address, { expected, ignoreHTTPSErrors: true });
  t.after(() => proxy.close().closeAllConnections());

  const cookie = await signIn(page, "/latency?range=6h", TOKENS[0]);
  assert.equal(page.url(), `${address}/latency?range=6h`);
  assert.deepEqual([cookie.secure, cookie.httpOnly, cookie.sameSite], [true, true, "Lax"]);
  await signOut(page);
  assert.equal(page.url(), `${address}/login`);
  await page.context().addCookies([cookie]);
  assert.equal((await page.goto("/latency")).status(), 401);
});
