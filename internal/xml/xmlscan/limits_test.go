package xmlscan

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

// numbered repeats a format n times, with each number in turn.
func numbered(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i, i+1)
	}
	return b.String()
}

func nested(n int) string         { return strings.Repeat("<a>", n) + strings.Repeat("</a>", n) }
func withAttributes(n int) string { return "<a" + numbered(n, ` b%[1]d=""`) + "/>" }
func withNamespaces(n int) string { return "<a" + numbered(n, ` xmlns:p%[1]d="u%[1]d"`) + "/>" }

func chainOfEntities(n int) string {
	return "<!DOCTYPE a [" + numbered(n-1, `<!ENTITY e%d "&e%d;">`) + fmt.Sprintf(`<!ENTITY e%d "x">]><a>&e0;</a>`, n-1)
}

func TestLimitsOnBothSides(t *testing.T) {
	const kilobyte = 1 << 10
	for _, test := range []struct {
		limit    string
		limits   Limits
		most     int
		document func(n int) string
	}{
		{"document size", Limits{}, DefaultBytes, func(n int) string { return "<a/>" + strings.Repeat(" ", n-4) }},
		{"document size", Limits{Bytes: 9}, 9, func(n int) string { return "<a/>" + strings.Repeat(" ", n-4) }},
		{"depth", Limits{}, DefaultDepth, nested},
		{"depth", Limits{Depth: 3}, 3, nested},
		{"depth", Limits{Depth: 3}, 3, chainOfEntities},
		{"attribute", Limits{}, DefaultAttributes, withAttributes},
		{"attribute", Limits{Attributes: 3}, 3, withAttributes},
		{"attribute", Limits{Attributes: 3}, 3, withNamespaces},
		{"entity expansion", Limits{}, DefaultExpansion / kilobyte, func(n int) string {
			return `<!DOCTYPE a [<!ENTITY e "` + strings.Repeat("x", kilobyte) + `">]><a>` + strings.Repeat("&e;", n) + "</a>"
		}},
		{"entity expansion", Limits{Expansion: 50}, 50, func(n int) string {
			return `<!DOCTYPE a [<!ENTITY e "` + strings.Repeat("x", n) + `">]><a b="&e;"/>`
		}},
	} {
		if err := new(Document).Scan([]byte(test.document(test.most)), "", &test.limits); err != nil {
			t.Errorf("at the %s limit: %v", test.limit, err)
		}
		if err := refusal(t, test.document(test.most+1), "", &test.limits); !err.Limit || !strings.Contains(err.Cause, test.limit+" limit") {
			t.Errorf("past the %s limit: %v", test.limit, err)
		}
	}
}

func TestEntitiesThatMultiply(t *testing.T) {
	for _, leaf := range []string{"ha", ""} {
		levels := numbered(30, `<!ENTITY e%[1]d "&e%[2]d;&e%[2]d;&e%[2]d;">`)
		if err := refusal(t, `<!DOCTYPE a [`+levels+`<!ENTITY e30 "`+leaf+`">]><a>&e0;</a>`, "", nil); !err.Limit {
			t.Error(err)
		}
	}
}

// A square law would make the large document 1,024 times as dear as the small one.
func TestCostIsLinear(t *testing.T) {
	if testing.Short() {
		t.Skip("it measures time")
	}
	const small, factor, slack = 1000, 32, 8
	for name, document := range map[string]func(n int) string{
		"depth":      nested,
		"attributes": withAttributes,
		"entities":   chainOfEntities,
		"siblings":   func(n int) string { return "<a>" + strings.Repeat("<b>&amp;</b>", n) + "</a>" },
		"attributes in namespaces": func(n int) string {
			return "<a" + numbered(n, ` xmlns:p%[1]d="u%[1]d" p%[1]d:b=""`) + "/>"
		},
		"uses of many namespaces": func(n int) string {
			return "<a" + numbered(n, ` xmlns:p%[1]d="u"`) + ">" + numbered(n, "<p%[1]d:b>p0:c</p%[1]d:b>") + "</a>"
		},
		"nested namespaces": func(n int) string {
			return `<p:a xmlns:p="u">` + numbered(n, `<p:a xmlns:q%[1]d="v">`) + strings.Repeat("</p:a>", n+1)
		},
		"attribute declarations": func(n int) string {
			return "<!DOCTYPE a [<!ATTLIST b" + numbered(n, " c%[1]d CDATA #IMPLIED") + " d CDATA 'x'>]><a>" + strings.Repeat("<b/>", n) + "</a>"
		},
	} {
		// Both runs take about as long, so that a busy machine interrupts them alike.
		if ratio := cost(t, document(small*factor), 1) / cost(t, document(small), factor); ratio > factor*slack {
			t.Errorf("%s: %d times the size costs %.0f times the time", name, factor, ratio)
		}
	}
}

// cost is the least time, of several tries, to scan a document and read and copy what is in it.
// Each try takes the mean of some rounds.
func cost(t *testing.T, xml string, rounds int) float64 {
	var d Document
	data, least := []byte(xml), math.Inf(1)
	for range 5 {
		began := time.Now()
		for range rounds {
			if err := d.Scan(data, "", &Limits{Depth: 1 << 20, Attributes: 1 << 20}); err != nil {
				t.Fatal(err)
			}
			d.Value(0)
			d.AppendContent(nil, 0, false)
		}
		least = min(least, time.Since(began).Seconds()/float64(rounds))
	}
	return least
}
