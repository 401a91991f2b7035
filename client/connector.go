package client

import (
	"context"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

// Connector describes a source, a table or a sink of the server's connectors file.
// It has Role, Name, Kind, Node, State, Position, Lag, Moved, SetAside, Errors, LastError and LastErrorTime.
type Connector = apitype.Connector

// Connectors describes the connectors of all the server's nodes.
func (c *Client) Connectors(ctx context.Context) ([]Connector, error) {
	list, err := call[apitype.ConnectorList](ctx, c, wire.ConnectorList, nil)
	return list.Connectors, err
}
