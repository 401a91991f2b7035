package console

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
)

// pageSize is the length of every list that the console shows.
const pageSize = 50

func (c *console) status(r *http.Request) (any, error) {
	return ask[json.RawMessage](r.Context(), c.server, wire.Status, nil)
}

func (c *console) subscriptions(r *http.Request) (any, error) {
	return ask[json.RawMessage](r.Context(), c.server, wire.SubList, apitype.SubscriptionQuery{
		Search: r.FormValue("search"), Sort: r.FormValue("sort"), NeverMatched: r.FormValue("never") != "", After: r.FormValue("after"), Limit: pageSize,
	})
}

// checkName keeps a dot or a wildcard out of a subject.
func checkName(name string) error {
	if !exmlql.ValidName(name) {
		return refuse(http.StatusBadRequest, "%.200q is no name: use letters, digits, _ and -", name)
	}
	return nil
}

// askAbout calls the API about the name in a request's path.
func askAbout[Reply any](r *http.Request, server Server, subject string, request any) (reply Reply, err error) {
	name := r.PathValue("name")
	if err := checkName(name); err != nil {
		return reply, err
	}
	return ask[Reply](r.Context(), server, subject+"."+name, request)
}

func (c *console) subscription(r *http.Request) (any, error) {
	found, err := askAbout[apitype.Subscription](r, c.server, wire.SubGet, nil)
	if err != nil {
		return nil, err
	}
	reply := struct {
		apitype.Subscription
		Plan *explain.Plan `json:"plan,omitempty"`
	}{Subscription: found}
	// A query that only raised limits allow is shown without its plan.
	if compiled, err := new(exmlql.Compiler).ParseOne(found.Name, found.Text); err == nil {
		reply.Plan = explain.Describe(compiled)
	}
	return reply, nil
}

func (c *console) catalog(r *http.Request) (any, error) {
	search := struct {
		apitype.Page
		compose.Filter
	}{apitype.Page{After: r.FormValue("after"), Limit: pageSize}, compose.Filter{Words: strings.Fields(r.FormValue("words"))}}
	return ask[json.RawMessage](r.Context(), c.server, wire.CatalogList, search)
}

func (c *console) service(r *http.Request) (any, error) {
	service, err := askAbout[json.RawMessage](r, c.server, wire.CatalogGet, nil)
	if err != nil {
		return nil, err
	}
	plan, err := askAbout[json.RawMessage](r, c.server, wire.CatalogPlan, nil)
	return map[string]json.RawMessage{"service": service, "plan": plan}, err
}
