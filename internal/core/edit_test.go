package core_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
)

const (
	editBlocks = `WHERE <a id=$id n=$n note=$note/> #A, <b id=$id m=$m/> #B, `
	editTimed  = `WHERE <a id=$id n=$n at=$s/> #A AT $s, <b id=$id at=$t/> #B AT $t, `
	editOutput = ` CONSTRUCT <r id=$id n=$n/>`
)

// An edit that keeps the state gives from then on what the new text would have given all along.
func TestEditsThatKeepState(t *testing.T) {
	for name, texts := range map[string][2]string{
		"layout":            {editBlocks + `#A ; #B` + editOutput, "// why\n" + editBlocks + "\n\t#A;#B" + editOutput},
		"priority":          {editBlocks + `#A ; #B` + editOutput, editBlocks + `#A ; #B PRIORITY 3` + editOutput},
		"a constant":        {editBlocks + `#A ; #B CONSTRUCT <r n=$n>old</>`, editBlocks + `#A ; #B CONSTRUCT <r n=$n>new</>`},
		"fewer variables":   {editBlocks + `#A ; #B` + editOutput, editBlocks + `#A ; #B CONSTRUCT <s>$id</> TO "x.$id"`},
		"as content":        {editBlocks + `#A ; #B` + editOutput, editBlocks + `#A ; #B CONSTRUCT <s>$n</>`},
		"the right operand": {editBlocks + `#A ; #B` + editOutput, editBlocks + `#A ; #B HAVING $m > 1 CONSTRUCT <r m=$m n=$n/> FORWARD #B`},
		"a wider window":    {editBlocks + `#A ; #B WITHIN 10s` + editOutput, editBlocks + `#A ; #B WITHIN 1h` + editOutput},
		"a narrower window": {editBlocks + `#A ; #B WITHIN 1h` + editOutput, editBlocks + `#A ; #B WITHIN 21s` + editOutput},
		"a chain of links":  {editBlocks + `<a id=$k/> #C, #C ; #A ; #B WITHIN 1h GLOBE CONSTRUCT <r k=$k n=$n/>`, editBlocks + `<a id=$k/> #C, #C ; #A ; #B WITHIN 21s GLOBE CONSTRUCT <r k=$k/>`},
		"a later deadline":  {editBlocks + `#A ; NOT #B FOR 10s` + editOutput, editBlocks + `#A ; NOT #B FOR 22s` + editOutput},
		"a sooner deadline": {editBlocks + `#A ; NOT #B WITHIN 1h` + editOutput, editBlocks + `#A ; NOT #B WITHIN 22s` + editOutput},
		"a longer silence":  {`WHERE <a id=$id/> #A, NOT #A FOR 10s BY $id`, `WHERE <a id=$id/> #A, NOT #A FOR 15s BY $id`},
		"a shorter look":    {editBlocks + `NOT #A FOR 1h ; #B`, editBlocks + `NOT #A FOR 21s ; #B`},
		"another aggregate": {`WHERE <a n=$n/> #A, #A* EVERY 1m CONSTRUCT <r n={sum($n)}/>`, `WHERE <a n=$n/> #A, #A* EVERY 1m CONSTRUCT <r n={max($n)}/>`},
		"once per":          {`WHERE <*  id=$id/> BY $id ONCE PER 1h CONSTRUCT <r id=$id/>`, `WHERE <* id=$id/> BY $id ONCE PER 21s CONSTRUCT <s id=$id/>`},
		"document time":     {editTimed + `#A ; NOT #B FOR 10s` + editOutput, editTimed + `#A ; NOT #B FOR 22s CONSTRUCT <s n=$n/>`},
	} {
		t.Run(name, func(t *testing.T) {
			run := func(first string) (results []string) {
				// The others share its state where they can.
				h := start(t, core.Limits{}, "p", first, "q", first, "r", first)
				for id := range 5 {
					h.publish(fmt.Sprintf(`<a id="%d" n="%d" note="x" at="%d"/>`, id, 10*id, h.Now().Unix()))
					h.wait(time.Second)
				}
				h.results = nil
				before := h.status("q")
				h.subscribe("q", texts[1])
				if after := h.status("q"); after.Text != texts[1] || after.Stored != before.Stored || after.Blocks[0] != before.Blocks[0] || after.Stored == 0 {
					t.Errorf("it was %+v, and is %+v", before, after)
				}
				h.restart()
				h.wait(18 * time.Second)
				h.publish(fmt.Sprintf(`<b id="4" m="2" at="%d"/>`, h.Now().Unix()), fmt.Sprintf(`<b id="0" m="2" at="%d"/>`, h.Now().Unix()))
				h.wait(2 * time.Hour)
				for _, r := range h.results {
					if r.Subscription == "q" {
						results = append(results, fmt.Sprint(r.Subject, r.Start, r.Finish, string(r.XML)))
					}
				}
				return results
			}
			if got, want := run(texts[0]), run(texts[1]); len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("got %q\nwant %q", got, want)
			}
		})
	}
}

func TestEditsThatStoredStateCannotServe(t *testing.T) {
	const nested = editBlocks + `<c id=$id/> #C, `
	for name, texts := range map[string][2]string{
		"a variable not kept": {editBlocks + `#A ; #B` + editOutput, editBlocks + `#A ; #B CONSTRUCT <r note=$note/>`},
		"a document not kept": {editBlocks + `#A ; #B` + editOutput, editBlocks + `#A ; #B FORWARD #A`},
		"a filter":            {editBlocks + `$n > 1, #A ; #B`, editBlocks + `$n > 2, #A ; #B`},
		"a predicate":         {editBlocks + `#A ; #B, $n > $m`, editBlocks + `#A ; #B, $n < $m`},
		"a context":           {editBlocks + `#A ; #B`, editBlocks + `#A ; #B RECENT`},
		"a longer look":       {editBlocks + `NOT #A FOR 1h ; #B`, editBlocks + `NOT #A FOR 2h ; #B`},
		"a longer count":      {`WHERE <a/> #A, #A* OVER 1m`, `WHERE <a/> #A, #A* OVER 2m`},
		"another period":      {`WHERE <a/> #A, #A* EVERY 2m`, `WHERE <a/> #A, #A* EVERY 1m`},
		"a wider cumulation":  {editBlocks + `#A ; #B WITHIN 1m CUMULATIVE`, editBlocks + `#A ; #B WITHIN 2m CUMULATIVE`},
		"an inner deadline":   {nested + `#A ; NOT #B FOR 1m ; #C`, nested + `#A ; NOT #B FOR 2m ; #C`},
		"an inner window":     {nested + `(#A ; #B WITHIN 2m) ; #C WITHIN 1h`, nested + `(#A ; #B WITHIN 1m) ; #C WITHIN 1h`},
		"links":               {nested + `#A ; #B ; #C WITHIN 1m GLOBE`, nested + `(#A ; #B WITHIN 1m) ; #C WITHIN 2m GLOBE`},
		"a namespace":         {`NAMESPACE n = "a" WHERE <n:a/> #A, #A{2}`, `NAMESPACE n = "b" WHERE <n:a/> #A, #A{2}`},
	} {
		old, err := warm.Compile("q", texts[0])
		next, nextErr := warm.Compile("q", texts[1])
		if err != nil || nextErr != nil {
			t.Fatal(name, err, nextErr)
		} else if core.CarriesOver(old, next) {
			t.Errorf("%s: the state carries over", name)
		}
	}
}

func TestADeadlineThatAnEditHasPassedFiresAtOnce(t *testing.T) {
	h := start(t, core.Limits{}, "q", editBlocks+`#A ; NOT #B FOR 1h`+editOutput)
	h.publish(`<a id="1" n="1" note=""/>`)
	h.wait(time.Minute)
	h.subscribe("q", editBlocks+`#A ; NOT #B FOR 1s`+editOutput)
	h.expect(`<r id="1" n="1"/>`)
}

func TestAnEditKeepsItsTableEntries(t *testing.T) {
	h := start(t, core.Limits{}, "q", `WHERE <a id=$id/> SET t[$id] = <e/> FOR 1m`)
	h.publish(`<a id="1"/>`)
	for _, text := range []string{`WHERE <a id=$id/> SET t[$id] = <f/> FOR 1h`, `WHERE <a id=$id/> CONSTRUCT <f/>`} {
		h.subscribe("q", text)
		h.restart()
		if xml, _ := h.Entry("t", "1"); string(xml) != "<e/>" || h.Stats().Stored != 1 {
			t.Errorf("the entry is %s, and %d are stored", xml, h.Stats().Stored)
		}
	}
	h.wait(time.Minute + 1)
	if stats := h.Stats(); len(h.Tables()) > 0 || stats.StoredBytes != 0 {
		t.Errorf("the entry has outlived its FOR: %+v", stats)
	}
}
