
const REFRESH_MS = 1000;
const LIVE_INFO_MS = 30000; // counting the degrees takes the server a pass over the nodes
let info, infoTime;

function showState(style, text) {
  byId("state").className = `badge ${style}`;
  show("state", text);
}

async function refresh() {
  const [metrics, cluster] = await Promise.all([call("metrics"), call("cluster").then(parse)]);
  showLive(metrics);
  const outdated = cluster.live && performance.now() - infoTime > LIVE_INFO_MS;
  if (outdated || info?.fingerprint !== cluster.fingerprint || info.assignment !== cluster.assignment) {
    [info, infoTime] = [parse(await call("info")), performance.now()];
    showDataSet(info);
  }
  showParts(cluster, info);
  await call("readyz").then(() => showState("good", "ready"), (error) => showState("bad", `not ready: ${error.message}`));
}

// Listing tables waits for every part, so it must not hold up the news that one is down.
const refreshTables = () => call("tables").then((text) => showTables(parse(text).tables));

async function repeat(task, failed) {
  if (!document.hidden) await task().catch(failed);
  setTimeout(repeat, REFRESH_MS, task, failed);
}

byId("sample").addEventListener("submit", (event) => {
  event.preventDefault();
  if (info) sample(info);
});
byId("seeds").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    byId("sample").requestSubmit();
  }
});
repeat(refresh, (error) => showState("bad", `no answer: ${error.message}`));
repeat(refreshTables, (error) => show("tables", styled("bad", error.message)));
