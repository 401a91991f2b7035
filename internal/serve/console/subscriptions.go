package console

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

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

// subscriptions lists those whose names have a prefix. They are in order, so a page costs the same however many there are.
func (c *console) subscriptions(r *http.Request) (any, error) {
	prefix := r.FormValue("prefix")
	request := apitype.Page{After: max(r.FormValue("after"), justBefore(prefix)), Limit: pageSize}
	page, err := ask[apitype.SubscriptionPage](r.Context(), c.server, wire.SubList, request)
	if end := slices.IndexFunc(page.Subscriptions, func(s apitype.Subscription) bool { return !strings.HasPrefix(s.Name, prefix) }); end >= 0 {
		page.Subscriptions, page.Next = page.Subscriptions[:end], ""
	}
	return page, err
}

// justBefore returns a text that sorts before name, and after every name that does.
func justBefore(name string) string {
	last, size := utf8.DecodeLastRuneInString(name)
	if size == 0 {
		return ""
	}
	return name[:len(name)-size] + string(last-1) + string(unicode.MaxRune)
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

// keyTerms splits a search such as: name=Ann Lee id="42". The quotes are optional, as what is pending is shown with them.
func keyTerms(search string) (terms []string) {
	for word := range strings.FieldsSeq(search) {
		if last := len(terms) - 1; last >= 0 && !strings.Contains(word, "=") {
			terms[last] += " " + word
		} else {
			terms = append(terms, word)
		}
	}
	for i, term := range terms {
		name, value, _ := strings.Cut(term, "=")
		if unquoted, err := strconv.Unquote(value); err == nil {
			terms[i] = name + "=" + unquoted
		}
	}
	return terms
}

func (c *console) pending(r *http.Request) (any, error) {
	key, err := explain.ParseKey(keyTerms(r.FormValue("key")))
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	request := apitype.PendingOptions{Key: map[string]string{}, After: r.FormValue("after"), Limit: pageSize}
	for _, binding := range key {
		request.Key[binding.Name] = binding.Value
	}
	page, err := askAbout[json.RawMessage](r, c.server, wire.SubPending, request)
	// An idle engine's clock stands still, and a browser's may be wrong.
	return map[string]any{"page": page, "now": time.Now()}, err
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
