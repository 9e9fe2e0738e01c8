// Fetches one epoch through a client that is generated from the server's OpenAPI document:
//
//   npm ci && npx openapi-typescript http://localhost:7070/openapi.json --output hopfeed.d.ts
//   npx tsc && node epoch.js http://localhost:7070
import { decode } from "@msgpack/msgpack";
import createClient from "openapi-fetch";
import type { components, paths } from "./hopfeed.js";

type Schemas = components["schemas"];

const client = createClient<paths>({
  baseUrl: process.argv[2],
  headers: { Authorization: `Bearer ${process.env.HOPFEED_TOKEN ?? ""}` },
});
const request = { split: "train", fanouts: [10, 5], features: ["feat"] };
const epoch = { number: 0, batch_size: 256, shuffle: true };

// The copy aligns the bytes.
const bufferOf = (array: Schemas["PackedArray"]) => new Uint8Array(array.data as unknown as Uint8Array).buffer;

const size = await client.POST("/sample", { body: { ...request, epoch } });
if (size.error) throw new Error(size.error.error.message);
if (!("num_seeds" in size.data)) throw new Error("expected the size of the epoch");

for (let number = 0; number < size.data.num_batches; number++) {
  // MessagePack keeps ids above 2^53 exact, and has the features as bytes.
  const { data, error } = await client.POST("/sample", {
    body: { ...request, version: size.data.version, epoch: { ...epoch, batch: number } }, // a live graph moves on
    headers: { Accept: "application/msgpack" },
    parseAs: "arrayBuffer",
  });
  if (error) throw new Error(`batch ${number} failed`);
  const batch = decode(data) as Schemas["PackedBatch"];
  const nodes = new BigInt64Array(bufferOf(batch.nodes as Schemas["PackedArray"]));
  const feat = batch.features?.feat as Schemas["PackedArray"];
  const first = new Float32Array(bufferOf(feat), 0, feat.shape[1]);
  console.log(`{"nodes": [${nodes}], "first": [${first}]}`);
}

const refused = await client.POST("/sample", { body: { seeds: [-1], fanouts: [1] } });
const info = await client.GET("/info");
console.log(refused.error?.error.code, info.response.headers.get("Hopfeed-Data-Set"));
