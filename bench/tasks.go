package main

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"

	"github.com/antchfx/xmlquery"
	"github.com/antchfx/xpath"

	"github.com/exmlql/exmlqld/bench/internal/race"
	"github.com/exmlql/exmlqld/bench/internal/workload"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

const seed = 1

// workloads are by name. What the size counts differs.
var workloads = map[string]func(size int) workload.Workload{
	"orders":     func(lines int) workload.Workload { return workload.Orders(seed, lines) },
	"filters":    func(n int) workload.Workload { return workload.Filters(seed, n) },
	"few-shapes": func(n int) workload.Workload { return workload.FewShapes(seed, n) },
	"ranges":     func(n int) workload.Workload { return workload.Ranges(seed, n) },
	"prefixes":   func(n int) workload.Workload { return workload.Prefixes(seed, n) },
	"all-shapes": func(n int) workload.Workload { return workload.AllShapes(seed, n) },
	"sequences":  func(n int) workload.Workload { return workload.Sequences(seed, n, 500) },
	"open":       func(n int) workload.Workload { return workload.Sequences(seed, 1, n) },
	"timers":     func(n int) workload.Workload { return workload.Timers(seed, n) },
	"sliding":    func(n int) workload.Workload { return workload.Sliding(seed, n) },
	"extensions": func(n int) workload.Workload { return workload.Extensions(seed, n) },
	"joins":      func(n int) workload.Workload { return workload.Joins(seed, n) },
	"chain":      func(steps int) workload.Workload { return workload.Chain(seed, steps) },
	"windows":    windowsLog,
}

// contestants are the ways to go through a workload's documents.
var contestants = map[string]func(workload.Workload, *race.Score) race.Task{
	"exmlqld":      func(w workload.Workload, score *race.Score) race.Task { return start(w, score) },
	"unshared":     startUnshared,
	"encoding/xml": func(w workload.Workload, _ *race.Score) race.Task { return &tokenizer{Workload: w} },
	"scanner":      func(w workload.Workload, _ *race.Score) race.Task { return &scanner{Workload: w} },
	"xpath":        newXPathLoop,
}

// A tokenizer is the unit of all rates: encoding/xml reading tokens, and doing nothing with them.
type tokenizer struct {
	workload.Workload
	reader  bytes.Reader
	failure error
}

func (t *tokenizer) Step() {
	document, _ := t.Next()
	t.reader.Reset(document)
	for decoder := xml.NewDecoder(&t.reader); ; {
		if _, err := decoder.Token(); err != nil {
			if !errors.Is(err, io.EOF) {
				t.failure = err
			}
			return
		}
	}
}

func (t *tokenizer) Verify() error { return t.failure }

type scanner struct {
	workload.Workload
	tree              xmlscan.Document
	results, expected int
	failure           error
}

func (s *scanner) Step() {
	document, elements := s.Next()
	if err := s.tree.Scan(document, "", nil); err != nil {
		s.failure = err
	}
	s.results, s.expected = s.results+len(s.tree.Elements), s.expected+elements
}

func (s *scanner) Verify() error { return errors.Join(s.failure, race.Counted(s.results, s.expected)) }

// An xpathLoop runs the filters as they are run without an index: it builds a tree, and tries each one.
type xpathLoop struct {
	workload.Workload
	filters           []*xpath.Expr
	results, expected int
}

func newXPathLoop(w workload.Workload, _ *race.Score) race.Task {
	l := &xpathLoop{Workload: w}
	for i := range w.Subscriptions {
		l.filters = append(l.filters, xpath.MustCompile(fmt.Sprintf(`/order[customer/id = "c%07d" and total > %d]`, i, workload.Threshold(i))))
	}
	return l
}

func (l *xpathLoop) Step() {
	document, results := l.Next()
	l.expected += results
	tree, err := xmlquery.Parse(bytes.NewReader(document))
	for i := 0; err == nil && i < len(l.filters); i++ {
		if xmlquery.QuerySelector(tree, l.filters[i]) != nil {
			l.results++
		}
	}
}

func (l *xpathLoop) Verify() error { return race.Counted(l.results, l.expected) }
