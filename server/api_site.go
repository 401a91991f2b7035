package server

import (
	"context"
	"net/http"

	"github.com/exmlql/exmlqld/client"
)

// elsewhere says where a subscription's matches in progress are, if the engine does not have them.
func (s *Server) elsewhere(name string) string {
	if s.log.site == nil {
		return ""
	}
	if where := s.log.site.Elsewhere(name); where != "" {
		return "its detector runs " + where
	}
	return ""
}

var errNoSite = refuse(http.StatusNotFound, "this server is no site; it becomes one with --site")

func (s *Server) getSite(context.Context, request) (any, error) {
	if s.log.site == nil {
		return nil, errNoSite
	}
	return s.log.site.Status(), nil
}

func (s *Server) forgetSite(ctx context.Context, r request) (any, error) {
	if s.log.site == nil {
		return nil, errNoSite
	}
	found, err := s.log.site.Forget(ctx, r.name)
	if !found {
		err = refuse(http.StatusNotFound, "this site has no neighbour %q", r.name)
	}
	return client.Change{Name: r.name, Outcome: "deleted"}, err
}
