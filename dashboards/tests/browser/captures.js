// One simulated link, written in every format that a capture may have.

import { gzipSync } from "node:zlib";

const EPOCH_MS = 1_750_000_000_000;

/** Packets 10 ms apart, with jitter, a spike every 1.5 s and a loss in each 97. */
export const packets = (seconds = 8) =>
  Array.from({ length: seconds * 100 }, (_, n) => ({
    n,
    sent: n * 10,
    delay: 20 + ((n * 7919) % 13) + Math.max(0, 120 - (n % 150) * 9),
    lost: n % 97 === 50,
  }));

const all = packets();
const arrived = all.filter(({ lost }) => !lost).sort((a, b) => a.sent + a.delay - (b.sent + b.delay));
const lines = (rows, line, head = "") => `${head}${rows.map(line).join("\n")}\n`;
const stamp = ({ sent, delay }) => ((EPOCH_MS + sent + delay) / 1e3).toFixed(6);
const unlessLost = (packet, value = packet.delay) => (packet.lost ? "" : value);

/** A table with a row for each packet. */
export const table = (head, row) => lines(all, row, `${head}\n`);
export const trace = table("time_ms,delay_ms", (it) => `${it.sent},${unlessLost(it)}`);

/** A raw IPv4 datagram, from one of several senders. */
function datagram(payload, sender) {
  const head = Buffer.from(`450000000000000030110000c000020${sender}c633640113886987`.padEnd(56, "0"), "hex");
  head.writeUInt16BE(28 + payload.length, 2);
  head.writeUInt16BE(8 + payload.length, 24);
  return Buffer.concat([head, payload]);
}

const words = (...values) => Buffer.from(Uint32Array.from(values).buffer);
const RAW_IP = 101;

function pcap(payload, rows = arrived, senders = [7]) {
  const records = rows.flatMap((it) =>
    senders.flatMap((sender) => {
      const [bytes, ms] = [datagram(payload(it), sender), it.sent + it.delay];
      return [
        words(EPOCH_MS / 1e3 + Math.floor(ms / 1e3), (ms % 1e3) * 1e3, bytes.length, bytes.length),
        bytes,
      ];
    }),
  );
  return Buffer.concat([words(0xa1b2c3d4, 0x40002, 0, 0, 65535, RAW_IP), ...records]);
}

function pcapng(payload) {
  const block = (type, body) => Buffer.concat([words(type, body.length + 12), body, words(body.length + 12)]);
  const records = arrived.map((it) => {
    const [bytes, us] = [datagram(payload(it), 7), (EPOCH_MS + it.sent + it.delay) * 1e3];
    return block(6, Buffer.concat([words(0, us / 2 ** 32, us % 2 ** 32, bytes.length, bytes.length), bytes]));
  });
  return Buffer.concat([
    block(0x0a0d0d0a, words(0x1a2b3c4d, 1, -1, -1)),
    block(1, words(RAW_IP, 0)),
    ...records,
  ]);
}

const game = ({ n, sent }) => words(0, n, sent + 5000, 0);
function rtp({ n, sent }) {
  const header = Buffer.from("8000000000000000dee0ee8f00000000", "hex");
  header.writeUInt16BE(n, 2);
  header.writeUInt32BE(sent * 8, 4);
  return header;
}

const irtt = all.map((it) => ({
  lost: String(it.lost),
  timestamps: { client: { send: { monotonic: it.sent * 1e6 } } },
  delay: it.lost ? {} : { rtt: (it.delay + 15) * 1e6, send: it.delay * 1e6, receive: 15e6 },
}));
const flent = arrived.map((it) => ({ seq: it.n, t: Number(stamp(it)), val: it.delay }));
const serverLog = (head) =>
  lines(
    arrived,
    (it) =>
      `ann,${it.n},${it.sent},${EPOCH_MS + it.sent + it.delay}\nbob,${it.n},${it.sent},${EPOCH_MS + it.sent + it.delay * 2}`,
    `${head}\n`,
  );
const slackLog = lines(
  arrived.filter(({ n }) => n % 2 === 0),
  (it) => `ann,${it.n / 2},${EPOCH_MS + it.sent + it.delay},${45 - it.delay}`,
  "player,tick,arrival_ms,slack_ms\n",
);
const FIELDS = { "sequence-field": "4:u32le", "time-field": "8:u32le:ms" };

/** Each is a file's name, its content, and the flags that it needs or is tried with. */
export const CAPTURES = [
  ["trace.csv", trace],
  ["trace.csv.gz", gzipSync(trace)],
  [
    "utf-16.txt",
    Buffer.from(
      `\ufeff${table("Time (ms);RTT (ms)", (it) => `${it.sent};${unlessLost(it, `${it.delay},5`)}`)}`,
      "utf16le",
    ),
  ],
  [
    "unnamed.csv",
    table("a;b", (it) => `${(it.sent / 1e3).toFixed(3).replace(".", ",")};${unlessLost(it, it.delay * 1e3)}`),
    {
      "time-column": "a",
      "time-unit": "s",
      "delay-column": "b",
      "delay-unit": "us",
      measure: "round-trip",
      decimal: "comma",
    },
  ],
  ["untimed.csv", table("rtt_ms", (it) => it.delay), { interval: "10" }],
  ["server.csv", serverLog("player,sequence,send_ms,arrival_ms"), { floor: "12" }],
  [
    "server-unnamed.csv",
    serverLog("a,b,send_ms,c_ms"),
    { "link-column": "a", "sequence-column": "b", "arrival-column": "c_ms", only: "bob" },
  ],
  ["slack.csv", slackLog],
  ["slack-steered.csv", slackLog, { client: "time-left:aim=15" }],
  [
    "linux.txt",
    lines(
      arrived,
      (it) => `[${stamp(it)}] 64 bytes from 192.0.2.1: icmp_seq=${it.n + 1} ttl=55 time=${it.delay}.0 ms`,
      "PING 192.0.2.1 (192.0.2.1) 56(84) bytes of data.\n",
    ),
  ],
  [
    "macos.txt",
    lines(
      all,
      (it) =>
        it.lost
          ? `Request timeout for icmp_seq ${it.n}`
          : `64 bytes from 192.0.2.1: icmp_seq=${it.n} ttl=55 time=${it.delay}.000 ms`,
      "PING 192.0.2.1 (192.0.2.1): 56 data bytes\n",
    ),
    { interval: "10" },
  ],
  [
    "windows.txt",
    lines(
      all,
      (it) => (it.lost ? "Request timed out." : `Reply from 192.0.2.1: bytes=32 time=${it.delay}ms TTL=55`),
      "Pinging 192.0.2.1 with 32 bytes of data:\n",
    ),
    { interval: "10" },
  ],
  [
    "psping.txt",
    lines(
      all,
      (it) => `Connecting to 192.0.2.1:443: from 192.0.2.9:${5000 + it.n}: ${it.delay}.00ms`,
      "PsPing v2.12 - PsPing\nTCP connect to 192.0.2.1:443:\n",
    ),
    { interval: "10" },
  ],
  [
    "test-connection.txt",
    lines(
      all,
      (it) => `${it.n + 1} BOX 192.0.2.1 ${it.delay} 32 Success`,
      "   Destination: game\n\nPing Source Address Latency BufferSize Status\n---- ------ ------- ------- ---------- ------\n",
    ),
    { interval: "10" },
  ],
  [
    "fping.txt",
    lines(
      arrived,
      (it) => `[${stamp(it)}] 192.0.2.1 : [${it.n}], 64 bytes, ${it.delay}.0 ms (32.4 avg, 2% loss)`,
    ),
  ],
  [
    "irtt.json",
    JSON.stringify({ version: { irtt: "0.9.0" }, round_trips: irtt }),
    { "delay-column": "send" },
  ],
  [
    "irtt.txt",
    lines(arrived, (it) => `seq=${it.n} rtt=${it.delay + 15}ms rd=15ms sd=${it.delay}ms ipdv=1ms`),
    { interval: "10" },
  ],
  ["rrul.flent", JSON.stringify({ metadata: {}, raw_values: { "Ping (ms) ICMP": flent } })],
  [
    "pingplotter.csv",
    table(
      "Host Information\n1,gate,10.0.0.1\n2,game,10.0.0.9\nSample Information",
      (it) => `${new Date(EPOCH_MS + it.sent).toISOString()},1.2,${it.lost ? "*" : it.delay}`,
    ),
  ],
  [
    "mahimahi.up",
    lines(
      packets(11).filter(({ n }) => n % 150 > 8),
      (it) => it.sent,
    ),
  ],
  ["rtp.pcap", pcap(rtp)],
  ["game.pcap", pcap(game, arrived, [7, 8]), { ...FIELDS, only: "from:192.0.2.8" }],
  ["game.pcapng", pcapng(game), FIELDS],
  ["timed.pcap", pcap(game), { "time-field": FIELDS["time-field"] }],
  ["numbered.pcap", pcap(game), { "sequence-field": FIELDS["sequence-field"] }],
  [
    "opaque.pcap",
    pcap(
      () => words(0, 0),
      all.map((it) => ({ ...it, delay: 20 + (it.delay % 4) })),
    ),
  ],
];

/**
 * A session's records as a server sends them: a chunk and a row for every 4 s. Its client sends
 * 25 times a second, so that its frames are not the model's 60.
 */
export function recordedSession(subject, beganMs, seconds, policyAt = () => "acf") {
  const link = packets(4);
  return Array.from({ length: seconds / 4 }, (_, sequence) => {
    const us = (ms) => (sequence * 4000 + ms) * 1e3;
    const common = {
      subject: { ...subject, policy: policyAt(sequence * 4) },
      sequence,
      time_us: us(beganMs),
    };
    const sent = link.filter(({ n }) => n % 4 === 0);
    const recording = {
      ...common,
      server_time_us: us(0),
      round_trip_us: 40_000,
      packets: sent.map((it, i) => ({
        sequence: sequence * 100 + i,
        sent_us: us(it.sent),
        arrival_us: us(it.sent + it.delay),
      })),
      ticks: Array.from({ length: 250 }, (_, i) => ({ server_time_us: us(i * 16), signal_us: i * 100 })),
    };
    const counters = { played_us: 4e6, commands: 250, buffering_us: 5e6, packets: 100 };
    return [{ recording }, { window: { ...common, counters } }];
  }).flat();
}
