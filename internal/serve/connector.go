package serve

import (
	"context"

	"github.com/exmlql/exmlqld/internal/base/apitype"
)

func (s *API) listConnectors(context.Context, request) (any, error) {
	return apitype.ConnectorList{Connectors: s.config.Connectors.Status()}, nil
}
