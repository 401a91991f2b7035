package serve

import (
	"context"
	"errors"
	"net/http"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/node/sitenet"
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

// pendingAnywhere asks the sites where a subscription's detector runs, or else the engine.
func (s *API) pendingAnywhere(ctx context.Context, name string, request explain.PageRequest) (*explain.Page, error) {
	if s.node.Site() == nil {
		return s.node.Pending(ctx, name, request)
	}
	switch page, err := s.node.Site().Pending(ctx, name, request); {
	case err == nil:
		return page, nil
	case errors.Is(err, sitenet.ErrNotAway):
		return s.node.Pending(ctx, name, request)
	case errors.Is(err, sitenet.ErrOutOfReach):
		return nil, node.Refuse(http.StatusConflict, "what %s is waiting with cannot be listed, as %v", name, err)
	default:
		return nil, node.Refuse(http.StatusBadRequest, "%v", err)
	}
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
