package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
)

const orderAndPayment = `WHERE <order id=$id/> #O, <payment id=$id/> #P, `

// An outageCase has its outage from second 5 to second 20, and 3 seconds of grace.
type outageCase struct {
	query string
	// before and after are documents, each after the second of its arrival and any second of its start.
	before, after []string
	// want has the results, each after the seconds of its finish and of its sending.
	want []string
}

var outageCases = map[string]outageCase{
	"absence": {
		orderAndPayment + `#O ; NOT #P FOR 10s CONSTRUCT <unpaid id=$id/>`,
		[]string{`0 <order id="1"/>`, `1 <order id="2"/>`, `2 <order id="3"/>`, `3 <order id="4"/>`},
		[]string{`20 <other/>`, `21 <payment id="1"/>`, `21,12 <payment id="3"/>`, `22,12 <payment id="2"/>`, `22 <order id="5"/>`, `23,23 <payment id="4"/>`},
		[]string{`11 24 outage <unpaid id="2"/>`, `13 24 outage <unpaid id="4"/>`, `32 33  <unpaid id="5"/>`},
	},
	"deadlines before, in and after the grace": {
		`WHERE <order id=$id due=$due/> #O, <payment id=$id/> #P, #O ; NOT #P UNTIL concat("2026-03-01T09:00:", $due, "Z") CONSTRUCT <unpaid id=$id/>`,
		[]string{`0 <order id="1" due="04"/>`, `0 <order id="2" due="21"/>`, `0 <order id="3" due="21"/>`, `0 <order id="4" due="25"/>`},
		[]string{`21 <order id="5" due="21"/>`, `22 <payment id="2"/>`, `22 <payment id="5"/>`, `24 <payment id="3"/>`},
		[]string{`4 5  <unpaid id="1"/>`, `21 22  <unpaid id="5"/>`, `21 24 outage <unpaid id="3"/>`, `25 26  <unpaid id="4"/>`},
	},
	"silence": {
		`WHERE <beat id=$id/> #B, NOT #B FOR 10s BY $id`,
		[]string{`0 <beat id="1"/>`, `1 <beat id="2"/>`, `2 <beat id="3"/>`},
		[]string{`21 <beat id="1"/>`, `22,15 <beat id="2"/>`},
		[]string{`11 24 outage <silence id="2"/>`, `12 24 outage <silence id="3"/>`, `31 32  <silence id="1"/>`, `32 33  <silence id="2"/>`},
	},
	"sum": {
		`WHERE <order id=$id/> #O, <payment id=$id sum=$sum/> #P, #O ; #P* FOR 10s WITHIN 10s CONSTRUCT <paid sum={sum($sum)}/>`,
		[]string{`0 <order id="1"/>`, `1 <payment id="1" sum="1"/>`},
		[]string{`21 <payment id="1" sum="20"/>`, `21,9 <payment id="1" sum="300"/>`, `22,11 <payment id="1" sum="4000"/>`},
		[]string{`10 24 outage <paid sum="321"/>`},
	},
	"a partner lasts for a held deadline, and for nothing else": {
		orderAndPayment + `<call id=$id/> #C, #C AND (#O ; NOT #P FOR 10s) WITHIN 12s CONSTRUCT <both id=$id/>`,
		[]string{`0 <call id="1"/>`, `1 <order id="1"/>`, `1 <order id="2"/>`},
		[]string{`21 <call id="2"/>`},
		[]string{`11 24 outage <both id="1"/>`},
	},
	"once per": {
		`WHERE <order id=$id shop=$s/> #O, <payment id=$id/> #P, #O ; NOT #P FOR 3s BY $s ONCE PER 5s CONSTRUCT <unpaid id=$id/>`,
		[]string{`0 <order id="1" shop="a"/>`, `4 <order id="2" shop="a"/>`},
		nil,
		[]string{`3 4  <unpaid id="1"/>`},
	},
	"a period does not wait": {
		`WHERE <order/> #O, #O* EVERY 10s CONSTRUCT <n>{count(#O)}</>`,
		[]string{`1 <order/>`},
		[]string{`21 <order/>`},
		[]string{`10 20 outage <n>1</n>`, `30 30  <n>1</n>`},
	},
	"document time": {
		`WHERE <order id=$id at=$a/> #O AT concat("2026-03-01T09:00:", $a, "Z"), <payment id=$id at=$b/> #P AT concat("2026-03-01T09:00:", $b, "Z"),
			#O ; NOT #P FOR 10s LATE 1s CONSTRUCT <unpaid id=$id/>`,
		[]string{`0 <order id="1" at="00"/>`, `1 <order id="2" at="01"/>`},
		[]string{`21 <order id="3" at="21"/>`, `22 <payment id="1" at="08"/>`, `22 <payment id="2" at="22"/>`},
		[]string{`11 24 outage <unpaid id="2"/>`, `31 33  <unpaid id="3"/>`},
	},
}

func second(n int) time.Time { return epoch.Add(time.Duration(n) * time.Second) }

// run ticks each second, and calls between after each thing that it does.
func (c outageCase) run(t *testing.T, between func(*harness)) (got []string) {
	h := start(t, core.Limits{}, "rule", c.query)
	for now := range 40 {
		if now == 20 {
			h.Outage(second(5), second(20), 3*time.Second)
		} else if now > 5 && now < 20 {
			continue
		}
		between(h)
		h.Advance(second(now))
		for _, line := range slices.Concat(c.before, c.after) {
			times, xml, _ := strings.Cut(line, " ")
			var finish, start int
			n, _ := fmt.Sscanf(times, "%d,%d", &finish, &start)
			d := core.Document{Subject: "xml.in", XML: []byte(xml), Finish: second(finish)}
			if n == 2 {
				d.Start = second(start)
			}
			if finish == now {
				h.Publish(d)
				between(h)
			}
		}
		for _, r := range h.results {
			got = append(got, fmt.Sprintf("%.0f %d %s %s", r.Finish.Sub(epoch).Seconds(), now, strings.Join(r.Incomplete, ","), r.XML))
		}
		h.results = nil
	}
	h.expect()
	return got
}

func TestOutage(t *testing.T) {
	for name, c := range outageCases {
		for how, between := range map[string]func(*harness){"straight": func(*harness) {}, "restored": (*harness).restart} {
			t.Run(name+"/"+how, func(t *testing.T) {
				if got := c.run(t, between); !slices.Equal(got, c.want) {
					t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(c.want, "\n"))
				}
			})
		}
	}
}

func TestOutageInTheGraceStartsItAgain(t *testing.T) {
	h := start(t, core.Limits{}, "unpaid", orderAndPayment+`#O ; NOT #P FOR 10s CONSTRUCT <unpaid id=$id/>`,
		"alarm", `WHERE <unpaid id=$id/> IN "exmlql.out.unpaid" CONSTRUCT <alarm id=$id/>`)
	h.publish(`<order id="1"/>`, `<order id="2"/>`)
	h.Outage(second(5), second(20), 3*time.Second)
	h.Outage(second(21), second(30), 3*time.Second)
	h.restart()
	if next, _ := h.NextTimer(); !next.Equal(second(33).Add(1)) {
		t.Errorf("the next timer is at %v", next)
	}
	h.Advance(second(33))
	h.publish(`<payment id="1"/>`)
	h.expect()
	h.wait(1)
	if len(h.results) != 2 || !slices.Equal(h.results[1].Incomplete, []string{"outage"}) {
		t.Errorf("a chain does not pass the mark on: %v", h.results)
	}
	h.expect(`<unpaid id="2"/>`, `<alarm id="2"/>`)
}

func TestCutGrace(t *testing.T) {
	h := start(t, core.Limits{}, "q", orderAndPayment+`#O ; NOT #P FOR 10s CONSTRUCT <unpaid id=$id/>`)
	h.publish(`<order id="1"/>`)
	h.wait(5 * time.Second)
	h.publish(`<order id="2"/>`)
	h.Outage(time.Time{}, h.Now().Add(7*time.Second), time.Hour)
	h.CutGrace()
	if len(h.results) != 1 || !slices.Equal(h.results[0].Incomplete, []string{"outage"}) {
		t.Fatalf("got %+v", h.results)
	}
	h.expect(`<unpaid id="1"/>`)
	h.Outage(time.Time{}, h.Now().Add(time.Minute), time.Second)
	h.publish(`<payment id="2"/>`)
	h.wait(time.Hour)
	h.expect()
}
