package main

import (
	"bufio"
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// printer writes results. A failure to write shows in flush.
type printer struct {
	format format
	out    *bufio.Writer
	json   *json.Encoder
	// onTerminal is set where the control characters of a forwarded document would be obeyed.
	onTerminal bool
	stamp      corpus.Stamp
	corpus     corpus.Writer
}

func newPrinter(w io.Writer, f format) *printer {
	out := bufio.NewWriterSize(w, 64<<10)
	return &printer{format: f, out: out, json: newJSONEncoder(out), onTerminal: isTerminal(w), stamp: corpus.Stamp{Header: map[string][]string{}}}
}

func newJSONEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

type jsonResult struct {
	Change       string    `json:"change,omitempty"`
	Subscription string    `json:"subscription"`
	Subject      string    `json:"subject"`
	Start        time.Time `json:"start"`
	Finish       time.Time `json:"finish"`
	Members      []uint64  `json:"members,omitempty"`
	Incomplete   []string  `json:"incomplete,omitempty"`
	Faults       int       `json:"faults,omitempty"`
	XML          string    `json:"xml"`
}

func (p *printer) print(result core.Result) { p.printChange(&result, "") }

// printChange marks a result, unless change is empty. In a corpus the mark is a comment before the stamp.
func (p *printer) printChange(result *core.Result, change string) {
	if p.format == formatJSONL {
		_ = p.json.Encode(jsonResult{
			change, result.Subscription, result.Subject, result.Start.UTC(), result.Finish.UTC(), result.Members,
			result.Incomplete, result.Faults, textOf(result),
		})
		return
	}
	if change != "" {
		_, _ = p.out.WriteString("<!-- " + change + " -->\n")
	}
	if p.onTerminal && result.Forwarded {
		result.XML, result.Charset = []byte(textOf(result)), ""
	}
	stamp := &p.stamp
	stamp.Subject, stamp.Start, stamp.Finish = result.Subject, result.Start, result.Finish
	clear(stamp.Header)
	if result.Charset != "" {
		stamp.Header[wire.ContentType] = []string{"application/xml; charset=" + result.Charset}
	}
	if result.Faults > 0 {
		stamp.Header[wire.Faults] = []string{strconv.Itoa(result.Faults)}
	}
	if len(result.Incomplete) > 0 {
		stamp.Header[wire.Incomplete] = []string{strings.Join(result.Incomplete, ",")}
	}
	_, _ = p.out.Write(p.corpus.Append(p.out.AvailableBuffer(), stamp, result.XML))
}

func (p *printer) flush() error { return p.out.Flush() }

// textOf gives a result in UTF-8. Only a forwarded one can be in anything else.
func textOf(result *core.Result) string {
	if result.Forwarded {
		if text, err := xmlscan.ToUTF8(result.XML, result.Charset); err == nil {
			return string(text)
		}
	}
	return string(result.XML)
}
