Version: {type: [integer, "null"], minimum: 0}
Cell: {description: "Text is a class name, an ISO date or a text; null is a gap", type: [number, boolean, string, "null"]}
NewRows:
  description: Every column of the type, with a row for each new node or edge
  type: [object, "null"]
  additionalProperties: {anyOf: [{type: array, items: {anyOf: [{$ref: "#/components/schemas/Cell"}, {type: array}]}}, {$ref: "#/components/schemas/Numbers"}]}
NewNodes:
  type: object
  required: [ids]
  additionalProperties: false
  properties: {ids: {$ref: "#/components/schemas/IDs"}, data: {$ref: "#/components/schemas/NewRows"}}
NewEdges:
  description: Give pairs, or src and dst.
  type: object
  additionalProperties: false
  properties:
    pairs: {$ref: "#/components/schemas/IDRows"}
    src: {$ref: "#/components/schemas/IDs"}
    dst: {$ref: "#/components/schemas/IDs"}
    data: {$ref: "#/components/schemas/NewRows"}
Update:
  description: Applied whole or not at all. Removals come before additions.
  type: object
  additionalProperties: false
  properties:
    nodes: {anyOf: [{$ref: "#/components/schemas/NewNodes"}, {type: object, additionalProperties: {$ref: "#/components/schemas/NewNodes"}}, {type: "null"}], description: "Nodes to add"}
    edges: {anyOf: [{$ref: "#/components/schemas/NewEdges"}, {type: object, additionalProperties: {$ref: "#/components/schemas/NewEdges"}}, {type: "null"}], description: "Edges to add"}
    remove_nodes: {anyOf: [{$ref: "#/components/schemas/IDs"}, {type: object, additionalProperties: {$ref: "#/components/schemas/IDs"}}, {type: "null"}], description: "Nodes to remove, with their edges"}
    remove_edges: {anyOf: [{$ref: "#/components/schemas/Numbers"}, {type: object, additionalProperties: {$ref: "#/components/schemas/Numbers"}}, {type: "null"}], description: "Edge ids"}
    remove_pairs: {anyOf: [{$ref: "#/components/schemas/IDRows"}, {type: object, additionalProperties: {$ref: "#/components/schemas/IDRows"}}, {type: "null"}], description: "[[src, dst], ...], all of whose edges are removed"}
    existing: {enum: [refuse, keep, null], description: "For a new node that exists already: refuse (the default), or keep the old one"}
    create_nodes: {type: [boolean, "null"], description: Add the unknown ends of new edges}
    client: {type: [string, "null"], description: "With seq, has the update applied once however often it is sent"}
    seq: {type: [integer, "null"], description: Ascends with each update of the client}
Updated:
  type: object
  required: [version]
  additionalProperties: false
  properties:
    version: {type: integer}
    first_edge_id: {description: "Of the new edges, if there are any", anyOf: [{type: integer}, {type: object, additionalProperties: {type: integer}}]}
Live:
  description: Where a server with --live stands
  type: object
  required: [version, oldest_version, compacted_version]
  properties:
    version: {type: integer, description: The latest}
    oldest_version: {type: integer, description: The oldest that can still be read}
    compacted_version: {type: integer}
    compactions: {type: integer, description: Since the server started}
    memory_bytes: {type: integer, description: Of the changes since the last compaction}
    log_bytes: {type: integer, description: What a restart would read again}
    lag: {type: integer, description: Messages of the topic that are yet to be applied}
    skipped: {type: integer, description: Bad messages of the topic since the server started}
    keep_seconds: {type: number, description: --keep-versions}
