package wire

import (
	"example.com/hopfeed/blocks"
	"example.com/hopfeed/table"
)

// HostSpec is the body of PUT /hosts/{name}.
type HostSpec struct {
	Fields []table.Field `json:"fields" wire:"required"`
}

// HostList answers GET /hosts.
type HostList struct {
	Hosts []table.HostInfo `json:"hosts"`
}

// HostIDs is the body of POST /host/get and /host/delete.
type HostIDs struct {
	Table string  `json:"table" wire:"required"`
	IDs   []int64 `json:"ids" wire:"required"`
}

// HostPut is the body of POST /host/put.
type HostPut struct {
	HostIDs
	Fields blocks.Columns `json:"fields" wire:"required"`
}

// HostEntries answers POST /host/get.
type HostEntries struct {
	Fields blocks.Columns `json:"fields"`
	Found  blocks.Tensor  `json:"found"`
}
