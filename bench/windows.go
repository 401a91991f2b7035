package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/antchfx/xmlquery"

	"github.com/exmlql/exmlqld/bench/internal/workload"
)

// A record is one event of a Windows log, as xmlquery reads it.
type record struct {
	xml []byte
	id  string
	// fields are the names and values of its Data elements.
	fields [][2]string
}

// A rule is a query, and a plain test of the same thing that gives the expected count.
type rule struct {
	query   string
	matches func(*record) bool
}

// windowsLog repeats a real log, against n rules that are drawn from its own values.
func windowsLog(n int) workload.Workload {
	records, err := readRecords(*windowsPath)
	if err != nil {
		log.Fatal(err)
	}
	rules, err := drawRules(records, n)
	if err != nil {
		log.Fatalf("%s: %v", *windowsPath, err)
	}
	expected := make([]int, len(records))
	for i := range records {
		for _, r := range rules {
			if r.matches(&records[i]) {
				expected[i]++
			}
		}
	}
	next := -1
	return workload.Workload{
		Subscriptions: len(rules),
		Query:         func(i int) string { return rules[i].query },
		Next: func() ([]byte, int) {
			next = (next + 1) % len(records)
			return records[next].xml, expected[next]
		},
	}
}

func readRecords(path string) (records []record, err error) {
	text, err := os.ReadFile(path)
	for _, xml := range bytes.SplitAfter(text, []byte("</Event>")) {
		from := bytes.Index(xml, []byte("<Event "))
		if from < 0 {
			continue
		}
		tree, err := xmlquery.Parse(bytes.NewReader(xml[from:]))
		if err != nil {
			continue // A real log may hold characters that XML does not allow.
		}
		r := record{xml: xml[from:], id: xmlquery.FindOne(tree, "//EventID").InnerText()}
		for _, data := range xmlquery.Find(tree, "//EventData/Data[@Name]") {
			r.fields = append(r.fields, [2]string{data.SelectAttr("Name"), strings.TrimSpace(data.InnerText())})
		}
		records = append(records, r)
	}
	return records, err
}

// drawRules makes rules for n different values, taken evenly from the rarest to the commonest.
func drawRules(records []record, n int) (rules []rule, err error) {
	counts := map[[3]string]int{}
	var values [][3]string
	for _, r := range records {
		for _, f := range r.fields {
			v := [3]string{r.id, f[0], f[1]}
			if counts[v]++; counts[v] == 1 && len(f[1]) > 6 && !strings.ContainsAny(f[1], "\"*?\r\n") {
				values = append(values, v)
			}
		}
	}
	if len(values) < n {
		return nil, fmt.Errorf("the log has %d different values to make rules of, and %d are needed", len(values), n)
	}
	slices.SortStableFunc(values, func(a, b [3]string) int { return counts[a] - counts[b] })
	for i := range n {
		v := values[i*len(values)/n]
		rules = append(rules, newRule(i, v[0], v[1], v[2]))
	}
	return rules, nil
}

func newRule(i int, id, field, value string) rule {
	head, tail, middle := value[:len(value)-1], value[1:], value[1:len(value)-1]
	kinds := []struct {
		predicate string
		test      func(string) bool
	}{
		{`$v = "` + value + `"`, func(v string) bool { return v == value }},
		{`$v IN ("` + value + `", "none")`, func(v string) bool { return v == value || v == "none" }},
		{`starts_with($v, "` + head + `")`, func(v string) bool { return strings.HasPrefix(v, head) }},
		{`like($v, "*` + tail + `")`, func(v string) bool { return strings.HasSuffix(strings.ToLower(v), strings.ToLower(tail)) }},
		{`lower($v) = "` + strings.ToLower(value) + `"`, func(v string) bool { return strings.EqualFold(v, value) }},
		{`contains($v, "` + middle + `")`, func(v string) bool { return strings.Contains(v, middle) }},
	}
	kind := kinds[i%len(kinds)]
	return rule{
		query: fmt.Sprintf(`WHERE <Event><System><EventID>%s</><Computer>$host</></><EventData><Data Name=%s>$v</></></>, %s
			CONSTRUCT <alert host=$host value=$v/>`, id, strconv.Quote(field), kind.predicate),
		matches: func(r *record) bool {
			return r.id == id && slices.ContainsFunc(r.fields, func(f [2]string) bool { return f[0] == field && kind.test(f[1]) })
		},
	}
}
