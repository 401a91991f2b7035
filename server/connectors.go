package server

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/connect/sink"
	"github.com/exmlql/exmlqld/internal/connect/source"
	"github.com/exmlql/exmlqld/internal/connect/tables"
	"github.com/exmlql/exmlqld/internal/node/broker"
)

// connectorKinds are all that the file can name.
var connectorKinds = slices.Concat(source.Kinds, tables.Kinds, sink.Kinds)

func (o *Options) loadConnectors() (*connect.File, error) {
	file, err := connect.Load(o.Connectors, connectorKinds, o.Inputs)
	if err != nil {
		return nil, broker.BadOption("%w", err)
	}
	return file, nil
}
