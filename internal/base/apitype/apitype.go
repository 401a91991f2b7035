// Package apitype holds the JSON of the API's requests and replies. Package client gives these types their public
// names, and so does compose for the catalog's. They stand here so that neither side of the API imports the other.
package apitype

import (
	"errors"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// Error is a refusal by the server.
type Error struct {
	// Code follows HTTP: 400 for a mistake in the request, 404 for a name that does not
	// exist, 413 for a reply too large to send, and 503 when the server cannot answer now.
	Code int `json:"code"`
	// Message is the whole explanation. For a mistake in a query it has several lines.
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// Is makes an error with the code 404 match ErrNotFound.
func (e *Error) Is(target error) bool { return target == ErrNotFound && e.Code == 404 }

// ErrNotFound matches the error for a subscription, table or entry that does not exist.
var ErrNotFound = errors.New("not found")

// Status describes a server.
type Status struct {
	Version string `json:"version"`
	// Inputs are the subjects that take documents.
	Inputs []string `json:"inputs"`
	// Sequence is the last log entry that the engine has handled, and Lag counts those after it.
	Sequence uint64 `json:"sequence"`
	Lag      uint64 `json:"lag"`
	// Full says that documents are being refused for lack of room, and Lack what is short.
	Full bool   `json:"full"`
	Lack string `json:"lack,omitempty"`
	// Packing and PackBytes tell a Publisher which documents it may send in one message, and how large that may be.
	Packing   wire.Packing `json:"packing,omitempty"`
	PackBytes int          `json:"pack_bytes,omitempty"`
	// Partitions has them all. Sequence and Lag are those of the hindmost.
	Partitions []Partition `json:"partitions,omitempty"`
	// Logs counts the document logs, if there are any.
	Logs int `json:"logs,omitempty"`
}

// Partition describes one part of the work.
type Partition struct {
	Number int `json:"number"`
	// Node runs it. It is empty while the partition changes hands.
	Node string `json:"node"`
	// Sequence is the last log entry that all its lanes have handled.
	Sequence    uint64 `json:"sequence"`
	Stored      int    `json:"stored"`
	StoredBytes int    `json:"stored_bytes"`
	// BusySeconds is how long its engines have worked since the node took it.
	BusySeconds float64 `json:"busy_seconds"`
	Lanes       []Lane  `json:"lanes"`
}

// Lane runs some of a partition's subscriptions of one priority, at its own place in the log.
type Lane struct {
	Priority      int    `json:"priority"`
	Subscriptions int    `json:"subscriptions"`
	Sequence      uint64 `json:"sequence"`
}
