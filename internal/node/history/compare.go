package history

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
)

// A comparison holds at most mostUnpairedBytes, of which each result takes its XML twice and unpairedOverhead.
const (
	mostUnpairedBytes = 256 << 20
	unpairedOverhead  = 400
)

// Difference is what would change if a draft took the place of a subscription.
type Difference struct {
	// Totals are the draft's.
	Totals
	// Changes are in the order in which they were sent.
	Changes []Change
	// Same counts the results that both send, and Moved those that both send with different intervals.
	Same, Moved int
}

// Change is a result that only one side sends. It appears if that is the draft.
type Change struct {
	core.Result
	Appears bool
	order   int
}

// A comparison pairs off equal results as they come, so that its memory follows the differences.
type comparison struct {
	unpaired     unpaired[identity]
	same         int
	added, bytes int
}

// content is a result apart from its subscription's name and its interval.
type content struct{ tokens, xml string }

type identity struct {
	content
	start, finish int64
}

func contentOf(r core.Result) content {
	return content{strings.TrimPrefix(r.Subject, wire.OutPrefix+r.Subscription), string(r.XML)}
}

// unpaired holds, under each key, results of one side only.
type unpaired[Key comparable] map[Key][]Change

// pair takes out the other side's oldest with the key and returns true, or else keeps c.
func (u unpaired[Key]) pair(key Key, c Change) bool {
	waiting := u[key]
	if len(waiting) == 0 || waiting[0].Appears == c.Appears {
		u[key] = append(waiting, c)
		return false
	}
	if u[key] = waiting[1:]; len(waiting) == 1 {
		delete(u, key)
	}
	return true
}

func (u unpaired[Key]) inOrder() (all []Change) {
	for _, changes := range u {
		all = append(all, changes...)
	}
	slices.SortFunc(all, func(a, b Change) int { return cmp.Compare(a.order, b.order) })
	return all
}

func newComparison() *comparison { return &comparison{unpaired: unpaired[identity]{}} }

func (c *comparison) add(r core.Result, isDraft bool) {
	c.added++
	size := 2*len(r.XML) + unpairedOverhead
	if c.unpaired.pair(identity{contentOf(r), r.Start.UnixNano(), r.Finish.UnixNano()}, Change{r, isDraft, c.added}) {
		c.same, size = c.same+1, -size
	}
	c.bytes += size
}

func (c *comparison) isFull() bool { return c.bytes > mostUnpairedBytes }

func (c *comparison) difference(totals Totals) (*Difference, error) {
	if c.isFull() {
		return nil, Mistake{errors.New("the results differ too much to be compared in memory; ask for a shorter stretch")}
	}
	d, rest := &Difference{Totals: totals, Same: c.same}, unpaired[content]{}
	for _, change := range c.unpaired.inOrder() {
		if rest.pair(contentOf(change.Result), change) {
			d.Moved++
		}
	}
	d.Changes = rest.inOrder()
	return d, nil
}
