TableFields:
  type: object
  properties:
    dtype: {$ref: "#/components/schemas/DType"}
    shape: {anyOf: [{$ref: "#/components/schemas/Shape"}, {type: "null"}], description: Of one row}
    node_type: {type: [string, "null"]}
    rows: {type: [integer, "null"]}
    init:
      type: [object, "null"]
      additionalProperties: false
      properties:
        name: {enum: [zeros, constant, normal, uniform]}
        seed: {$ref: "#/components/schemas/Seed"}
        value: {type: [number, "null"]}
        mean: {type: [number, "null"]}
        std: {type: [number, "null"]}
        low: {type: [number, "null"]}
        high: {type: [number, "null"]}
    optimizer:
      type: [object, "null"]
      additionalProperties: false
      properties:
        name: {enum: [sgd, adagrad, adam]}
        lr: {type: [number, "null"]}
        weight_decay: {type: [number, "null"]}
        eps: {type: [number, "null"]}
        betas: {type: [array, "null"], items: {type: number}}
        initial_accumulator: {type: [number, "null"]}
    sync: {type: [object, "null"], additionalProperties: false, properties: {workers: {type: integer}, backup: {type: [integer, "null"]}, timeout: {type: [number, "null"]}}}
TableSpec:
  allOf: [{$ref: "#/components/schemas/TableFields"}]
  required: [dtype, shape]
  examples: [{dtype: float32, shape: [4], optimizer: {name: sgd, lr: 0.1}}]
Table:
  allOf: [{$ref: "#/components/schemas/TableFields"}]
  required: [name, kind, dtype, shape, stored, bytes, step, durable]
  properties:
    name: {type: string}
    kind: {enum: [sharded, synchronous, column]}
    stored: {type: integer}
    bytes: {type: integer}
    step: {type: integer}
    durable: {type: boolean}
    initial_lr: {type: number}
    workers: {type: array, items: {$ref: "#/components/schemas/Worker"}}
Worker:
  type: object
  required: [accepted, dropped, missed, late_steps, late_seconds, left]
  additionalProperties: false
  properties:
    accepted: {type: integer}
    dropped: {type: integer}
    missed: {type: integer}
    late_steps: {type: integer}
    late_seconds: {type: number}
    left: {type: boolean}
Tables:
  type: object
  required: [tables]
  additionalProperties: false
  properties: {tables: {type: array, items: {$ref: "#/components/schemas/Table"}}}
Rate:
  type: object
  required: [lr]
  additionalProperties: false
  properties: {lr: {type: number}}
Op: {enum: [assign, add, gradient, delete, leave]}
Pull:
  type: object
  required: [table, ids]
  additionalProperties: false
  examples: [{table: feat, ids: [8, 3]}]
  properties:
    table: {type: string}
    ids: {$ref: "#/components/schemas/IDs"}
    overlay: {$ref: "#/components/schemas/Names"}
    version: {$ref: "#/components/schemas/Version"}
    min_step: {type: [integer, "null"]}
    timeout: {type: [number, "null"]}
Rows: {allOf: [{$ref: "#/components/schemas/Array"}], properties: {step: {type: integer, description: Of a synchronous table}}}
Push:
  type: object
  required: [table, op]
  additionalProperties: false
  examples: [{table: signals, op: add, ids: [8], data: [1, 1, 1, 1]}]
  properties:
    version: {$ref: "#/components/schemas/Version"}
    table: {type: string}
    op: {$ref: "#/components/schemas/Op"}
    ids: {anyOf: [{$ref: "#/components/schemas/IDs"}, {type: "null"}]}
    data: {anyOf: [{$ref: "#/components/schemas/Numbers"}, {type: "null"}]}
    dtype: {anyOf: [{$ref: "#/components/schemas/DType"}, {type: "null"}]}
    shape: {anyOf: [{$ref: "#/components/schemas/Shape"}, {type: "null"}]}
    client: {type: [string, "null"], description: "With a rising seq, makes a retry harmless"}
    seq: {$ref: "#/components/schemas/Seed"}
    worker: {type: [integer, "null"]}
    step: {type: [integer, "null"]}
Receipt:
  type: object
  required: [accepted, repeated, step]
  additionalProperties: false
  properties: {accepted: {type: boolean}, repeated: {type: boolean}, step: {type: integer}}
Poll:
  type: object
  required: [table]
  additionalProperties: false
  examples: [{table: signals}]
  properties: {table: {type: string}, cursor: {type: [string, "null"]}, wait: {type: [number, "null"]}}
Changes:
  type: object
  required: [cursor, lost, changes]
  additionalProperties: false
  properties:
    cursor: {type: string}
    lost: {type: boolean}
    changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
Change:
  type: object
  required: [op, ids, client]
  additionalProperties: false
  properties:
    op: {$ref: "#/components/schemas/Op"}
    ids: {$ref: "#/components/schemas/IDList"}
    client: {type: string}
Owned: {type: object, required: [part], additionalProperties: false, properties: {part: {type: integer}, node_type: {type: [string, "null"]}, version: {$ref: "#/components/schemas/Version"}}}
TextAsk: {type: object, required: [column, ids], additionalProperties: false, properties: {column: {type: string}, ids: {$ref: "#/components/schemas/IDs"}, version: {$ref: "#/components/schemas/Version"}}}
Texts: {type: object, required: [text], additionalProperties: false, properties: {text: {type: array, items: {type: string}}}}
OwnedIDs:
  type: object
  required: [ids]
  additionalProperties: false
  properties: {ids: {$ref: "#/components/schemas/IDList"}}

HostFields:
  type: array
  items:
    type: object
    required: [name, dtype]
    additionalProperties: false
    properties:
      name: {type: string}
      dtype: {$ref: "#/components/schemas/DType"}
      shape: {anyOf: [{$ref: "#/components/schemas/Shape"}, {type: "null"}]}
HostSpec:
  type: object
  required: [fields]
  additionalProperties: false
  properties: {fields: {$ref: "#/components/schemas/HostFields"}}
HostTable:
  type: object
  required: [name, fields, entries, bytes]
  additionalProperties: false
  properties:
    name: {type: string}
    fields: {$ref: "#/components/schemas/HostFields"}
    entries: {type: integer}
    bytes: {type: integer}
HostTables:
  type: object
  required: [hosts]
  additionalProperties: false
  properties: {hosts: {type: array, items: {$ref: "#/components/schemas/HostTable"}}}
HostIDs:
  type: object
  required: [table, ids]
  additionalProperties: false
  properties: {table: {type: string, examples: [ages]}, ids: {$ref: "#/components/schemas/Numbers"}}
HostPut:
  type: object
  required: [table, ids, fields]
  additionalProperties: false
  properties:
    table: {type: string}
    ids: {$ref: "#/components/schemas/Numbers"}
    fields: {type: object, additionalProperties: {$ref: "#/components/schemas/Numbers"}}
HostEntries:
  type: object
  required: [fields, found]
  additionalProperties: false
  properties: {fields: {$ref: "#/components/schemas/Arrays"}, found: {$ref: "#/components/schemas/Array"}}
