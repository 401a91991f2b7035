package server

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

func (r *rig) serviceNames(filter compose.Filter) (names []string) {
	for service, err := range r.api.Services(r.context(), filter) {
		r.must(err)
		names = append(names, service.Name)
	}
	return names
}

func (r *rig) service(name string) compose.Service {
	service, err := r.api.Service(r.context(), name)
	r.must(err)
	return service
}

func TestLabelsAndDeclaredServicesSurviveRestarts(t *testing.T) {
	r := startRig(t, Options{})
	r.subscribe("echo", echoQuery)
	labels := map[string]string{"team": "</json> & \"x\" \x01\uffff ]]>"}
	_, err := r.api.Label(r.context(), "echo", labels)
	r.must(err)
	r.restart()
	_, err = r.api.DeclareService(r.context(), compose.Service{Name: "scans", Location: "nats://depot", Type: "scan", Rate: new(20.0)})
	r.must(err)
	r.abort()
	r.start()
	if echo := r.service("echo"); !maps.Equal(echo.Labels, labels) || echo.Location != "exmlql.out.echo" || echo.Type != "b" {
		t.Errorf("got %+v", echo)
	}
	if scans := r.service("scans"); !scans.Declared || *scans.Rate != 20 || scans.Pattern != "<scan/> PER DOCUMENT" {
		t.Errorf("got %+v", scans)
	}

	r.subscribe("echo", "WHERE <other/>")
	if echo := r.service("echo"); !maps.Equal(echo.Labels, labels) || echo.Type != "other" {
		t.Errorf("after a new text: %+v", echo)
	}
	_, err = r.api.DeleteSubscription(r.context(), "echo")
	r.must(err)
	if _, err := r.api.Service(r.context(), "echo"); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("a deleted subscription gives %v", err)
	}
	if r.subscribe("echo", echoQuery); r.service("echo").Labels != nil {
		t.Error("the labels outlived their subscription")
	}
}

func TestPlansFollowTheSubscriptionsAndTheirRates(t *testing.T) {
	r := startRig(t, Options{})
	r.subscribe("abc", "WHERE <a/> #A, <b/> #B, <c/> #C, #A ; #B ; #C")
	r.subscribe("ab", "WHERE <a/> #A, <b/> #B, #A ; #B")
	plan := func() compose.Plan {
		p, err := r.api.Plan(r.context(), "abc")
		r.must(err)
		return p
	}
	if p := plan(); !slices.Equal(p.Reuses, []string{"ab"}) || !p.Traffic.Assumed {
		t.Errorf("with no traffic: %+v", p)
	}
	r.publishMany(`<a n="%d"/>`, 0, 50)
	r.publish("<b/>")
	r.settle()
	if p := plan(); p.Traffic.Assumed || p.Composition.Pattern != "@ab ; <c/>" || p.Composition.Traffic.PerSecond > p.Traffic.PerSecond/25 {
		t.Errorf("with measured rates: %+v", p)
	}
	_, err := r.api.DeleteSubscription(r.context(), "ab")
	r.must(err)
	if p := plan(); len(p.Reuses) > 0 {
		t.Errorf("with nothing to reuse: %+v", p)
	}
}

func TestTheCatalogIsSearchedInPages(t *testing.T) {
	subscriptions := map[string]string{}
	for i := range maxPageItems + 5 {
		subscriptions[fmt.Sprint("s", i)] = fmt.Sprintf(`WHERE <a n="%d"/>`, i)
	}
	r := startRig(t, Options{Subscriptions: subscriptions})
	_, err := r.api.PutEntry(r.context(), wire.CatalogTable, wire.ServiceKey+"spoilt", []byte("<other/>"))
	r.must(err)
	if names := r.serviceNames(compose.Filter{Type: "a"}); !slices.Equal(names, slices.Sorted(maps.Keys(subscriptions))) {
		t.Errorf("got %d of %d", len(names), len(subscriptions))
	}
	if names := r.serviceNames(compose.Filter{Words: []string{`N="999"`}}); !slices.Equal(names, []string{"s999"}) {
		t.Errorf("got %v", names)
	}
}

func TestMistakesInTheCatalogAreRefused(t *testing.T) {
	r := startRig(t, Options{})
	r.subscribe("echo", echoQuery)
	for _, c := range []struct{ subject, body, want string }{
		{"put.x", `{"type":"a"}`, "needs a location"},
		{"put.x", `{"location":"y"}`, "needs a type or a query"},
		{"put.x", `{"location":"y","type":"a b"}`, "no element name"},
		{"put.x", `{"location":"y","type":"a","rate":-1}`, "a rate is"},
		{"put.x", `{"location":"y","type":"a","rat":1}`, `unknown field "rat"`},
		{"put.x", `{"location":"y","query":"WHERE <a"}`, "x:1:"},
		{"put.echo", `{"location":"y","type":"a"}`, "is a subscription"},
		{"put.a.b", `{}`, "is no name"},
		{"label.echo", `{"a":1}`, "must be JSON such as"},
		{"label.echo", `{"a=b":"c"}`, "cannot name a label"},
		{"label.x", `{}`, "there is no subscription or declared service"},
		{"delete.echo", "", "there is no declared service"},
		{"plan.x", "", "there is no subscription or declared service"},
		{"list", `{"word":"a"}`, `unknown field "word"`},
	} {
		reply, err := r.conn.RequestWithContext(r.context(), wire.APIPrefix+"catalog."+c.subject, []byte(c.body))
		r.must(err)
		wantError(t, errors.New(reply.Header.Get("Nats-Service-Error")), c.want)
	}
}

func TestOnlyAuthorsAndAdminsUseTheCatalog(t *testing.T) {
	r := startWithRoles(t)
	for role, allowed := range map[string]bool{"author": true, "admin": true, "publisher": false, "subscriber": false} {
		_, api := r.connect(as(role)...)
		_, writing := api.DeclareService(r.context(), compose.Service{Name: "scans", Location: "depot", Type: "scan"})
		_, reading := api.Plan(r.context(), "scans")
		for _, err := range []error{writing, reading} {
			if allowed && err != nil || !allowed && !errors.Is(err, nats.ErrPermissionViolation) {
				t.Errorf("%s: %v", role, err)
			}
		}
	}
}
