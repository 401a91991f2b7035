package core_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
)

// A harness is an engine that records what it sends.
type harness struct {
	*core.Engine
	t       *testing.T
	config  core.Config
	results []core.Result
	asides  []core.Aside
}

var epoch = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

// start takes subscriptions as names and texts in turn.
func start(t *testing.T, limits core.Limits, subscriptions ...string) *harness {
	t.Helper()
	h := &harness{t: t}
	h.config = core.Config{
		Limits:   limits,
		OnResult: func(r core.Result) { h.results = append(h.results, r) },
		OnAside:  func(a core.Aside) { h.asides = append(h.asides, a) },
	}
	h.Engine = core.New(h.config)
	h.Advance(epoch)
	for pair := range slices.Chunk(subscriptions, 2) {
		h.subscribe(pair[0], pair[1])
	}
	return h
}

func (h *harness) subscribe(name, text string) {
	h.t.Helper()
	if err := h.Subscribe(name, text); err != nil {
		h.t.Fatal(err)
	}
}

func (h *harness) publish(documents ...string) {
	for _, d := range documents {
		h.Publish(core.Document{Subject: "xml.in", XML: []byte(d), Sequence: h.Stats().Documents + 1})
	}
}

func (h *harness) wait(d time.Duration) { h.Advance(h.Now().Add(d)) }

func (h *harness) restart() {
	h.t.Helper()
	restored, err := core.Restore(h.AppendSnapshot(nil), h.config)
	if err != nil {
		h.t.Fatal(err)
	}
	h.Engine = restored
}

func (h *harness) status(name string) core.Status {
	h.t.Helper()
	status, ok := h.Status(name)
	if !ok {
		h.t.Fatalf("%s is unknown", name)
	}
	return status
}

// expect checks and forgets the results so far, and that nothing else was set aside.
func (h *harness) expect(want ...string) {
	h.t.Helper()
	var got []string
	for _, r := range h.results {
		got = append(got, string(r.XML))
	}
	if !slices.Equal(got, want) {
		h.t.Errorf("results:\n got %.300q\nwant %.300q", got, want)
	}
	for _, a := range h.asides {
		h.t.Errorf("set aside as %s for %q: %s", a.Reason, a.Subscription, a.Cause)
	}
	h.results, h.asides = nil, nil
}

// expectAside checks and forgets the oldest aside.
func (h *harness) expectAside(reason core.Reason, subscription string, words ...string) {
	h.t.Helper()
	if len(h.asides) == 0 {
		h.t.Fatalf("nothing was set aside as %s", reason)
	}
	a := h.asides[0]
	lacks := func(word string) bool { return !strings.Contains(a.Cause, word) }
	if a.Reason != reason || a.Subscription != subscription || slices.ContainsFunc(words, lacks) {
		h.t.Errorf("set aside as %s for %q: %s\nwant %s for %q with %q", a.Reason, a.Subscription, a.Cause, reason, subscription, words)
	}
	h.asides = h.asides[1:]
}
