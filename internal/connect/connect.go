// Package connect runs a server's connectors: sources of documents, tables that follow a database, and sinks of results.
//
// It reads the operator's file, keeps each connector running on one node, and says how each is doing. The kinds of
// connector are in the packages below it.
package connect

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/node"
)

// A Role is what a connector is for. With an s, it is a section of the file.
type Role string

// The roles, in the order in which they are listed.
const (
	Source Role = "source"
	Table  Role = "table"
	Sink   Role = "sink"
)

var roles = []Role{Source, Table, Sink}

// A Kind of connector is chosen by its Key among a connector's settings, such as folder or webhook.
type Kind struct {
	Role Role
	Key  string
	// New asks for every setting that the kind has, as any other is a mistake. It contacts nothing.
	// What it returns is not used if a mistake has been noted.
	New func(*Settings) Connector
}

// A Connector moves data until ctx ends, which it does when the server stops or another node takes over.
// After an error Run is called again, with a growing pause. Two nodes may both run it for a moment.
type Connector interface {
	Run(ctx context.Context, env *Env) error
}

// Host is the server that connectors run in.
type Host struct {
	Node   *node.Node
	Link   *durable.Link
	Limits core.Limits
}

// Env is what one connector has of its server. Its methods are for any goroutine, and take secrets out of what they are told.
type Env struct {
	Host
	Name string

	logger  zerolog.Logger
	secrets *secrets
	meter   meter
}
