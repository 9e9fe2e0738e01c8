
const rowType = (column) => column.dtype + (column.shape?.length ? `[${column.shape.join(", ")}]` : "");

function showDataSet(info) {
  show("identity", `${exact(info.nodes)} nodes · ${exact(info.edges)} edges · fingerprint ${info.fingerprint.slice(0, 12)}`);
  const list = (items, detail) => items.map((item) => html("div", {}, html("bdi", {}, item.name), " ", styled("faint", detail(item))));
  const row = (fallback) => (type) =>
    [type.name || fallback, exact(type.count), list(type.columns, rowType), list(type.splits, (split) => exact(split.count))];
  show("types", table(["type", "count", "columns", "splits"], [...info.node_types.map(row("nodes")), ...info.edge_types.map(row("edges"))]));
  show("degrees", info.edge_types.filter((type) => type.in_degrees).map(({ name, in_degrees: degrees }) => [
    note([name && [html("bdi", {}, name), ": "], `mean ${short(degrees.mean)}, largest ${exact(degrees.max)}`]),
    histogram(degrees.histogram),
  ]));
  const chosen = info.node_types.findIndex((type) => type.name === byId("type").value);
  show("type", info.node_types.map((type) => html("option", {}, type.name)));
  byId("type").selectedIndex = chosen >= 0 ? chosen : Math.max(0, info.node_types.findIndex((type) => type.splits.length > 0));
  byId("type-field").hidden = info.node_types.length < 2;
}

// histogram scales its bars by the logarithm, or the few hubs would not show.
function histogram(bins) {
  const step = 600 / Math.max(12, bins.length);
  const top = Math.log1p(Math.max(1, ...bins.map((bin) => bin.nodes)));
  return svg("svg", { viewBox: "0 0 600 90", role: "img", "aria-label": "Nodes by in-degree" }, bins.map((bin, i) => {
    const [middle, height] = [(i + 0.5) * step, (58 * Math.log1p(bin.nodes)) / top];
    return svg("g", { "text-anchor": "middle" },
      svg("title", {}, `${exact(bin.nodes)} nodes of degree ${exact(bin.low)} to ${exact(bin.high)}`),
      svg("rect", { x: middle - 0.4 * step, y: 73 - height, width: 0.8 * step, height, rx: 2 }),
      svg("text", { x: middle, y: 69 - height }, short(bin.nodes)),
      svg("text", { x: middle, y: 87 }, bin.low === bin.high ? bin.low : `${bin.low < 1024 ? bin.low : `${bin.low / 1024}Ki`}+`));
  }));
}
