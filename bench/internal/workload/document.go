// Package workload generates seeded subscriptions, and endless streams of documents whose results are known.
package workload

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
)

// A form is a document with holes of fixed width, so that the next one costs only a few digits to write.
type form struct {
	text []byte
	// The holes are by the offset of their last digit.
	id, customer, total int
}

const (
	idHole       = "IIIIIIIII"
	customerHole = "CCCCCCC"
	totalHole    = "TTTTTTT"
)

func newForm(text string) *form {
	last := func(hole string) int { return strings.Index(text, hole) + len(hole) - 1 }
	return &form{[]byte(text), last(idHole), last(customerHole), last(totalHole)}
}

func (f *form) fill(id, customer, total int) []byte {
	f.put(f.id, len(idHole), id)
	f.put(f.customer, len(customerHole), customer)
	f.put(f.total, len(totalHole), total)
	return f.text
}

func (f *form) put(last, width, n int) {
	hole, rest := f.text[last+1-width:last+1], uint32(n)
	for i := len(hole) - 1; i >= 0; i-- {
		hole[i], rest = byte('0'+rest%10), rest/10
	}
}

var (
	names  = []string{"Ada Lovelace", "Li Wei", "Grace Hopper", "Srinivasa Ramanujan", "Emmy Noether"}
	cities = []string{"Oslo", "Nairobi", "Buenos Aires", "Kraków"}
)

func pick(r *rand.Rand, choices []string) string { return choices[r.IntN(len(choices))] }

// orderXML has 20 elements and about 580 bytes when it has two lines.
func orderXML(r *rand.Rand, lines int) string {
	var b bytes.Buffer
	fmt.Fprintf(&b, `<?xml version="1.0" encoding="UTF-8"?>
<order xmlns="urn:example:shop" id="o%s" channel="web">
 <placed>2026-03-01T10:15:%02dZ</placed>
 <customer tier="gold"><id>c%s</id><name>%s</name><city>%s</city></customer>
 <total currency="EUR">%s.50</total>
 <shipping><method>express</method><days>%d</days></shipping>
 <note>Leave at the door</note>
 <lines>
`, idHole, r.IntN(60), customerHole, pick(r, names), pick(r, cities), totalHole, 1+r.IntN(12))
	for n := range lines {
		fmt.Fprintf(&b, "  <line n=\"%d\"><sku>SKU-%d</sku><qty>%d</qty><price>%d.99</price></line>\n", n+1, r.IntN(1<<(4+r.IntN(16))), 1+r.IntN(20), r.IntN(900))
	}
	return b.String() + " </lines>\n</order>"
}

func paymentXML(r *rand.Rand) string {
	return fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<payment xmlns="urn:example:shop" ref="p%d">
 <order>o%s</order>
 <booked>2026-03-01T10:17:%02dZ</booked>
 <payer><id>c%s</id><name>%s</name><city>%s</city></payer>
 <amount currency="EUR">%s.50</amount>
 <card><scheme>visa</scheme><last4>%04d</last4><expiry>2029-11</expiry></card>
 <bank><bic>EXAMPLE2XXX</bic><country>NO</country></bank>
 <risk><score>%d</score><checks>3ds</checks></risk>
 <status>settled</status>
 <fee>0.35</fee>
</payment>`, r.IntN(1<<30), idHole, r.IntN(60), customerHole, pick(r, names), pick(r, cities), totalHole, r.IntN(10000), r.IntN(100))
}

// orderJSON holds what orderXML does.
func orderJSON(r *rand.Rand) string {
	line := func(n int) string {
		return fmt.Sprintf(`{"n":%d,"sku":"SKU-%d","qty":%d,"price":%d.99}`, n, r.IntN(1<<(4+r.IntN(16))), 1+r.IntN(20), r.IntN(900))
	}
	return fmt.Sprintf(`{"order":{"id":"o%s","channel":"web","placed":"2026-03-01T10:15:%02dZ",`+
		`"customer":{"tier":"gold","id":"c%s","name":%q,"city":%q},"total":{"currency":"EUR","value":%s.50},`+
		`"shipping":{"method":"express","days":%d},"note":"Leave at the door","lines":[%s,%s]}}`,
		idHole, r.IntN(60), customerHole, pick(r, names), pick(r, cities), totalHole, 1+r.IntN(12), line(1), line(2))
}

// forms is a ring of documents that differ in the lengths of their values.
type forms struct {
	all  []*form
	next int
}

func newForms(write func() string) *forms {
	f := new(forms)
	for range 251 {
		f.all = append(f.all, newForm(write()))
	}
	return f
}

func (f *forms) fill(id, customer, total int) []byte {
	if f.next++; f.next == len(f.all) {
		f.next = 0
	}
	return f.all[f.next].fill(id, customer, total)
}
