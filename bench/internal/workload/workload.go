package workload

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// Workload is a set of subscriptions and a stream for them.
type Workload struct {
	Subscriptions int
	// Query returns the text of one subscription.
	Query func(i int) string
	// Next returns a document, which is valid until the next call, and how many results it causes.
	Next func() (document []byte, results int)
	// Warmup is how many documents it takes to reach a steady state.
	Warmup int
}

// Gap is the time between two documents.
const Gap = time.Millisecond

// lowestTotal keeps every total at seven digits.
const lowestTotal = 1_000_000

type generator struct {
	*rand.Rand
	orders, payments *forms
	count            int
}

func newGenerator(seed uint64, lines int) *generator {
	r := rand.New(rand.NewPCG(seed, 1))
	return &generator{Rand: r, orders: newForms(func() string { return orderXML(r, lines) }), payments: newForms(func() string { return paymentXML(r) })}
}

// spread returns a stream of orders, each for a random one of n customers, with a total that is that customer's alone.
func (g *generator) spread(n int) func() ([]byte, int) {
	return func() ([]byte, int) {
		customer := g.IntN(n)
		g.count++
		return g.orders.fill(g.count, customer, lowestTotal+customer), 1
	}
}

// Orders has no subscriptions, and documents with some number of lines. Their results are their elements.
func Orders(seed uint64, lines int) Workload {
	next := newGenerator(seed, lines).spread(1_000_000)
	return Workload{Next: func() ([]byte, int) {
		document, _ := next()
		return document, 12 + 4*lines
	}}
}

// Threshold is the total above which filter i wants an order.
func Threshold(i int) int { return 100 + i%900 }

func filter(i int) string {
	return fmt.Sprintf(`WHERE <order id=$id><customer><id>c%07d</></><total>$t</></>, $t > %d CONSTRUCT <large id=$id/>`, i, Threshold(i))
}

// Filters has n subscriptions with an equality and a range. Each order matches one.
func Filters(seed uint64, n int) Workload {
	return Workload{Subscriptions: n, Query: filter, Next: newGenerator(seed, 2).spread(n)}
}

// JSONOrders is the stream of Filters as JSON.
func JSONOrders(seed uint64, n int) func() ([]byte, int) {
	g := newGenerator(seed, 2)
	g.orders = newForms(func() string { return orderJSON(g.Rand) })
	return g.spread(n)
}

// FewShapes has n subscriptions of four shapes. Each order matches one.
func FewShapes(seed uint64, n int) Workload {
	w := Filters(seed, n)
	w.Query = func(i int) string {
		switch i % 4 {
		case 1:
			return fmt.Sprintf(`WHERE <order channel="web"><customer><id>c%07d</></></>`, i)
		case 2:
			return fmt.Sprintf(`WHERE <customer><id>$c</><name>$n</></>, $c = "c%07d" CONSTRUCT <seen name=$n/>`, i)
		case 3:
			return fmt.Sprintf(`WHERE <order><customer><id>c%07d</></></> #O, <refund/> #R, NOT #R FOR 1h ; #O CONSTRUCT <fine/>`, i)
		}
		return filter(i)
	}
	return w
}

// Ranges has n subscriptions with only a range. Each order matches one.
func Ranges(seed uint64, n int) Workload {
	w := Filters(seed, n)
	w.Query = func(i int) string {
		return fmt.Sprintf(`WHERE <order id=$id><total>$t</></>, $t >= %d, $t < %d CONSTRUCT <band id=$id/>`, lowestTotal+i, lowestTotal+i+1)
	}
	return w
}

// Prefixes has n subscriptions with only a prefix. Each order matches one.
func Prefixes(seed uint64, n int) Workload {
	w := Filters(seed, 10*n)
	w.Subscriptions, w.Query = n, func(i int) string {
		return fmt.Sprintf(`WHERE <order id=$id><customer><id>$c</></></>, starts_with($c, "c%06d") CONSTRUCT <region id=$id/>`, i)
	}
	return w
}

// AllShapes has n subscriptions that all differ in shape, with // and wildcards. Each order matches one.
func AllShapes(seed uint64, n int) Workload {
	ways := []string{"order/customer", "order//customer", "$/customer", "order/$", "^order/*/customer", "customer"}
	w := Filters(seed, n)
	w.Query = func(i int) string {
		// Half of each subscription is for an element of its own that never comes.
		return fmt.Sprintf(`WHERE <%s><id>c%07d</><*/name>$n</></> #A, <*/part%d//$ code=$c/> #B, #A | #B CONSTRUCT <hit%d name=$n code=$c/>`,
			ways[i%len(ways)], i, i, i)
	}
	return w
}

const sequence = `WHERE <order id=$id><customer><id>c%07d</></><total>$t</></> #O, <payment><order>$id</><amount>$a</></> #P, `

// Sequences has n keyed sequences. Orders and payments alternate, and open orders wait for their payments.
func Sequences(seed uint64, n, open int) Workload {
	g := newGenerator(seed, 2)
	return Workload{
		Subscriptions: n, Warmup: 2 * open,
		Query: func(i int) string {
			return fmt.Sprintf(sequence+`#O ; #P WITHIN 1h CONSTRUCT <paid id=$id total=$t amount=$a/>`, i)
		},
		Next: func() ([]byte, int) {
			g.count++
			id, total := g.count/2, lowestTotal+g.IntN(lowestTotal)
			switch {
			case g.count%2 == 0:
				return g.orders.fill(id, g.IntN(n), total), 0
			case id <= open:
				return g.payments.fill(999_999_999, 0, total), 0
			}
			return g.payments.fill(id-open, 0, total), 1
		},
	}
}

// Timers has one absence, with open orders waiting for a payment that never comes.
func Timers(seed uint64, open int) Workload {
	g := newGenerator(seed, 2)
	return Workload{
		Subscriptions: 1, Warmup: open + 1,
		Query: func(int) string {
			return fmt.Sprintf(sequence+`#O ; NOT #P WITHIN %dms CONSTRUCT <unpaid id=$id total=$t/>`, 0, (time.Duration(open) * Gap).Milliseconds())
		},
		Next: func() ([]byte, int) {
			g.count++
			return g.orders.fill(g.count, 0, lowestTotal+g.IntN(lowestTotal)), min(1, max(0, g.count-open-1))
		},
	}
}

// Sliding has one subscription with five aggregates over a window that holds some number of events.
func Sliding(seed uint64, events int) Workload {
	return Workload{
		Subscriptions: 1, Warmup: events, Next: newGenerator(seed, 2).spread(1_000_000),
		Query: func(int) string {
			return fmt.Sprintf(`WHERE <order><total>$t</></> #O, #O* OVER %dms
				CONSTRUCT <recent n={count(#O)} sum={sum($t)} avg={avg($t)} min={min($t)} max={max($t)}/>`, (time.Duration(events-1) * Gap).Milliseconds())
		},
	}
}

// Name returns the name of subscription i.
func Name(i int) string { return fmt.Sprint("s", i) }

// Extensions has n subscriptions that extend one order and payment, each with a third block of its own shape.
// One order in a hundred is paid, and each payment is followed by the third event of one subscription.
func Extensions(seed uint64, n int) Workload {
	const round = 102
	g := newGenerator(seed, 2)
	var third []byte
	return Workload{
		Subscriptions: n, Warmup: 3000,
		Query: func(i int) string {
			return fmt.Sprintf(`WHERE <order id=$id/> #A, <payment><order>$id</></> #B, <step%d order=$id/> #C,
				#A ; #B ; #C WITHIN 2s CONSTRUCT <done id=$id/>`, i)
		},
		Next: func() ([]byte, int) {
			g.count++
			switch paid := g.count - g.count%round + 1; g.count % round {
			case round - 2:
				return g.payments.fill(paid, 0, lowestTotal), 0
			case round - 1:
				third = fmt.Appendf(third[:0], `<step%d order="o%09d"/>`, g.IntN(n), paid)
				return third, 1
			}
			return g.orders.fill(g.count, 0, lowestTotal), 0
		},
	}
}

// Joins is one sequence whose blocks share no key and are joined by $a = $b, with open orders waiting for their payments.
func Joins(seed uint64, open int) Workload {
	w := Sequences(seed, 1, open)
	w.Query = func(int) string {
		return `WHERE <order id=$a/> #O, <payment><order>$b</></> #P, $a = $b, #O ; #P WITHIN 1h CONSTRUCT <paid id=$a/>`
	}
	return w
}

// Chain is one sequence of some steps under GLOBE, with a window of 100 documents. Each is for a random step but the last.
func Chain(seed uint64, steps int) Workload {
	g := newGenerator(seed, 2)
	return Workload{
		Subscriptions: 1, Warmup: 100,
		Query: func(int) string {
			blocks, chain := "", "#S0"
			for i := range steps {
				blocks += fmt.Sprintf(`<order id=$id%d><customer><id>c%07d</></></> #S%d, `, i, i, i)
				if i > 0 {
					chain += fmt.Sprintf(" ; #S%d", i)
				}
			}
			return fmt.Sprintf(`WHERE %s%s WITHIN %dms GLOBE CONSTRUCT <chain first=$id0 second=$id1/>`, blocks, chain, 100*Gap.Milliseconds())
		},
		Next: func() ([]byte, int) {
			g.count++
			return g.orders.fill(g.count, g.IntN(steps-1), lowestTotal), 0
		},
	}
}
