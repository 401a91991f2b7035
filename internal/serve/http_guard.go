package serve

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/serve/console"
)

// natsAccess is who can use the server's NATS. Without a token, HTTP must give nobody more than that.
type natsAccess = int32

const (
	accessUnknown natsAccess = iota
	accessAnyone
	accessWithCredentials
)

const tokenNeeded = "NATS needs credentials, so HTTP answers only health checks until the server is given an --http-token"

// NoteNATSAccess is called once the server is connected.
func (s *Web) NoteNATSAccess(needsCredentials bool) {
	if !needsCredentials {
		s.natsAccess.Store(accessAnyone)
		return
	}
	s.natsAccess.Store(accessWithCredentials)
	if s.config.HTTP != "" && s.config.HTTPToken == "" {
		s.config.Logger.Warn().Msg(tokenNeeded)
	}
}

// guard stands before every route, so that a new one is closed unless it is named here.
func (s *Web) guard(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status, why := s.whyRefused(r); status != 0 {
			if status == http.StatusUnauthorized {
				w.Header().Set("WWW-Authenticate", "Bearer")
			}
			http.Error(w, why, status)
			return
		}
		routes.ServeHTTP(w, r)
	})
}

// whyRefused returns the status 0 for a request that may pass.
func (s *Web) whyRefused(r *http.Request) (status int, why string) {
	host := (&url.URL{Host: r.Host}).Hostname()
	switch {
	case r.URL.Path == "/healthz" || r.URL.Path == "/readyz":
		return 0, ""
	case !s.isOwnHost(host):
		return http.StatusForbidden, fmt.Sprintf("this server does not answer to the name %.100q; list it in --http-hosts", host)
	case console.IsFile(r) && r.Header.Get("Origin") == "": // a link from another site may lead here
		return 0, ""
	case isFromOtherSite(r):
		return http.StatusForbidden, "this server takes no requests from the pages of other sites"
	case console.IsFile(r):
		return 0, ""
	}
	return s.whyUnauthorized(r)
}

func (s *Web) whyUnauthorized(r *http.Request) (status int, why string) {
	switch token, access := s.config.HTTPToken, s.natsAccess.Load(); {
	case token != "":
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			return http.StatusUnauthorized, "send the server's --http-token as a bearer token"
		}
	case access == accessUnknown:
		return http.StatusServiceUnavailable, errNotReady.Error()
	case access == accessWithCredentials:
		return http.StatusForbidden, tokenNeeded
	}
	return 0, ""
}

// isOwnHost refuses the name of a stranger who has pointed it at this machine, so that a browser takes us for that site.
func (s *Web) isOwnHost(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	listening, _, _ := net.SplitHostPort(s.config.HTTP)
	return slices.ContainsFunc(append([]string{"localhost", listening}, s.config.HTTPHosts...), func(name string) bool {
		return strings.EqualFold(name, host)
	})
}

// isFromOtherSite reads what browsers say of the page behind a request. The scheme is not compared, as a proxy may have added TLS.
func isFromOtherSite(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		parsed, err := url.Parse(origin)
		return err != nil || parsed.Host == "" || !strings.EqualFold(parsed.Host, r.Host)
	}
	site := r.Header.Get("Sec-Fetch-Site")
	return site == "cross-site" || site == "same-site"
}
