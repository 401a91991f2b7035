package core_test

import (
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
)

func TestCycles(t *testing.T) {
	for name, c := range map[string]struct{ a, b, refusal string }{
		"two":             {`WHERE <x/> IN "exmlql.out.b"`, `WHERE <x/> IN "exmlql.out.a"`, "b → a → b"},
		"itself":          {`WHERE <x/>`, `WHERE <x/> IN "exmlql.out.b"`, "b → b"},
		"wildcards":       {`WHERE <x/> IN "exmlql.out.>"`, `WHERE <x/> IN "exmlql.out.*"`, "b → a → b"},
		"through a value": {`WHERE <x k=$k/> IN "exmlql.out.b" #X FORWARD #X TO "$k"`, `WHERE <x/> IN "exmlql.out.a.eu"`, "b → a → b"},
		"another subject": {`WHERE <x/> IN "exmlql.out.b" #X FORWARD #X TO "us"`, `WHERE <x/> IN "exmlql.out.a.eu"`, ""},
		"with a timer":    {`WHERE <x/> IN "exmlql.out.b"`, `WHERE <x/> IN "exmlql.out.a" #X, <y/> #Y, #X ; NOT #Y FOR 1s`, ""},
		"after the timer": {`WHERE <x/> IN "exmlql.out.b"`, `WHERE <x/> IN "exmlql.out.a" #X, <y/> #Y, <z/> #Z, #Z ; NOT #Y FOR 1s ; #X`, "b → a → b"},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, core.Limits{}, "a", c.a)
			err := h.Subscribe("b", c.b)
			if (err == nil) != (c.refusal == "") || err != nil && !strings.HasSuffix(err.Error(), c.refusal) {
				t.Errorf("got %v, want %q", err, c.refusal)
			}
		})
	}
}

func TestAWildcardLeavesOutItsOwnResults(t *testing.T) {
	h := start(t, core.Limits{}, "a", `WHERE <x/> CONSTRUCT <y/>`, "audit", `WHERE <^$t/> IN "exmlql.out.>" CONSTRUCT <saw name=$t/>`)
	h.publish("<x/>")
	h.expect("<y/>", `<saw name="y"/>`)
}

func TestRecursionThroughATimer(t *testing.T) {
	h := start(t, core.Limits{}, "remind", `
		WHERE <due/> #D, <reminder n=$n/> IN "exmlql.out.remind" #R, <paid/> #P, $n < 3, (#D | #R) ; NOT #P FOR 1h
		CONSTRUCT <reminder n={coalesce($n, 0) + 1}/>`)
	h.publish("<due/>")
	h.wait(24 * time.Hour)
	if len(h.results) == 3 && !h.results[2].Finish.Equal(epoch.Add(3*time.Hour)) {
		t.Errorf("the third is at %v", h.results[2].Finish)
	}
	h.expect(`<reminder n="1"/>`, `<reminder n="2"/>`, `<reminder n="3"/>`)
	if err := h.Drain(); err == nil || !strings.Contains(err.Error(), "remind → remind") {
		t.Errorf("Drain gives %v", err)
	}
}

func TestRecursionThatMakesNoProgressIsStopped(t *testing.T) {
	h := start(t, core.Limits{}, "spin", `
		WHERE <go/> #G, <again/> IN "exmlql.out.spin" #A, <stop/> #S, (#G | #A) ; NOT #S WITHIN 1s CONSTRUCT <again/>`)
	h.publish("<go/>")
	h.wait(time.Hour)
	h.expectAside(core.OverLimit, "spin", "no time passed")
	if _, pending := h.NextTimer(); pending {
		t.Error("a timer is still set")
	}
}
