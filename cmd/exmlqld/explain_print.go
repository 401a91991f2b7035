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

func (p *explainPrinter) input(in *explain.Input) {
	if p.format == formatJSONL {
		_ = p.json.Encode(in)
	} else {
		in.WriteText(p)
	}
}

func (p *explainPrinter) explanation(x *explain.Explanation) {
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
