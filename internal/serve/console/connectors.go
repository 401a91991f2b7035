package console

import (
	"encoding/json"
	"net/http"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

func (c *console) connectors(r *http.Request) (any, error) {
	return ask[json.RawMessage](r.Context(), c.server, wire.ConnectorList, nil)
}
