Error:
  type: object
  required: [error]
  properties:
    error:
      type: object
      required: [code, message]
      properties:
        code:
          enum: [invalid_request, unauthorized, forbidden, not_found, method_not_allowed, conflict, data_set_mismatch,
            version_gone, limit_exceeded, disk_full, sampler_failed, corrupt_data, internal, overloaded, unavailable]
        message: {type: string}
        limit:
          description: With limit_exceeded, and often with overloaded, the limit that was passed.
          type: object
          required: [name, value]
          properties:
            name: {type: string, description: "What is counted, such as edges."}
            value: {type: integer, description: The most that is allowed.}
            setting: {type: string, description: "The flag that raises it, if one does."}
            server: {type: string, description: "The peer whose limit it is, if not the server that answers."}
Empty: {type: object, maxProperties: 0}
Status: {type: object, required: [status], properties: {status: {const: ok}}}
Name: {type: string, pattern: "^[A-Za-z0-9_]([A-Za-z0-9_.-]{0,98}[A-Za-z0-9_])?$"}
Names: {type: [array, "null"], items: {type: string}}
Seed: {type: [integer, "null"], format: uint64, minimum: 0, maximum: 18446744073709551615}
DType: {enum: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, float32, float64]}
Shape: {type: array, items: {type: integer, minimum: 0}}
Element: {anyOf: [{type: [number, boolean]}, {enum: [NaN, Infinity, -Infinity]}]}
Elements: {type: array, items: {$ref: "#/components/schemas/Element"}}
# Deeper lists are left untyped, as TypeScript refuses a generated type that refers to itself.
NestedElements: {type: array, items: {anyOf: [{$ref: "#/components/schemas/Element"}, {type: array, items: {anyOf: [{$ref: "#/components/schemas/Element"}, {type: array}]}}]}}
Array:
  description: Flat data, row after row.
  type: object
  required: [dtype, shape, data]
  properties:
    dtype: {$ref: "#/components/schemas/DType"}
    shape: {$ref: "#/components/schemas/Shape"}
    data: {$ref: "#/components/schemas/Elements"}
Arrays: {type: object, additionalProperties: {$ref: "#/components/schemas/Array"}}
Numbers: {description: "A list, flat or nested, or an Array", anyOf: [{$ref: "#/components/schemas/NestedElements"}, {$ref: "#/components/schemas/Array"}]}
Integers: {type: array, items: {type: integer}}
IntegerRows: {type: array, items: {$ref: "#/components/schemas/Integers"}}
IDList: {description: "64-bit integers, or text", type: array, items: {anyOf: [{type: integer}, {type: string}]}}
IDs: {anyOf: [{$ref: "#/components/schemas/IDList"}, {$ref: "#/components/schemas/Array"}]}
IDRows: {anyOf: [{type: array, items: {$ref: "#/components/schemas/IDList"}}, {$ref: "#/components/schemas/Array"}]}
IDListByType: {anyOf: [{$ref: "#/components/schemas/IDList"}, {type: object, additionalProperties: {$ref: "#/components/schemas/IDList"}}]}
IntegersByType: {anyOf: [{$ref: "#/components/schemas/Integers"}, {type: object, additionalProperties: {$ref: "#/components/schemas/Integers"}}]}
BlockByType: {anyOf: [{$ref: "#/components/schemas/Block"}, {type: object, additionalProperties: {$ref: "#/components/schemas/Block"}}]}
IntegerRowsByType: {anyOf: [{$ref: "#/components/schemas/IntegerRows"}, {type: object, additionalProperties: {$ref: "#/components/schemas/IntegerRows"}}]}
ArraysByType: {anyOf: [{$ref: "#/components/schemas/Arrays"}, {type: object, additionalProperties: {$ref: "#/components/schemas/Arrays"}}]}
ElementsByType: {anyOf: [{$ref: "#/components/schemas/Elements"}, {type: object, additionalProperties: {$ref: "#/components/schemas/Elements"}}]}
ArrayByType: {anyOf: [{$ref: "#/components/schemas/Array"}, {type: object, additionalProperties: {$ref: "#/components/schemas/Array"}}]}
Direction: {enum: [in, out, null]}
Times: {description: "Numbers, or dates as ISO 8601 text", anyOf: [{$ref: "#/components/schemas/Numbers"}, {type: array, items: {type: [number, string]}}]}
TimeWindow: {description: 'A number in the unit of the time column, or for dates a length such as "30d"', type: [number, string, "null"]}

Fanout:
  description: Edges per node, where -1 or null is all of them; or the settings of one hop.
  type: [integer, "null", object]
  minimum: -1
  additionalProperties: false
  properties:
    k: {type: [integer, "null"], minimum: -1}
    replace: {type: [boolean, "null"]}
    direction: {$ref: "#/components/schemas/Direction"}
    weight: {type: [string, "null"]}
    sampler: {type: [string, "null"], description: "uniform, labor, top, recent, caller or a registered name"}
    time_window: {$ref: "#/components/schemas/TimeWindow"}
    params: {description: "For a registered sampler; for caller, edge_columns and neighbor_columns"}
Columns: {anyOf: [{$ref: "#/components/schemas/Names"}, {type: object, additionalProperties: {$ref: "#/components/schemas/Names"}}]}
Sizes:
  description: A number, or one for each hop; or an object with those by type, where default stands for the rest
  anyOf:
    - &sizes {anyOf: [{type: integer}, {$ref: "#/components/schemas/Integers"}]}
    - {type: [object, "null"], additionalProperties: *sizes}
Choose:
  description: A method's name, or an object with it and its settings
  type: [object, string, "null"]
  required: [method]
  additionalProperties: false
  properties:
    method: {enum: [shadow, ppr, pinsage, hgt, cluster, saint_node, saint_edge, saint_walk]}
    alpha: {type: [number, "null"], description: "ppr: the chance of going back to the start; 0.15 by default"}
    epsilon: {type: [number, "null"], description: "ppr: the error allowed per edge of a node; 0.0001 by default"}
    walks: {type: [integer, "null"], description: "pinsage: walks from each node"}
    length: {type: [integer, "null"], description: "pinsage: times through the metapath; saint_walk: steps"}
    stop: {type: [number, "null"], description: "pinsage: the chance that a walk ends after each time through"}
    metapath: {$ref: "#/components/schemas/Names", description: "pinsage: edge types that lead back to the seeds' type"}
    backward: {type: [boolean, "null"], description: "ppr, pinsage and saint_walk: follow edges from destination to source"}
    budget: {$ref: "#/components/schemas/Sizes", description: "hgt: the nodes to add at each hop, by node type"}
    clusters: {type: [integer, "null"], description: "cluster: how many to cut the graph into"}
    column: {type: [string, "null"], description: "cluster: a node column with each node's cluster, in place of a new cut"}
    shared: {type: [boolean, "null"], description: "shadow: one subgraph for all seeds, as in DGL"}
    draws: {type: [integer, "null"], description: "saint: the nodes, edges or roots of a subgraph"}
    coverage: {type: [integer, "null"], description: "saint: estimate the normalization from so many times the graph's nodes"}
Pad:
  type: [object, "null"]
  additionalProperties: false
  properties:
    seeds: {$ref: "#/components/schemas/Sizes", description: "The distinct seeds"}
    nodes: {$ref: "#/components/schemas/Sizes", description: "The nodes up to each hop, or of the subgraph"}
    edges: {$ref: "#/components/schemas/Sizes", description: "The edges of each hop, or of the subgraph; left out, k for each destination"}
Epoch:
  type: [object, "null"]
  additionalProperties: false
  properties:
    number: {type: [integer, "null"], description: "The epoch, from 0"}
    batch: {type: [integer, "null"], description: "Left out, the reply is the epoch's size"}
    batches: {type: [integer, "null"], description: "Sample nothing, and list the rows of the input in up to this many batches, from batch on"}
    batch_size: {type: [integer, "null"]}
    batch_edges: {type: [integer, "null"]}
    shuffle: {type: [boolean, "null"]}
    drop_last: {type: [boolean, "null"]}
    seed: {$ref: "#/components/schemas/Seed"}
    rank: {type: [integer, "null"]}
    world_size: {type: [integer, "null"]}
    own_part: {type: [boolean, "null"]}
    all_nodes: {type: [boolean, "null"]}
Sample:
  description: Give fanouts, and one of seeds, pairs, split, subgraphs and epoch.all_nodes.
  type: object
  required: [fanouts]
  additionalProperties: false
  examples:
    - {seeds: [8, 3], fanouts: [10, 5], features: [feat], labels: [label], edge_ids: true, rows: true}
    - {split: train, fanouts: [2], layout: subgraph, disjoint: true, epoch: {batch: 0, batch_size: 4}}
    - {split: train, fanouts: [2], epoch: {batch_size: 4}}
    - {pairs: [[8, 3]], negatives: 2, pair_labels: [1], fanouts: [{sampler: labor, k: 2}]}
    - {seeds: [8], fanouts: [{sampler: caller}]}
    - {seeds: [8, 3], fanouts: [4], choose: ppr, pad: {seeds: 2}}
    - {subgraphs: [0], fanouts: [], choose: {method: saint_walk, draws: 20, length: 2, coverage: 2}}
  properties:
    seeds: {anyOf: [{$ref: "#/components/schemas/IDs"}, {type: object, additionalProperties: {$ref: "#/components/schemas/IDs"}}, {type: "null"}], description: "Node ids"}
    seed_lists:
      description: Seeds of several types, in an order of your own
      type: [array, "null"]
      items: {type: object, required: [ids], additionalProperties: false, properties: {type: {type: [string, "null"]}, ids: {$ref: "#/components/schemas/IDs"}}}
    pairs: {anyOf: [{$ref: "#/components/schemas/IDRows"}, {type: object, additionalProperties: {$ref: "#/components/schemas/IDRows"}}, {type: "null"}], description: "For link prediction: [[src, dst], ...]"}
    split: {anyOf: [{type: string}, {type: object, additionalProperties: {type: string}}, {type: "null"}], description: "Take a whole split as the seeds or pairs"}
    subgraphs: {anyOf: [{$ref: "#/components/schemas/Numbers"}, {type: "null"}], description: "In place of seeds: numbers of clusters, or of GraphSAINT's draws"}
    choose: {$ref: "#/components/schemas/Choose", description: "Choose the nodes by shadow, ppr, pinsage, hgt, cluster, saint_node, saint_edge or saint_walk"}
    pad: {$ref: "#/components/schemas/Pad", description: "Pad the batch to fixed sizes, with masks; one that does not fit is an error"}
    fanouts:
      description: One per hop. The first applies to the seeds, as in PyG; DGL reads its list backwards.
      anyOf:
        - {type: array, items: {anyOf: [{$ref: "#/components/schemas/Fanout"}, {type: object, additionalProperties: {$ref: "#/components/schemas/Fanout"}}]}}
        - {type: object, additionalProperties: {type: array, items: {$ref: "#/components/schemas/Fanout"}}}
    rng_seed: {$ref: "#/components/schemas/Seed", description: "Repeat the batch that reported this seed"}
    replace: {type: [boolean, "null"], description: "Draw with replacement"}
    direction: {$ref: "#/components/schemas/Direction", description: "Which edges to follow: in (the default) or out"}
    weight: {type: [string, "null"], description: "Draw in proportion to this edge column"}
    sampler: {type: [string, "null"], description: "uniform, labor, top, recent, caller, or a name that the servers have registered"}
    features: {$ref: "#/components/schemas/Columns", description: "Columns to attach for every node"}
    labels: {$ref: "#/components/schemas/Columns", description: "Columns to attach for every seed"}
    edge_features: {$ref: "#/components/schemas/Columns", description: "Columns to attach for every edge"}
    overlay: {$ref: "#/components/schemas/Names", description: "Host tables whose rows come before those of the columns"}
    edge_ids: {type: [boolean, "null"], description: "Attach each edge's row in the input"}
    rows: {type: [boolean, "null"], description: "Attach each node's row at import"}
    omit_nodes: {type: [boolean, "null"], description: "Leave the node ids out of the reply"}
    half: {type: [boolean, "null"], description: "Send float32 features as float16"}
    raw: {type: [boolean, "null"], description: "Send encoded features as they are stored, with their scales under encodings"}
    layout: {enum: [blocks, subgraph, null], description: "blocks (the default), as in DGL, or subgraph, as in PyG"}
    induced: {type: [boolean, "null"], description: "With the subgraph layout, take all edges among the nodes reached"}
    disjoint: {type: [boolean, "null"], description: "Give each seed or pair a tree of its own"}
    unknown_seeds: {enum: [refuse, isolated, null], description: "For a seed that is no node: refuse (the default), or isolated, which gives it no edges and zeros"}
    time: {type: [string, "null"], description: "Draw only what this column puts before the seed's time"}
    time_inclusive: {type: [boolean, "null"], description: "Admit equal times too"}
    time_window: {$ref: "#/components/schemas/TimeWindow", description: "Draw nothing that is more than this before the seed's time, such as 3600 or 30d"}
    seed_times: {anyOf: [{$ref: "#/components/schemas/Times"}, {type: object, additionalProperties: {$ref: "#/components/schemas/Times"}}, {type: "null"}], description: "A time or an ISO date for each seed or pair"}
    causal: {type: [boolean, "null"], description: "Have a neighbour go on with the time of the edge that reached it"}
    hide: {$ref: "#/components/schemas/Names", description: "Splits of edges to treat as absent"}
    exclude: {type: [boolean, "null"], description: "Keep the edges between each pair's ends out of the batch; true by default, but false with time"}
    negatives:
      description: A count per pair, or fixed candidates of shape [pairs, K]
      anyOf:
        - &negatives {anyOf: [{type: integer}, {$ref: "#/components/schemas/IDRows"}, {$ref: "#/components/schemas/IDs"}]}
        - {type: [object, "null"], additionalProperties: *negatives}
    negative_sampling: {enum: [uniform, degree, historical, null], description: "How negatives are drawn: uniform (the default), degree or historical"}
    filter_negatives: {type: [boolean, "null"], description: "Never draw a negative that is a true edge"}
    pair_labels: {anyOf: [{$ref: "#/components/schemas/Numbers"}, {type: object, additionalProperties: {$ref: "#/components/schemas/Numbers"}}, {type: "null"}], description: "A row per pair, handed on to the reply"}
    pair_edge_ids: {anyOf: [{$ref: "#/components/schemas/Numbers"}, {type: object, additionalProperties: {$ref: "#/components/schemas/Numbers"}}, {type: "null"}], description: "The edge that each pair is"}
    version: {$ref: "#/components/schemas/Version", description: "The version of the graph; the latest by default"}
    extra: {anyOf: [{$ref: "#/components/schemas/Update"}, {type: "null"}], description: "Nodes and edges to add for this request alone"}
    epoch: {$ref: "#/components/schemas/Epoch", description: "Ask for one batch of an epoch over the seeds"}
    picks: {type: [array, "null"], items: {type: array, items: {$ref: "#/components/schemas/Picks"}}, description: "The picks so far, for the sampler caller"}
Picks:
  description: The answer to a Frontier. The node with keys[i] keeps its edges positions[indptr[i]:indptr[i+1]].
  type: object
  required: [keys, indptr, positions]
  additionalProperties: false
  properties:
    edge_type: {type: [string, "null"]}
    keys: {$ref: "#/components/schemas/Numbers"}
    indptr: {$ref: "#/components/schemas/Numbers"}
    positions: {$ref: "#/components/schemas/Numbers"}
SampleReply: {oneOf: [{$ref: "#/components/schemas/Batch"}, {$ref: "#/components/schemas/EpochSize"}, {$ref: "#/components/schemas/PlanSteps"}, {$ref: "#/components/schemas/Listing"}]}
Batch:
  type: object
  required: [rng_seed, seed_index]
  additionalProperties: false
  properties:
    rng_seed: {type: integer, format: uint64}
    version: {type: integer}
    nodes: {$ref: "#/components/schemas/IDListByType"}
    seed_index: {$ref: "#/components/schemas/IntegersByType"}
    blocks: {description: The input side first, type: array, items: {$ref: "#/components/schemas/BlockByType"}}
    edge_index: {$ref: "#/components/schemas/IntegerRowsByType"}
    src_type: {type: object, additionalProperties: {type: string}}
    dst_type: {type: object, additionalProperties: {type: string}}
    num_sampled_nodes: {$ref: "#/components/schemas/IntegersByType"}
    num_sampled_edges: {$ref: "#/components/schemas/IntegersByType"}
    edge_ids: {$ref: "#/components/schemas/IntegersByType"}
    edge_features: {$ref: "#/components/schemas/ArraysByType"}
    features: {$ref: "#/components/schemas/ArraysByType"}
    labels: {$ref: "#/components/schemas/ArraysByType"}
    seed_labels: {$ref: "#/components/schemas/ArraysByType"}
    encodings: {$ref: "#/components/schemas/EncodingsByType"}
    edge_encodings: {$ref: "#/components/schemas/EncodingsByType"}
    rows: {$ref: "#/components/schemas/IntegersByType"}
    node_times: {$ref: "#/components/schemas/ElementsByType"}
    trees: {$ref: "#/components/schemas/IntegersByType"}
    node_weights: {$ref: "#/components/schemas/ElementsByType"}
    edge_weights: {$ref: "#/components/schemas/ElementsByType"}
    node_mask: {$ref: "#/components/schemas/ElementsByType"}
    seed_mask: {$ref: "#/components/schemas/ElementsByType"}
    edge_mask: {$ref: "#/components/schemas/ElementsByType"}
    unknown_seeds: {$ref: "#/components/schemas/IDListByType"}
    unknown_index: {$ref: "#/components/schemas/IntegersByType"}
    pos_index: {$ref: "#/components/schemas/IntegerRowsByType"}
    neg_index: {$ref: "#/components/schemas/IntegerRowsByType"}
    pair_labels: {$ref: "#/components/schemas/ArrayByType"}
    input_index: {$ref: "#/components/schemas/Integers"}
    num_batches: {type: integer}
    next: {$ref: "#/components/schemas/Position"}
Block:
  description: Destination d of nodes[:num_dst] receives from the positions indices[indptr[d]:indptr[d+1]].
  type: object
  required: [num_src, num_dst, indptr, indices]
  additionalProperties: false
  properties:
    num_src: {type: integer}
    num_dst: {type: integer}
    indptr: {$ref: "#/components/schemas/Integers"}
    indices: {$ref: "#/components/schemas/Integers"}
    src_type: {type: string}
    dst_type: {type: string}
    edge_ids: {$ref: "#/components/schemas/Integers"}
    edge_features: {$ref: "#/components/schemas/Arrays"}
    edge_encodings: {$ref: "#/components/schemas/Encodings"}
    edge_weights: {$ref: "#/components/schemas/Elements"}
    edge_mask: {$ref: "#/components/schemas/Elements"}
Encodings:
  description: With raw, how to decode the features that come as they are stored
  type: array
  items:
    type: object
    required: [column, name]
    properties:
      column: {type: string}
      name: {enum: [float16, bfloat16, int8, int4]}
      scales: {$ref: "#/components/schemas/Array"}
EncodingsByType:
  anyOf:
    - {$ref: "#/components/schemas/Encodings"}
    - {type: object, additionalProperties: {$ref: "#/components/schemas/Encodings"}}
Position:
  type: object
  required: [epoch, batch]
  additionalProperties: false
  properties: {epoch: {type: integer}, batch: {type: integer}}
EpochSize:
  type: object
  required: [num_batches, num_seeds]
  additionalProperties: false
  properties:
    num_batches: {type: integer}
    num_seeds: {type: integer}
    version: {type: integer, description: Send it with each batch of the epoch}
    warnings: {type: array, items: {type: string}}
    on_disk: {type: boolean, description: "Rows come from a disk, so ask for each batch with epoch, and the server reads ahead"}
Listing:
  type: object
  required: [rng_seed, hop, frontiers]
  additionalProperties: false
  properties:
    rng_seed: {type: integer, format: uint64}
    version: {type: integer}
    hop: {type: integer}
    frontiers: {type: array, items: {$ref: "#/components/schemas/Frontier"}}
Frontier:
  type: object
  required: [edge_type, nodes, keys, indptr, neighbors, edge_ids, edge_columns, neighbor_columns]
  additionalProperties: false
  properties:
    edge_type: {type: string}
    nodes: {$ref: "#/components/schemas/IDList"}
    keys: {$ref: "#/components/schemas/Integers"}
    indptr: {$ref: "#/components/schemas/Integers"}
    neighbors: {$ref: "#/components/schemas/IDList"}
    edge_ids: {$ref: "#/components/schemas/Integers"}
    edge_columns: {$ref: "#/components/schemas/Arrays"}
    neighbor_columns: {$ref: "#/components/schemas/Arrays"}
Plan:
  type: object
  required: [count, epoch]
  additionalProperties: false
  examples: [{count: 9, epoch: {batch: 1, batch_size: 4, shuffle: true}}]
  properties: {count: {type: integer, minimum: 0}, epoch: {$ref: "#/components/schemas/Epoch"}}
PlanReply: {oneOf: [{$ref: "#/components/schemas/PlanStep"}, {$ref: "#/components/schemas/PlanSteps"}, {$ref: "#/components/schemas/EpochSize"}]}
PlanSteps:
  description: Batch i has the rows input_index[indptr[i]:indptr[i+1]] of the input, and rng_seeds[i].
  type: object
  required: [input_index, indptr, rng_seeds]
  additionalProperties: false
  properties:
    input_index: {$ref: "#/components/schemas/Integers"}
    indptr: {$ref: "#/components/schemas/Integers"}
    rng_seeds: {$ref: "#/components/schemas/Integers"}
    version: {type: integer}
PlanStep:
  type: object
  required: [input_index, rng_seed, num_batches, next]
  additionalProperties: false
  properties:
    input_index: {$ref: "#/components/schemas/Integers"}
    rng_seed: {type: integer, format: uint64}
    num_batches: {type: integer}
    next: {$ref: "#/components/schemas/Position"}
Walk:
  type: object
  required: [starts, length]
  additionalProperties: false
  examples: [{starts: [8, 3], length: 4}]
  properties:
    starts: {$ref: "#/components/schemas/IDs"}
    length: {type: integer}
    repeats: {type: [integer, "null"]}
    rng_seed: {$ref: "#/components/schemas/Seed"}
    metapath: {$ref: "#/components/schemas/Names"}
    direction: {$ref: "#/components/schemas/Direction"}
    weight: {type: [string, "null"]}
    hide: {$ref: "#/components/schemas/Names"}
    p: {type: [number, "null"]}
    q: {type: [number, "null"]}
    restart: {type: [number, "null"]}
    version: {$ref: "#/components/schemas/Version"}
Walks:
  type: object
  required: [rng_seed, nodes, indptr]
  additionalProperties: false
  properties:
    rng_seed: {type: integer, format: uint64}
    version: {type: integer}
    nodes: {$ref: "#/components/schemas/IDList"}
    indptr: {$ref: "#/components/schemas/Integers"}
    types: {$ref: "#/components/schemas/Integers"}

Info:
  type: object
  required: [fingerprint, assignment, parts, nodes, edges, node_types, edge_types]
  properties:
    fingerprint: {type: string}
    lineage: {type: string, description: The import that the data set descends from}
    version: {type: integer, description: The updates since that import}
    live: {$ref: "#/components/schemas/Live"}
    assignment: {type: string}
    parts: {type: integer}
    nodes: {type: integer}
    edges: {type: integer}
    node_types: {type: array, items: {$ref: "#/components/schemas/NodeType"}}
    edge_types: {type: array, items: {$ref: "#/components/schemas/EdgeType"}}
TypeFields:
  type: object
  required: [name, count, columns, splits]
  properties:
    name: {type: string, description: Empty in a graph without types}
    count: {type: integer}
    removed: {type: integer, description: "How many of those updates have removed"}
    splits:
      type: array
      items:
        type: object
        required: [name, count]
        properties:
          name: {type: string}
          count: {type: integer}
          time: {$ref: "#/components/schemas/ColumnInfo"}
          labels: {type: array, items: {$ref: "#/components/schemas/ColumnInfo"}}
    columns: {type: array, items: {$ref: "#/components/schemas/ColumnInfo"}}
ColumnInfo:
  type: object
  required: [name, dtype, shape]
  properties:
    name: {type: string}
    dtype: {$ref: "#/components/schemas/DType"}
    shape: {$ref: "#/components/schemas/Shape"}
    classes: {$ref: "#/components/schemas/Names"}
    kind: {enum: [date, text], description: "Seconds since 1970, or the lengths of texts"}
    stats: {type: object, properties: {mean: {type: number}, std: {type: number}, min: {type: number}, max: {type: number}}}
NodeType: {allOf: [{$ref: "#/components/schemas/TypeFields"}], required: [text_ids], properties: {text_ids: {type: boolean}, part_sizes: {type: array, items: {type: integer}}}}
EdgeType:
  allOf: [{$ref: "#/components/schemas/TypeFields"}]
  required: [src, dst, undirected]
  properties:
    src: {type: string}
    dst: {type: string}
    undirected: {type: boolean}
    reverse_of: {type: string}
    in_degrees: {type: object}
Cluster:
  type: object
  required: [fingerprint, assignment, num_parts, self, peers]
  properties:
    fingerprint: {type: string}
    assignment: {type: string}
    num_parts: {type: integer}
    live: {type: boolean, description: The graph takes updates}
    self: {$ref: "#/components/schemas/Member"}
    peers: {type: array, items: {$ref: "#/components/schemas/Member"}}
Member:
  type: object
  required: [parts, read_only, healthy]
  properties:
    address: {type: string}
    parts: {type: array, items: {type: integer}}
    read_only: {type: boolean}
    healthy: {type: boolean}
    error: {type: string}
    host: {type: string}
    dir: {type: string}
    instance: {type: string}
    on_disk: {type: boolean, description: Its columns exceed --feature-memory}
    mutable: {$ref: "#/components/schemas/Names"}
SharedAddress:
  type: object
  required: [socket, secret]
  additionalProperties: false
  properties: {socket: {type: string}, secret: {type: string}}
