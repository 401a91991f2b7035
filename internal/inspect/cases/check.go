package cases

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// Check says how an outcome differs from what the case wants, or returns nil.
func (c *Case) Check(outcome Outcome) error {
	if err := c.CheckLog(outcome); err != nil {
		return err
	}
	err := c.Compare(outcome.Results)
	if err != nil {
		return fmt.Errorf("%w\n%s", err, strings.TrimSpace(outcome.Log))
	}
	return nil
}

// CheckLog is Check for everything but the results.
func (c *Case) CheckLog(outcome Outcome) error {
	log := strings.TrimSpace(outcome.Log)
	switch {
	case outcome.Failed && !c.Fails:
		return errors.New(log)
	case c.Fails && !outcome.Failed:
		return fmt.Errorf("the run should fail, but gives:\n%s", log)
	}
	for _, message := range c.Messages {
		if !strings.Contains(log, message) {
			return fmt.Errorf("the messages lack %q:\n%s", message, log)
		}
	}
	return nil
}

// Compare returns a diff if results are not the wanted ones. They are compared as XML,
// and by subject, start and finish where the case gives those.
func (c *Case) Compare(results []core.Result) error {
	want, err := corpus.ReadAll(wantSection, c.Want)
	if err != nil {
		return err
	}
	got := make([]corpus.Document, len(results))
	for i, result := range results {
		got[i] = asDocument(result)
	}
	if len(want) > 0 && !slices.ContainsFunc(want, func(d corpus.Document) bool { return d.Subject == "" }) {
		sortBySubscription(want)
		sortBySubscription(got)
	}
	wantText, err := listing(want, want)
	if err != nil {
		return err
	}
	gotText, err := listing(got, want)
	if err != nil || bytes.Equal(wantText, gotText) {
		return err
	}
	_, changes, _ := strings.Cut(string(diff.Diff("want", wantText, "got", gotText)), "\n")
	return fmt.Errorf("the results differ:\n%s", strings.TrimSuffix(changes, "\n"))
}

func asDocument(result core.Result) corpus.Document {
	xml := result.XML
	if text, err := xmlscan.ToUTF8(xml, result.Charset); err == nil {
		xml = text
	}
	return corpus.Document{
		Stamp: corpus.Stamp{Subject: result.Subject, Start: result.Start, Finish: result.Finish},
		XML:   xml, Place: corpus.Place{File: "a result of " + result.Subscription},
	}
}

// sortBySubscription takes away the order between subscriptions, which is not promised.
func sortBySubscription(documents []corpus.Document) {
	name := func(d corpus.Document) string {
		name, _, _ := strings.Cut(strings.TrimPrefix(d.Subject, wire.OutPrefix), ".")
		return name
	}
	slices.SortStableFunc(documents, func(a, b corpus.Document) int { return strings.Compare(name(a), name(b)) })
}

// listing writes documents in canonical form, each with as much of its stamp as its model has.
func listing(documents, models []corpus.Document) ([]byte, error) {
	var text []byte
	for i, d := range documents {
		xml, err := canonical(d.XML)
		if refusal, ok := errors.AsType[*xmlscan.Error](err); ok {
			return nil, fmt.Errorf("%s: %s", d.Locate(refusal.Line, refusal.Column), refusal.Cause)
		}
		var model corpus.Stamp
		if len(models) > 0 {
			model = models[min(i, len(models)-1)].Stamp
		}
		text = corpus.Append(text, partsOf(d.Stamp, model), xml)
	}
	return text, nil
}

func partsOf(stamp, model corpus.Stamp) (parts corpus.Stamp) {
	if model.Subject != "" {
		parts.Subject = stamp.Subject
	}
	if !model.Start.IsZero() {
		parts.Start = stamp.Start
	}
	if !model.Finish.IsZero() {
		parts.Finish = stamp.Finish
	}
	return parts
}
