# The schemas that differ in MessagePack. Those that refer to them get their twins from openapi.go.
PackedArray:
  description: Little-endian bytes, row after row. With shared memory, an offset stands in place of the data.
  type: object
  required: [dtype, shape]
  properties:
    dtype: {$ref: "#/components/schemas/DType"}
    shape: {$ref: "#/components/schemas/Shape"}
    data: {type: string, format: binary}
    offset: {type: integer}
PackedIntegers: {$ref: "#/components/schemas/PackedArray"}
PackedIntegerRows: {$ref: "#/components/schemas/PackedArray"}
PackedElements: {$ref: "#/components/schemas/PackedArray"}
PackedIDList: {anyOf: [{$ref: "#/components/schemas/PackedArray"}, {type: array, items: {type: string}}]}
# A request may also give plain lists.
PackedNumbers: {anyOf: [{$ref: "#/components/schemas/Numbers"}, {$ref: "#/components/schemas/PackedArray"}]}
PackedIDs: {anyOf: [{$ref: "#/components/schemas/IDs"}, {$ref: "#/components/schemas/PackedArray"}]}
PackedIDRows: {anyOf: [{$ref: "#/components/schemas/IDRows"}, {$ref: "#/components/schemas/PackedArray"}]}
