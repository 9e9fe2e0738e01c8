
const READINGS_AVERAGED = 3;
const READINGS_DRAWN = 60;
const readings = [];

// readMetrics leaves out the routes that this page and the probes call.
function readMetrics(text) {
  const reading = { time: performance.now() / 1000, failed: 0, buckets: new Map(), totals: new Map() };
  const add = (map, key, value) => map.set(key, (map.get(key) ?? 0) + value);
  for (const [, name, labels = "", number] of text.matchAll(/^(hopfeed_\w+)(\{.*\})? (\S+)$/gm)) {
    if (/route="(\/|other|\/(metrics|info|cluster|tables|healthz|readyz))"/.test(labels)) continue;
    const value = Number(number);
    add(reading.totals, name, value);
    if (/code="5/.test(labels)) reading.failed += value;
    if (name === "hopfeed_http_request_duration_seconds_bucket") {
      add(reading.buckets, Number(labels.match(/le="([^"]*)"/)[1].replace("+Inf", "Infinity")), value);
    }
  }
  return reading;
}

// quantile interpolates within a bucket, as Prometheus does. Without requests it is NaN.
function quantile(share, now, before) {
  const counts = [...now.buckets].sort(([a], [b]) => a - b).map(([top, n]) => [top, n - (before.buckets.get(top) ?? 0)]);
  const wanted = share * (counts.at(-1)?.[1] ?? 0);
  let [bottom, below] = [0, 0];
  for (const [top, count] of wanted > 0 ? counts : []) {
    if (count >= wanted) return top === Infinity ? bottom : bottom + ((top - bottom) * (wanted - below)) / (count - below);
    [bottom, below] = [top, count];
  }
  return NaN;
}

const total = (reading, name) => reading.totals.get(`hopfeed_${name}`) ?? 0;
const rate = (of) => (now, before) => (of(now) - of(before)) / (now.time - before.time);
const tiles = [
  ["batches/s", rate((r) => total(r, "batches_total"))],
  ["edges/s", rate((r) => total(r, "sampled_edges_total"))],
  ["MB/s sent", rate((r) => total(r, "http_response_bytes_total") / 1e6)],
  ["latency p50, ms", (now, before) => 1000 * quantile(0.5, now, before)],
  ["latency p99, ms", (now, before) => 1000 * quantile(0.99, now, before)],
  ["requests queued", (now) => total(now, "queued_requests")],
  ["server errors/s", rate((r) => r.failed)],
];

const liveGraphTiles = [
  ["version", (now) => total(now, "live_version"), exact],
  ["updates/s", rate((r) => total(r, "live_version"))],
  ["lag, messages", (now) => total(now, "live_lag_messages")],
  ["log, MB", (now) => total(now, "live_log_bytes") / 1e6],
  ["compactions", (now) => total(now, "live_compactions_total"), exact],
  ["messages skipped", (now) => total(now, "live_skipped_total"), exact],
];

function sparkline(values) {
  const top = Math.max(1e-9, ...values.filter(Number.isFinite));
  const points = values.map((value, i) => `${(100 * i) / Math.max(1, values.length - 1)},${19 - (18 * (value || 0)) / top}`);
  return svg("svg", { viewBox: "0 0 100 20", preserveAspectRatio: "none", "aria-hidden": true }, svg("polyline", { points: points.join(" ") }));
}

function showLive(metrics) {
  const now = readMetrics(metrics);
  const restarted = readings.length > 0 && total(now, "http_requests_total") < total(readings.at(-1), "http_requests_total");
  readings.splice(0, restarted ? readings.length : readings.length - READINGS_DRAWN);
  readings.push(now);
  const shown = now.totals.has("hopfeed_live_version") ? [...tiles, ...liveGraphTiles] : tiles;
  show("live", shown.map(([title, figure, format = short]) => {
    const values = readings.slice(1).map((reading, i) => figure(reading, readings[Math.max(0, i + 1 - READINGS_AVERAGED)]));
    const latest = Number.isFinite(values.at(-1)) ? format(values.at(-1)) : "–";
    return html("div", { class: "tile" }, styled("faint", title), html("strong", {}, latest), sparkline(values));
  }));
}

function showParts(cluster, info) {
  const others = (cluster.peers ?? []).filter((peer) => peer.instance !== cluster.self.instance);
  const servers = [{ ...cluster.self, address: `${location.origin} (this one)` }, ...others];
  const describe = (server) => [
    server.address,
    server.read_only ? "read-only" : "writable",
    server.healthy ? styled("good", "● up") : styled("bad", `● down${server.error ? `: ${server.error}` : ""}`),
  ];
  const rows = [];
  for (let part = 0; part < cluster.num_parts; part++) {
    const nodes = exact(info.node_types.reduce((sum, type) => sum + type.part_sizes[part], 0));
    const holders = servers.filter((server) => server.parts?.includes(part));
    rows.push(...holders.map((server, i) => [...(i ? ["", ""] : [part, nodes]), ...describe(server)]));
    if (holders.length === 0) rows.push([part, nodes, "", "", styled("bad", "● no server")]);
  }
  rows.push(...servers.filter((server) => !server.parts?.length).map((server) => ["–", "", server.address, "", describe(server)[2]]));
  show("parts", table(["part", "nodes", "server", "role", "health"], rows));
}

function showTables(tables) {
  if (tables.length === 0) return show("tables", note("There are no tables."));
  const lateness = (w) => (w.dropped ? `${short((1000 * w.late_seconds) / w.dropped)} ms` : "");
  const workers = (t) => t.workers.map((w, number) => {
    const missed = w.missed / Math.max(1, w.accepted + w.missed);
    const state = w.left ? "left" : missed > 0.5 ? styled("bad", "straggler") : "";
    return [number, exact(w.accepted), exact(w.dropped), `${Math.round(100 * missed)}%`, lateness(w), state];
  });
  show("tables",
    table(["table", "kind", "row", "rows stored", "bytes", "step", "kept"], tables.map((t) =>
      [t.name, t.kind, rowType(t), exact(t.stored), short(t.bytes), exact(t.step), t.durable ? "on disk" : "in memory"])),
    tables.filter((t) => t.workers?.length).map((t) => [
      note(["Workers of ", t.name]),
      table(["worker", "accepted", "dropped", "steps missed", "mean lateness", ""], workers(t)),
    ]));
}
