package core

import (
	"fmt"
	"slices"
	"testing"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

func TestAPanicStaysInOneSubscription(t *testing.T) {
	for where, find := range map[string]func(*plan.Plan) *plan.Expr{
		"block":  func(p *plan.Plan) *plan.Expr { return p.Blocks[0].Steps[0].Expr },
		"output": func(p *plan.Plan) *plan.Expr { return p.Having },
	} {
		t.Run(where, func(t *testing.T) {
			var got []string
			e := New(Config{
				OnResult: func(r Result) { got = append(got, r.Subscription) },
				OnAside:  func(a Aside) { got = append(got, fmt.Sprint(a.Subscription, " ", a.Reason, " ", a.Cause)) },
			})
			for name, text := range map[string]string{"a": `WHERE <x>$v</>, contains($v, "") HAVING contains($v, "")`, "b": `WHERE <x/>`} {
				if err := e.Subscribe(name, text); err != nil {
					t.Fatal(err)
				}
			}
			find(e.find("a").Plan).Func = func(args []value.Value) value.Value {
				if args[0].String() == "bad" {
					panic("broken")
				}
				return value.OfBool(true)
			}
			e.Publish(Document{XML: []byte("<x>bad</x>")})
			e.Publish(Document{XML: []byte("<x>good</x>")})
			if want := []string{"a error internal error: broken", "b", "a", "b"}; !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestTheCallersOwnPanicIsNotSwallowed(t *testing.T) {
	e := New(Config{OnResult: func(Result) { panic("mine") }})
	if err := e.Subscribe("a", `WHERE <x/>`); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if problem := recover(); problem != "mine" {
			t.Errorf("recovered %v", problem)
		}
	}()
	e.Publish(Document{XML: []byte("<x/>")})
}
