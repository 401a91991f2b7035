package vet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/inspect/vet"
)

const others = `
SUBSCRIPTION plain WHERE <a/>
SUBSCRIPTION routed WHERE <a r=$r/> CONSTRUCT <b/> TO "eu.$r"
SUBSCRIPTION setter WHERE <a k=$k/> SET seen[$k] = <seen/>
SUBSCRIPTION q WHERE <a k=$k/> SET old[$k] = <old/>`

func TestRulesThatCanNeverWork(t *testing.T) {
	present, err := exmlql.Parse("others.exmlql", []byte(others))
	if err != nil {
		t.Fatal(err)
	}
	server := vet.Server{Inputs: []string{"xml.>", "shop.orders"}, Tables: []string{"rooms"}, Subscriptions: slices.Values(present)}
	for query, want := range map[string]string{
		`<a/>, <b/> IN TABLE rooms, NOT <c/> IN TABLE seen`:             "",
		`<a/>, NOT <b/> IN TABLE own SET own["k"] = <b/>`:               "",
		`<a/>, <b/> IN TABLE room`:                                      "1:13: there is no table room, and no subscription sets it, so this pattern never",
		`<a/>, NOT <b/> IN TABLE old`:                                   "this NOT lets everything through",
		`<a/> CONSTRUCT <r>{WHERE <b>$x</> IN TABLE t CONSTRUCT $x}</>`: "no table t",

		`<a/> IN "xml.in"`:              "",
		`<a/> IN "*.orders"`:            "",
		`<a/> IN "xml"`:                 `"xml" is outside --inputs, which is xml.>,shop.orders`,
		`<a/> IN "shop.payments"`:       "outside --inputs",
		`<a/> IN "exmlql.out.plain"`:    "",
		`<a/> IN "exmlql.out.routed.>"`: "",
		`<a/> IN "exmlql.out.*.eu.fr"`:  "",
		`<a/> IN "exmlql.out.*.us"`:     "no other subscription sends",
		`<a/> IN "exmlql.out.plan"`:     "there is no subscription plan",
		`<a/> IN "exmlql.out.plain.>"`:  `write IN "exmlql.out.plain"`,
		`<a/> IN "exmlql.out.routed"`:   `write IN "exmlql.out.routed.eu.*"`,
		`<a/> IN "exmlql.out.setter"`:   "sends nothing",

		`<a/> IN "exmlql.aside.late"`:                   "what is set aside does not come back",
		`<a/> IN "exmlql.>"`:                            "only those that start with exmlql.out.",
		`<a/> CONSTRUCT <b/> TO "HTTPS://example.com/"`: "nothing will be sent to this URL",
		`<a k=$v><b>$v</></>, <c/> IN $v`:               "$v is also an attribute",
		`<a><b>$v</></>, <c/> IN $v`:                    "",

		`<a d=$d/> CONSTRUCT <b>{$d + 1d}</>`:                    "write time($d)",
		`<a d=$d n=$n/> CONSTRUCT <b>{number($n) * 1h + $d}</>`:  "write time($d)",
		`<a d=$d/> #A, finish(#A) > $d - 1h30m`:                  "write time($d)",
		`<a d=$d/> CONSTRUCT <b>{time($d) + 1d} {$d + 0x1d}</>`:  "",
		`<a d=$d/>, LET $t = time($d) CONSTRUCT <b>{$t + 1d}</>`: "",

		`<a h=$h/> ONCE PER 1h CONSTRUCT <b h=$h/>`:          "write BY $h",
		`<a h=$h/> ONCE PER 1h CONSTRUCT <b/> TO "$h"`:       "write BY $h",
		`<a h=$h/> BY $h ONCE PER 1h CONSTRUCT <b h=$h/>`:    "",
		`<a h=$h/> ONCE PER 1h CONSTRUCT <b n={count($h)}/>`: "",
	} {
		s, err := new(exmlql.Compiler).ParseOne("q", "WHERE "+query)
		if err != nil {
			t.Errorf("%s: %v", query, err)
			continue
		}
		var got []string
		for _, w := range append(s.Warnings(), server.Warnings(s)...) {
			got = append(got, fmt.Sprintf("%d:%d: %s", w.Line, w.Column, w.Message))
		}
		if len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("%s\n got %q\nwant %q", query, got, want)
		}
	}
}
