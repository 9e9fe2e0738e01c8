
const NODES_DRAWN = 48; // per column; the rest are counted

function entries(text) {
  return text.includes("\n") ? text.split("\n").filter(Boolean) : text.split(",").map((entry) => entry.trim()).filter(Boolean);
}

// integers returns digits, since an id may not fit a double.
function integers(text, what) {
  return text.split(/[\s,]+/).filter(Boolean).map((entry) => {
    if (!/^-?\d+$/.test(entry)) throw new Error(`The ${what} “${entry}” is not a whole number.`);
    return BigInt(entry).toString();
  });
}

function sampleRequest(info) {
  const type = info.node_types[byId("type").selectedIndex];
  const text = byId("seeds").value;
  const ids = type.text_ids ? entries(text).map((id) => JSON.stringify(id)) : integers(text, "seed");
  let seeds = `"seeds":${type.name ? `{${JSON.stringify(type.name)}:[${ids}]}` : `[${ids}]`}`;
  if (ids.length === 0) {
    const split = type.splits.find((s) => s.count > 0)?.name;
    const epoch = { batch: 0, batch_size: 2, shuffle: true, seed: Math.floor(Math.random() * 2 ** 32), all_nodes: !split };
    seeds = JSON.stringify({ split: split && (type.name ? `${type.name}:${split}` : split), epoch }).slice(1, -1);
  }
  return `{${seeds},"fanouts":[${integers(byId("fanouts").value, "fan-out")}]}`;
}

// columnsOf returns, from the input side to the seeds, how many nodes of each type a layer has,
// and the edges that lead on from it as [source type, position, destination type, position].
function columnsOf(batch, info) {
  const names = info.node_types.map((type) => type.name);
  const perType = (field) => names.map((name) => (name ? field[name] : field));
  const seeds = perType(batch.seed_index).map((positions) => new Set(positions).size);
  const columns = batch.blocks.map((block) => {
    const column = { counts: [...seeds], edges: [] };
    for (const lists of names[0] ? Object.values(block) : [block]) {
      const [src, dst] = [lists.src_type, lists.dst_type].map((name) => names.indexOf(name ?? ""));
      column.counts[src] = Math.max(column.counts[src], lists.num_src);
      column.counts[dst] = Math.max(column.counts[dst], lists.num_dst);
      for (let target = 0; target < lists.num_dst; target++) {
        for (let i = lists.indptr[target]; i < lists.indptr[target + 1]; i++) column.edges.push([src, lists.indices[i], dst, target]);
      }
    }
    return column;
  });
  return { ids: perType(batch.nodes), columns: [...columns, { counts: seeds, edges: [] }] };
}

function drawBlocks({ ids, columns }, info) {
  const perType = Math.ceil(NODES_DRAWN / Math.max(1, ids.filter((list) => list.length).length));
  const drawn = columns.map((column) => column.counts.flatMap((count, type) =>
    Array.from({ length: Math.min(count, perType) }, (_, position) => [type, position])));
  const height = Math.max(300, 15 * Math.max(...drawn.map((nodes) => nodes.length)));
  const x = (column) => 100 + (400 * column) / Math.max(1, columns.length - 1);
  const places = drawn.map((nodes) => new Map(nodes.map((node, i) => [`${node}`, 24 + (height * (i + 0.5)) / nodes.length])));

  const edges = columns.flatMap((column, i) => column.edges.flatMap(([src, from, dst, to]) => {
    const [y1, y2, middle] = [places[i].get(`${src},${from}`), places[i + 1].get(`${dst},${to}`), x(i + 0.5)];
    return y1 && y2 ? [svg("path", { d: `M${x(i)},${y1} C${middle},${y1} ${middle},${y2} ${x(i + 1)},${y2}` })] : [];
  }));
  const nodes = drawn.map((column, i) => column.map(([type, position]) => {
    const [id, y, last] = [[...`${ids[type][position]}`], places[i].get(`${type},${position}`), i === columns.length - 1];
    const label = id.length > 14 ? `${id.slice(0, 7).join("")}…${id.slice(-6).join("")}` : id.join("");
    return svg("g", { class: `type-${type % 4}` },
      svg("title", {}, [info.node_types[type].name, id.join("")].filter(Boolean).join(" ")),
      svg("circle", { cx: x(i), cy: y, r: last ? 6 : 4 }),
      svg("text", { class: "id", x: x(i) + (last ? 10 : -8), y: y + 4, "text-anchor": last ? "start" : "end" }, label));
  }));
  const titles = columns.map((column, i) => {
    const count = column.counts.reduce((a, b) => a + b);
    const shown = count > drawn[i].length ? `${drawn[i].length} of ${exact(count)}` : count;
    return svg("text", { x: x(i), y: 12, "text-anchor": "middle" }, i === columns.length - 1 ? `seeds: ${shown}` : `into block ${i}: ${shown}`);
  });
  return svg("svg", { viewBox: `0 0 600 ${height + 28}`, role: "img", "aria-label": "The blocks, from the input side to the seeds" }, titles, edges, nodes);
}

async function sample(info) {
  try {
    const batch = parse(await call("sample", sampleRequest(info)));
    const layers = columnsOf(batch, info);
    const edges = layers.columns.reduce((sum, column) => sum + column.edges.length, 0);
    show("blocks", drawBlocks(layers, info));
    show("outcome", `${exact(layers.ids.flat().length)} nodes and ${exact(edges)} edges, with rng_seed ${batch.rng_seed}`);
  } catch (error) {
    show("blocks");
    show("outcome", styled("bad", error.message));
  }
}
