package main

import (
	"bufio"
	"encoding/json"
	"io"

	"github.com/exmlql/exmlqld/internal/inspect/explain"
)

// format is how explanations are printed.
// explainPrinter writes plans and explanations. A failure to write shows in Flush.
type explainPrinter struct {
	*bufio.Writer
	format format
	json   *json.Encoder
	// needsGap is set after text that does not end in an empty line.
	needsGap bool
	// summaries, unless it is nil, count the inputs of each subscription, which are then not printed.
	summaries map[string]*explain.Summary
}

func newExplainPrinter(w io.Writer, format format) *explainPrinter {
	out := bufio.NewWriterSize(w, 64<<10)
	return &explainPrinter{Writer: out, format: format, json: newJSONEncoder(out)}
}

func (p *explainPrinter) section(write func(io.Writer)) {
	if p.needsGap {
		_ = p.WriteByte('\n')
	}
	write(p)
	p.needsGap = true
}

func (p *explainPrinter) plans(all []*explain.Plan) error {
	if p.format == formatDot {
		explain.WriteDot(p, all)
		return p.Flush()
	}
	for _, plan := range all {
		if p.format == formatJSONL {
			_ = p.json.Encode(plan)
		} else {
			p.section(plan.WriteText)
		}
	}
	return p.Flush()
}

func (p *explainPrinter) summaryOf(name string) *explain.Summary {
	if p.summaries[name] == nil {
		p.summaries[name] = new(explain.Summary)
	}
	return p.summaries[name]
}

func (p *explainPrinter) input(in *explain.Input) {
	switch {
	case p.summaries != nil:
		p.summaryOf(in.Subscription).Add(in)
	case p.format == formatJSONL:
		_ = p.json.Encode(in)
	default:
		in.WriteText(p)
	}
}

func (p *explainPrinter) summary(x *explain.Explanation) {
	summary := p.summaryOf(x.Subscription)
	summary.Close(x)
	if p.format == formatJSONL {
		_ = p.json.Encode(summary)
	} else {
		p.section(summary.WriteText)
	}
}

func (p *explainPrinter) explanation(x *explain.Explanation) {
	if p.summaries != nil {
		p.summary(x)
		return
	}
	if p.format == formatText {
		p.section(x.WriteText)
		return
	}
	for _, in := range x.Inputs {
		p.input(in)
	}
	if x.Pending != nil {
		_ = p.json.Encode(struct {
			Kind string `json:"kind"`
			*explain.Page
		}{"pending", x.Pending})
	}
}
