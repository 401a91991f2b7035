package serve

import (
	"context"
	"net/http"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/node"
)

// elsewhere says where a subscription's matches in progress are, if the engine does not have them.
func (s *API) elsewhere(name string) string {
	if s.node.Site() == nil {
		return ""
	}
	if where := s.node.Site().Elsewhere(name); where != "" {
		return "its detector runs " + where
	}
	return ""
}

var errNoSite = node.Refuse(http.StatusNotFound, "this server is no site; it becomes one with --site")

func (s *API) getSite(context.Context, request) (any, error) {
	if s.node.Site() == nil {
		return nil, errNoSite
	}
	return s.node.Site().Status(), nil
}

func (s *API) forgetSite(ctx context.Context, r request) (any, error) {
	if s.node.Site() == nil {
		return nil, errNoSite
	}
	found, err := s.node.Site().Forget(ctx, r.name)
	if !found {
		err = node.Refuse(http.StatusNotFound, "this site has no neighbour %q", r.name)
	}
	return apitype.Change{Name: r.name, Outcome: "deleted"}, err
}
