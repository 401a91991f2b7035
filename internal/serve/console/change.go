package console

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

// ownHeader is on every request of the console's script. A browser lets no other site's page send it here.
const ownHeader = "Exmlql-Console"

// changing guards an endpoint that changes the server.
func (c *console) changing(answer endpoint) endpoint {
	return func(r *http.Request) (any, error) {
		switch {
		case r.Header.Get(ownHeader) == "":
			return nil, refuse(http.StatusForbidden, "only the console's own page may ask for this")
		case !c.server.MayChange(r):
			return nil, refuse(http.StatusForbidden,
				"the console changes a server only if that has an --http-token, or is on loopback and has no users; use exmlqld sub sync or exmlqld aside retry")
		}
		return answer(r)
	}
}

// deployment is a draft that is to be put in force. Name is for a query that gives itself none.
type deployment struct {
	Query  string `json:"query"`
	Name   string `json:"name"`
	DryRun bool   `json:"dryRun"`
	Cold   bool   `json:"cold"`
}

// deployed has no report if a name is needed first.
type deployed struct {
	Names     []string            `json:"names"`
	IsUnnamed bool                `json:"isUnnamed"`
	Report    *apitype.SyncReport `json:"report,omitempty"`
}

// deploy is a sync of the draft's subscriptions, which removes no others.
func (c *console) deploy(r *http.Request) (any, error) {
	var d deployment
	if err := json.NewDecoder(r.Body).Decode(&d); err != nil || len(d.Query) > maxQueryBytes {
		return nil, refuse(http.StatusBadRequest, "the body must be JSON with a query of at most %d KiB", maxQueryBytes>>10)
	}
	subscriptions, err := exmlql.Parse(draftName, []byte(d.Query))
	if err != nil || len(subscriptions) == 0 {
		return nil, refuse(http.StatusBadRequest, "%v", cmp.Or[any](err, "there is no query to deploy"))
	}
	reply := deployed{Names: []string{}, IsUnnamed: len(subscriptions) == 1 && !namesItself(subscriptions[0])}
	request := apitype.SyncRequest{SyncOptions: apitype.SyncOptions{DryRun: d.DryRun, Cold: d.Cold}, Subscriptions: map[string]string{}}
	if reply.IsUnnamed && d.Name == "" {
		return reply, nil
	} else if reply.IsUnnamed {
		if err := checkName(d.Name); err != nil {
			return nil, err
		}
	}
	for _, s := range subscriptions {
		name := s.Name()
		if reply.IsUnnamed {
			name = d.Name
		}
		reply.Names, request.Subscriptions[name] = append(reply.Names, name), s.Text()
	}
	page, err := ask[apitype.SyncPage](r.Context(), c.server, wire.SubSync, request)
	for err == nil && page.Next != "" {
		earlier := page.Changes
		page, err = ask[apitype.SyncPage](r.Context(), c.server, page.Next, nil)
		page.Changes = append(earlier, page.Changes...)
	}
	reply.Report = &page.SyncReport
	return reply, err
}

// namesItself tells SUBSCRIPTION draft from a query that has only been given that name.
func namesItself(s *exmlql.Subscription) bool {
	_, err := new(exmlql.Compiler).ParseOne("", s.Text())
	return err == nil
}

// retry gives an aside's document its second chance. The body, if any, is the mended document.
func (c *console) retry(r *http.Request) (any, error) {
	id := r.PathValue("name")
	if err := checkName(id); err != nil {
		return nil, err
	}
	mended, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the file is too large for the console; use exmlqld aside retry")
	}
	change, err := c.server.Ask(r.Context(), wire.AsideRetry+"."+id, mended)
	return json.RawMessage(change), err
}
