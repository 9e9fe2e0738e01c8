openapi: 3.1.0
info:
  title: hopfeed
  version: "1"
  license: {name: MIT, identifier: MIT}
  description: |
    Mini-batches, walks and tables for graph neural networks. Every body is JSON or MessagePack, with the
    same fields; MessagePack holds long lists of numbers as raw bytes. Ids use all 64 bits, so in JavaScript
    read MessagePack if yours pass 2^53.
    In a request, an optional field that is null counts as left out. With types, a field that is described
    for one type is an object keyed by node type or by src:relation:dst.
security: [{}, {token: []}]

paths:
  /sample:
    post:
      operationId: sample
      summary: Sample a batch, of given seeds or of an epoch
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Sample"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/SampleReply"}}}}, default: &error {$ref: "#/components/responses/Error"}}
  /plan:
    post:
      operationId: plan
      summary: Say which rows of a list of seeds make up a batch of an epoch
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/PlanReply"}}}}, default: *error}
  /walk:
    post:
      operationId: walk
      summary: Take random walks
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Walk"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Walks"}}}}, default: *error}
  /cache:
    post:
      operationId: warmCache
      summary: Simulate two epochs, and cache the remote rows that they need most
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Sample"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}, default: *error}
  /update:
    post:
      operationId: update
      summary: Add and remove nodes and edges, on a server with --live; the reply comes once that is stored
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Update"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Updated"}}}}, default: *error}
  /compact:
    post:
      operationId: compact
      summary: Fold the updates so far into this server's files; the reply comes once that is done
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Live"}}}}, default: *error}
  /snapshot:
    get:
      operationId: snapshot
      summary: Send a version as an ordinary data set, with the columns of this server's parts; the manifest comes last
      parameters: [&version {name: version, in: query, schema: {type: integer, minimum: 0}, description: The latest by default}]
      responses: {"200": {description: OK, content: {application/x-tar: {}}}, default: *error}
  /pull:
    post:
      operationId: pull
      summary: Read rows of a table or a node column
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Pull"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Rows"}}}}, default: *error}
  /push:
    post:
      operationId: push
      summary: Change rows of a table or a mutable column
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Push"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}, default: *error}
  /changes:
    post:
      operationId: changes
      summary: Wait for changes to a table
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Poll"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Changes"}}}}, default: *error}
  /text:
    post:
      operationId: text
      summary: Read a column of text or of classes, as text
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TextAsk"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Texts"}}}}, default: *error}
  /owned:
    post:
      operationId: owned
      summary: List the nodes of a part
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Owned"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/OwnedIDs"}}}}, default: *error}
  /tables:
    get:
      operationId: listTables
      summary: List the tables
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Tables"}}}}, default: *error}
  /tables/{name}:
    parameters: [{name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}, example: emb}]
    get:
      operationId: describeTable
      summary: Describe a table
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Table"}}}}, default: *error}
    put:
      operationId: createTable
      summary: Create a table; the same call again is harmless
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TableSpec"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Table"}}}}, default: *error}
    patch:
      operationId: setLearningRate
      summary: Set a table's learning rate
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Rate"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Table"}}}}, default: *error}
    delete:
      operationId: dropTable
      summary: Remove a table
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}, default: *error}
  /hosts:
    get:
      operationId: listHostTables
      summary: List the host tables of the server's machine
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/HostTables"}}}}, default: *error}
  /hosts/{name}:
    parameters: [{name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}, example: extra}]
    get:
      operationId: describeHostTable
      summary: Describe a host table
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/HostTable"}}}}, default: *error}
    put:
      operationId: createHostTable
      summary: Create a host table; the same call again is harmless
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/HostSpec"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/HostTable"}}}}, default: *error}
    delete:
      operationId: removeHostTable
      summary: Remove a host table
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}, default: *error}
  /host/get:
    post:
      operationId: getEntries
      summary: Read entries of a host table
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/HostIDs"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/HostEntries"}}}}, default: *error}
  /host/put:
    post:
      operationId: putEntries
      summary: Set entries of a host table
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/HostPut"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}, default: *error}
  /host/delete:
    post:
      operationId: deleteEntries
      summary: Remove entries of a host table
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/HostIDs"}}}}
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Empty"}}}}, default: *error}
  /info:
    get:
      operationId: info
      summary: Describe the data set
      parameters: [*version]
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Info"}}}}, default: *error}
  /cluster:
    get:
      operationId: cluster
      summary: Say which parts this server and its peers hold
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}}, default: *error}
  /shared:
    get:
      operationId: shared
      summary: Say where a client on this host can hand over shared memory for replies
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/SharedAddress"}}}}, default: *error}
  /healthz:
    get:
      operationId: healthy
      summary: 200 while the process answers
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}, default: *error}
  /readyz:
    get:
      operationId: ready
      summary: 200 once the files are verified and every part is reachable
      responses: {"200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}, default: *error}
  /files/{path}:
    parameters: [{name: path, in: path, required: true, schema: {type: string, minLength: 1}, example: manifest.json}]
    get:
      operationId: file
      summary: Send the manifest, or a shared file that it names
      responses: {"200": {description: OK, content: {application/json: {}, application/octet-stream: {}}}, default: *error}
  /outline/{path}:
    parameters: [{name: path, in: path, required: true, schema: {type: string, minLength: 1}, example: manifest.json}]
    get:
      operationId: outline
      summary: Send the manifest of a version without its lists and rows, or a file that it names; for the Go client
      parameters: [*version]
      responses: {"200": {description: OK, content: {application/json: {}, application/octet-stream: {}}}, default: *error}
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics
      responses: {"200": {description: OK, content: {text/plain: {}}}, default: *error}
  /openapi.json:
    get:
      operationId: openAPI
      summary: This document
      responses: {"200": {description: OK, content: {application/json: {}}}, default: *error}
  /:
    get:
      operationId: statusPage
      summary: The status page
      responses: {"200": {description: OK, content: {text/html: {}}}, default: *error}
  /debug/pprof/{profile}:
    parameters: [{name: profile, in: path, required: true, schema: {type: string}, example: heap}]
    get:
      operationId: profile
      summary: Go's profiles, with --pprof
      responses: {"200": {description: OK, content: {"*/*": {}}}, default: *error}
  /peer/pick:
    post:
      operationId: peerPick
      summary: Draw for the nodes of one part; for servers and the Go client alone
      requestBody: {required: true, content: {application/json: {schema: {type: object}}}}
      responses: {"200": {description: OK, content: {"*/*": {}}}, default: *error}
  /peer/rows:
    post:
      operationId: peerRows
      summary: Send rows of one part; for servers and the Go client alone
      requestBody: {required: true, content: {application/json: {schema: {type: object}}}}
      responses: {"200": {description: OK, content: {"*/*": {}}}, default: *error}
  /peer/announce:
    post:
      operationId: peerAnnounce
      summary: Read rows of one part ahead from disk; for servers and the Go client alone
      requestBody: {required: true, content: {application/json: {schema: {type: object}}}}
      responses: {"200": {description: OK, content: {"*/*": {}}}, default: *error}
  /peer/table:
    post:
      operationId: peerTable
      summary: Act on one part's share of a table; for servers and the Go client alone
      requestBody: {required: true, content: {application/octet-stream: {}}}
      responses: {"200": {description: OK, content: {"*/*": {}}}, default: *error}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: Needed only if the server has tokens}
  responses:
    Error:
      description: The message names the value at fault. After a 503, try again as Retry-After says.
      headers:
        Retry-After: {description: "With a 503, the seconds to wait", schema: {type: integer}}
        X-Request-Id: {$ref: "#/components/headers/X-Request-Id"}
        Hopfeed-Data-Set: {$ref: "#/components/headers/Hopfeed-Data-Set"}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  # openapi.go gives these parameters to every request and these headers to every 200, and adds the schemas.
  parameters:
    X-Request-Id: {name: X-Request-Id, in: header, schema: {type: string}, description: "Up to 64 letters, digits and ._- for the logs"}
    Hopfeed-Data-Set: {name: Hopfeed-Data-Set, in: header, schema: {type: string}, description: "A server with another data set answers 409"}
    Hopfeed-Version: {name: Hopfeed-Version, in: header, schema: {type: integer}, description: "The latest version must be at least this one, which a live server waits for"}
    Hopfeed-Segment: {name: Hopfeed-Segment, in: header, schema: {type: string}, description: "The id of shared memory for a MessagePack reply"}
  headers:
    X-Request-Id: {schema: {type: string}, description: "The request's, or one that the server made"}
    Hopfeed-Data-Set: {schema: {type: string}, description: FINGERPRINT/ASSIGNMENT of the data set that answered}
    Hopfeed-Version: {schema: {type: integer}, description: The version of the graph that was read}
    Hopfeed-Slowed: {schema: {type: string}, description: Why an update had to wait}
    Hopfeed-Segment-Bytes: {schema: {type: integer}, description: How much of the shared memory the reply takes}
    Server-Timing: {schema: {type: string}, description: "Milliseconds spent in queue, sample and gather"}
