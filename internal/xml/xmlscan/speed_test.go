package xmlscan

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// order makes a document of 8 elements and 4 more for each line, with values of uneven length.
func order(r *rand.Rand, lines int) []byte {
	number := func() int { return r.IntN(1 << (4 + r.IntN(20))) }
	b := fmt.Appendf(nil, `<?xml version="1.0" encoding="UTF-8"?>
<order xmlns="urn:example:shop" id="o%d" channel="web">
 <placed>2026-03-01T10:15:30Z</placed>
 <customer tier="gold"><id>c%d</id><name>Ada Lovelace</name><region>eu-west</region></customer>
 <total currency="EUR">%d.50</total>
 <lines>
`, number(), number(), number())
	for n := range lines {
		b = fmt.Appendf(b, "  <line n=\"%d\"><sku>SKU-%d</sku><quantity>%d</quantity><price>%d.99</price></line>\n", n, number(), r.IntN(20), number())
	}
	return append(b, " </lines>\n</order>"...)
}

func orders(lines int, change func(string) string) (documents [][]byte) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1024 {
		documents = append(documents, []byte(change(string(order(r, lines)))))
	}
	return documents
}

// BenchmarkScan reports the rate as a multiple, E, of that of encoding/xml's Token.
func BenchmarkScan(b *testing.B) {
	same := strings.NewReplacer().Replace
	prefixed := strings.NewReplacer("<?", "<?", "</", "</shop:", "<", "<shop:", "xmlns", "xmlns:shop").Replace
	untidy := strings.NewReplacer("\n", "\r\n", "Ada Lovelace", "Zoë &amp; Søn", "gold", "café", "<lines>", "<!-- goods --><lines>").Replace
	for _, workload := range []struct {
		name      string
		documents [][]byte
	}{
		{"600B", orders(3, same)},
		{"5KB", orders(52, same)},
		{"prefixed", orders(3, prefixed)},
		{"untidy", orders(3, untidy)},
	} {
		b.Run(workload.name, func(b *testing.B) { benchmarkScan(b, workload.documents) })
	}
	b.Run("corpus", func(b *testing.B) {
		var documents [][]byte
		for _, file := range readCorpus(b) {
			if file.verdict == "accept" && len(file.documents) == 1 && readTokens(file.documents[0]) {
				documents = append(documents, file.documents...)
			}
		}
		benchmarkScan(b, documents)
	})
	b.Run("windows", func(b *testing.B) {
		for _, file := range readCorpus(b) {
			if len(file.documents) > 1000 {
				benchmarkScan(b, file.documents)
			}
		}
	})
}

// benchmarkScan compares the best times of short turns, which other work on the machine disturbs least.
func benchmarkScan(b *testing.B, documents [][]byte) {
	const turn = 32
	var d Document
	best := make([][2]time.Duration, len(documents)/turn)
	for i := range best {
		best[i] = [2]time.Duration{math.MaxInt64, math.MaxInt64}
	}
	readers := [2]func([]byte) bool{func(data []byte) bool { return d.Scan(data, "", nil) == nil }, readTokens}
	for b.Loop() {
		for reader, read := range readers {
			for i := range best {
				start := time.Now()
				for _, data := range documents[i*turn:][:turn] {
					if !read(data) {
						b.Fatalf("refused: %s", data)
					}
				}
				best[i][reader] = min(best[i][reader], time.Since(start))
			}
		}
	}
	var ours, theirs float64
	for _, times := range best {
		ours, theirs = ours+float64(times[0]), theirs+float64(times[1])
	}
	count := len(best) * turn
	b.ReportMetric(ours/float64(count), "ns/op")
	b.ReportMetric(float64(len(bytes.Join(documents[:count], nil)))/ours*1000, "MB/s")
	b.ReportMetric(theirs/ours, "E")
}

func readTokens(data []byte) (whole bool) {
	for decoder := xml.NewDecoder(bytes.NewReader(data)); ; {
		if _, err := decoder.Token(); err != nil {
			return decoder.InputOffset() == int64(len(data))
		}
	}
}

func BenchmarkRead(b *testing.B) {
	d := scanned(b, string(order(rand.New(rand.NewPCG(1, 2)), 3)))
	const sku, line = 9, 8
	var length int
	var copied []byte
	b.Run("Local", func(b *testing.B) {
		for b.Loop() {
			length += len(d.Local(sku))
		}
	})
	b.Run("Value", func(b *testing.B) {
		for b.Loop() {
			length += len(d.Value(sku))
		}
	})
	b.Run("AttrValue", func(b *testing.B) {
		for b.Loop() {
			length += len(d.AttrValue(0))
		}
	})
	b.Run("AppendElement", func(b *testing.B) {
		for b.Loop() {
			copied = d.AppendElement(copied[:0], line, false)
		}
	})
}

func scanned(t testing.TB, text string) *Document {
	t.Helper()
	d := new(Document)
	if err := d.Scan([]byte(text), "", nil); err != nil {
		t.Fatalf("%.200q: %v", text, err)
	}
	return d
}
