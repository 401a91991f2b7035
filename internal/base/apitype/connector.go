package apitype

import "time"

// The states of a connector.
const (
	// ConnectorWaiting is that of one which no node runs.
	ConnectorWaiting  = "waiting"
	ConnectorStarting = "starting"
	ConnectorRunning  = "running"
	ConnectorRetrying = "retrying"
)

// Connector describes a source, a table or a sink. Its counts are from the start of its node.
type Connector struct {
	Role  string `json:"role"`
	Name  string `json:"name"`
	Kind  string `json:"kind"`
	Node  string `json:"node,omitempty"`
	State string `json:"state"`
	// Position is for people to read.
	Position      string    `json:"position,omitempty"`
	Lag           uint64    `json:"lag"`
	Moved         uint64    `json:"moved"`
	SetAside      uint64    `json:"set_aside"`
	Errors        uint64    `json:"errors"`
	LastError     string    `json:"last_error,omitempty"`
	LastErrorTime time.Time `json:"last_error_time,omitzero"`
}

// ConnectorList is the reply to connector.list.
type ConnectorList struct {
	Connectors []Connector `json:"connectors"`
}
