// Prints a summary of each batch of one epoch: node epoch.mjs http://localhost:7070
// JSON.parse rounds ids beyond 2^53; read MessagePack if yours are that large.
const url = process.argv[2];

async function sample(request, tries = 5) {
  const reply = await fetch(`${url}/sample`, {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.HOPFEED_TOKEN ?? ""}` },
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(60_000),
  });
  const body = await reply.json();
  if (reply.status === 503 && tries > 1) {
    await new Promise((resume) => setTimeout(resume, 1000 * Number(reply.headers.get("Retry-After"))));
    return sample(request, tries - 1);
  }
  if (!reply.ok) throw new Error(body.error.message);
  return body;
}

async function* batches(request, epoch) {
  const { num_batches, version } = await sample({ ...request, epoch });
  for (let batch = 0; batch < num_batches; batch++) {
    yield await sample({ ...request, version, epoch: { ...epoch, batch } }); // a live graph moves on
  }
}

const request = { split: "train", fanouts: [10, 5], features: ["feat"] };
for await (const batch of batches(request, { number: 0, batch_size: 256, shuffle: true })) {
  const seeds = batch.seed_index.map((position) => batch.nodes[position]);
  const edges = batch.blocks.map((block) => block.indices.length);
  console.log(JSON.stringify({ seeds, edges, features: batch.features.feat.shape }));
}
