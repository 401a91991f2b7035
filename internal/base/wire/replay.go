package wire

import (
	"bytes"
	"time"
	"unicode/utf8"
)

// ReplayTimeout is how long a server may work on a request that replays its log.
const ReplayTimeout = 10 * time.Minute

// BacktestRequest asks for a page of a backtest. Since and Until are durations before now, times, or "start".
type BacktestRequest struct {
	Query      string `json:"query"`
	Since      string `json:"since,omitempty"`
	Until      string `json:"until,omitempty"`
	Against    string `json:"against,omitempty"`
	TotalsOnly bool   `json:"totals_only,omitempty"`
	After      string `json:"after,omitempty"`
}

// BacktestPage has results, and then either Next or the Totals.
type BacktestPage[Totals any] struct {
	Results []BacktestResult `json:"results"`
	Next    string           `json:"next,omitempty"`
	Totals  *Totals          `json:"totals,omitempty"`
}

// BacktestResult is a result that was not sent.
type BacktestResult struct {
	Change       string    `json:"change,omitempty"`
	Subscription string    `json:"subscription"`
	Subject      string    `json:"subject"`
	Start        time.Time `json:"start"`
	Finish       time.Time `json:"finish"`
	Members      []uint64  `json:"members,omitempty"`
	MemberCount  int       `json:"member_count"`
	Faults       int       `json:"faults,omitempty"`
	Charset      string    `json:"charset,omitempty"`
	Payload
}

// ExportRequest asks for a page of an export.
type ExportRequest struct {
	Since string `json:"since,omitempty"`
	Until string `json:"until,omitempty"`
	After string `json:"after,omitempty"`
}

// ExportPage is a piece of a corpus. Only the first has Until and Warnings.
type ExportPage struct {
	Payload
	Documents int       `json:"documents"`
	Refused   int       `json:"refused"`
	Until     time.Time `json:"until,omitzero"`
	Warnings  []string  `json:"warnings,omitempty"`
	Next      string    `json:"next,omitempty"`
}

// Payload carries bytes in JSON: as text if they are UTF-8, and otherwise in base64.
type Payload struct {
	XML    string `json:"xml,omitempty"`
	Base64 []byte `json:"xml_base64,omitempty"`
}

// PayloadOf also takes base64 for text that escapes would make much longer, so the JSON is at most 4/3 of the size.
func PayloadOf(xml []byte) Payload {
	growth := 5 * bytes.Count(xml, []byte("\u2028"))
	growth += 5 * bytes.Count(xml, []byte("\u2029"))
	for _, b := range xml {
		switch {
		case b == '"' || b == '\\' || b == '\n' || b == '\r' || b == '\t':
			growth++
		case b < ' ':
			growth += 5
		}
	}
	if growth > len(xml)/3 || !utf8.Valid(xml) {
		return Payload{Base64: xml}
	}
	return Payload{XML: string(xml)}
}

// Bytes returns what PayloadOf was given.
func (p Payload) Bytes() []byte { return append([]byte(p.XML), p.Base64...) }
