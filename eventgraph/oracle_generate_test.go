package eventgraph_test

import (
	"fmt"
	"slices"

	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

var (
	elementNames = []string{"a", "b", "c"}
	contexts     = []string{"CHRONICLE", "RECENT", "CONTINUOUS", "CUMULATIVE", "GLOBE", "EXCLUSIVE"}
	comparisons  = []string{"<=", "!=", ">=", "<", "="}
)

type queryGenerator struct {
	proptest.Dice
	*query
}

func generateQuery(d proptest.Dice, name string, onDocumentTime bool) *query {
	g := queryGenerator{d, &query{name: name, onDocumentTime: onDocumentTime}}
	g.top = g.node(g.Between(1, 3), 0, true)
	if g.OneIn(8) {
		g.trigger = &trigger{target: g.newBlock(), context: proptest.Pick(d, "", "RECENT", "EXCLUSIVE", "GLOBE")}
	}
	return g.finish()
}

// finish makes a whole query around the composite.
func (g queryGenerator) finish() *query {
	g.chooseKeys()
	g.addDetails(g.top)
	g.addFilters()
	g.addOptions()
	g.addOutputs()
	return g.query
}

func (g queryGenerator) newBlock() *block {
	b := &block{id: len(g.blocks), names: []string{elementNames[len(g.blocks)%len(elementNames)]}}
	if g.OneIn(4) {
		b.names = union(b.names, []string{proptest.Pick(g.Dice, elementNames...)})
	}
	b.isExtended = g.OneIn(8)
	g.blocks = append(g.blocks, b)
	return b
}

func (g queryGenerator) leaf() *node {
	if len(g.blocks) == 0 || !g.OneIn(8) {
		return &node{operator: leaf, block: g.newBlock()}
	}
	b := proptest.Pick(g.Dice, g.blocks...)
	b.isHidden = true
	return &node{operator: leaf, block: b}
}

// node makes a composite of at most some depth, given the window around it.
func (g queryGenerator) node(depth, window int, isTop bool) *node {
	if depth == 0 || !isTop && g.OneIn(2) {
		return g.leaf()
	}
	n := &node{isBare: g.OneIn(2)}
	if isTop || g.OneIn(3) {
		g.addModifiers(n)
	}
	if n.window > 0 {
		window = n.window
	}
	addOperands := func(count int) {
		for range count {
			n.operands = append(n.operands, g.node(depth-1, window, false))
		}
	}
	addGuards := func(count int) {
		for range count {
			sign := proptest.Pick(g.Dice, "NOT", "NOT", "*", "+")
			added := guard{sign: sign, of: g.node(g.Between(0, depth-1), window, false)}
			if sign != "NOT" {
				added.series = g.counts()
			}
			if added.least+added.most > 0 {
				added.sign = map[bool]string{true: "+", false: "*"}[added.least > 0]
			}
			n.guards = append(n.guards, added)
		}
	}
	n.operator = proptest.Pick(g.Dice, ";", "->", "AND", "|", ";", "->", ":", "||",
		anyOf, inside, repeated, waiting, waiting, leading, silence, proptest.Pick(g.Dice, every, over), proptest.Pick(g.Dice, every, session, session))
	switch n.operator {
	case ";", "->":
		addOperands(1)
		addGuards(proptest.Pick(g.Dice, 0, 0, 0, 0, 1, 1, 1, 2))
		addOperands(1)
	case anyOf:
		addOperands(g.Between(2, 4))
		n.count = g.Between(1, len(n.operands))
	case inside:
		addOperands(3)
	case repeated:
		addOperands(1)
		n.count = proptest.Pick(g.Dice, 2, 2, 3, 1)
	case waiting:
		addOperands(1)
		addGuards(proptest.Pick(g.Dice, 1, 1, 1, 2))
		g.addLengths(n, window)
	case leading:
		addGuards(1)
		addOperands(1)
		g.addLengths(n, window)
	case silence, every, over:
		addOperands(1)
		n.length = g.length(window)
		if n.operator == every && g.OneIn(2) {
			n.hop = g.Between(1, n.length)
		}
		n.isSchedule = n.operator == every && g.OneIn(3)
	case session:
		addOperands(1)
		n.series = g.counts()
		if window == 0 || n.least+n.most == 0 || g.OneIn(2) {
			n.length = g.length(window)
		}
	default:
		addOperands(2)
	}
	return n
}

func (g queryGenerator) counts() series {
	return proptest.Pick(g.Dice, series{}, series{}, series{}, series{least: 2}, series{most: 1}, series{least: 1, most: 2}, series{least: 2, most: 3})
}

// maybeWhile gives a WHILE to a collection of one block.
func (g queryGenerator) maybeWhile(s *series, of *node) {
	if of.operator == leaf && !of.block.isHidden && g.OneIn(2) {
		s.tested, s.spread = of.block, proptest.Pick(g.Dice, 0, 0, 3, 6)
		if s.spread == 0 || g.OneIn(2) {
			s.compared = proptest.Pick(g.Dice, comparisons...)
		}
	}
}

func (g queryGenerator) addModifiers(n *node) {
	if g.OneIn(2) {
		n.window = g.Between(2, 9)
	}
	if g.OneIn(5) {
		n.last = g.Between(1, 3)
	}
	if !g.OneIn(8) {
		n.context = proptest.Pick(g.Dice, contexts...)
	}
}

func (g queryGenerator) length(window int) int {
	if window == 0 {
		return g.Between(1, 4)
	}
	return g.Between(1, min(window, 4))
}

func (g queryGenerator) addLengths(n *node, window int) {
	for i := range n.guards {
		if window == 0 || !g.OneIn(4) {
			n.guards[i].length = g.length(window)
		}
	}
}

// chooseKeys gives the blocks no key, the same key, or a mixture if the
// composite allows the one that it draws.
func (g queryGenerator) chooseKeys() {
	mode := proptest.Pick(g.Dice, "none", "same", "mixed", "mixed")
	if mode == "none" {
		return
	}
	for attempt := 0; mode == "mixed" && attempt < 3; attempt++ {
		for _, b := range g.blocks {
			b.keys = proptest.Pick(g.Dice, []string{"k"}, []string{"j", "k"}, []string{"j"}, nil)
		}
		if g.chooseBy(); g.hasLawfulKeys() {
			return
		}
	}
	for _, b := range g.blocks {
		b.keys = []string{"k"}
	}
	g.chooseBy()
}

// chooseBy lists some keys in BY, and takes from the blocks what is then no key.
func (g queryGenerator) chooseBy() {
	g.by = nil
	for _, key := range []string{"j", "k"} {
		binders := slices.DeleteFunc(slices.Clone(g.blocks), func(b *block) bool { return !slices.Contains(b.keys, key) })
		switch {
		case slices.Contains(g.top.keys(), key) && g.OneIn(2):
			g.by = append(g.by, key)
		case len(binders) == 1:
			binders[0].keys = slices.DeleteFunc(binders[0].keys, func(s string) bool { return s == key })
		}
	}
}

func (q *query) hasLawfulKeys() bool {
	outside := q.by
	if q.trigger != nil {
		outside = union(outside, intersection(q.trigger.target.keys, q.top.writtenKeys()))
	}
	return isSubset(outside, q.top.keys()) && q.top.hasLawfulKeys(outside)
}

// hasLawfulKeys checks the rules for branches and guards. It also refuses to
// group by "all the keys" of occurrences that differ in which keys they have.
func (n *node) hasLawfulKeys(outside []string) bool {
	if !isSubset(intersection(n.writtenKeys(), outside), n.keys()) {
		return false
	}
	groups := n.operator == repeated || n.operator == waiting || n.isAloneGuard()
	if groups && !isSubset(n.possibleKeys(), n.keys()) {
		return false
	}
	children := n.children()
	for i, child := range children {
		others := keysOfAny(slices.Delete(slices.Clone(children), i, i+1), (*node).writtenKeys)
		isGuard := i >= len(n.operands)
		if isGuard && !isSubset(intersection(child.writtenKeys(), others), n.keys()) {
			return false
		}
		if !child.hasLawfulKeys(union(outside, others)) {
			return false
		}
	}
	return true
}

// joinable lists the blocks under n that a node above it may name.
func (n *node) joinable() []*block {
	if n.operator == leaf {
		return n.shown()
	}
	var all []*block
	for _, operand := range n.operands {
		if !n.isAloneGuard() {
			all = append(all, operand.joinable()...)
		}
	}
	return all
}

// addDetails adds what names variables: predicates across blocks, and UNTIL.
func (g queryGenerator) addDetails(n *node) {
	for _, child := range n.children() {
		g.addDetails(child)
	}
	if len(n.operands) > 1 && n.operator != "|" {
		i := g.Between(1, len(n.operands)-1)
		n.predicates = g.maybeCompare(n.operands[g.Between(0, i-1)].joinable(), n.operands[i].joinable())
		if sides := [][]*block{n.operands[0].joinable(), n.operands[1].joinable()}; len(n.operands) == 2 && len(sides[0])*len(sides[1]) > 0 && g.OneIn(5) {
			later := proptest.Pick(g.Dice, 1, 1, 0)
			p := predicate{proptest.Pick(g.Dice, sides[later]...).variable("B"), lag, proptest.Pick(g.Dice, sides[1-later]...).variable("B"), g.Between(0, 4)}
			g.predicates, n.predicates = append(g.predicates, p), append(n.predicates, p)
		}
	}
	if n.operator == session {
		g.maybeWhile(&n.series, n.operands[0])
	}
	for i := range n.guards {
		guard := &n.guards[i]
		if guard.sign != "NOT" {
			g.maybeWhile(&guard.series, guard.of)
		}
		guard.predicates = g.maybeCompare(guard.of.joinable(), n.joinable())
		if before := n.joinable(); n.operator == waiting && len(before) > 0 && g.OneIn(5) {
			guard.length, guard.until = 0, proptest.Pick(g.Dice, before...).variable("due")
		}
	}
}

func (g queryGenerator) maybeCompare(left, right []*block) []predicate {
	if len(left) == 0 || len(right) == 0 || !g.OneIn(4) {
		return nil
	}
	p := predicate{
		left:     proptest.Pick(g.Dice, left...).variable("v"),
		operator: proptest.Pick(g.Dice, comparisons...),
		right:    proptest.Pick(g.Dice, right...).variable("v"),
	}
	g.predicates = append(g.predicates, p)
	return []predicate{p}
}

func (g queryGenerator) addFilters() {
	for _, b := range g.blocks {
		if g.OneIn(10) {
			variable := proptest.Pick(g.Dice, append([]string{b.variable("v")}, b.keys...)...)
			g.predicates = append(g.predicates, predicate{left: variable, operator: "!=", constant: 2})
		}
	}
}

func (g queryGenerator) addOptions() {
	if g.onDocumentTime {
		g.late = g.Between(1, 5)
	}
	if shown := g.top.shown(); len(shown) > 0 && g.OneIn(24) {
		g.having = proptest.Pick(g.Dice, shown...)
	}
	if (g.by != nil || isSubset(g.top.possibleKeys(), g.top.keys())) && g.OneIn(8) {
		g.oncePer = g.Between(1, 5)
	}
}

func (g queryGenerator) addOutputs() {
	if t := g.trigger; t != nil {
		if (t.context == "EXCLUSIVE" || t.context == "GLOBE") && !g.OneIn(4) {
			t.length = g.Between(1, 4)
		}
		t.predicates = g.maybeCompare([]*block{t.target}, g.top.joinable())
		return
	}
	g.listsRows = len(g.columns()) > 0 && !g.OneIn(4)
	if shown := g.top.shown(); len(shown) > 0 && g.OneIn(8) {
		g.forwards = proptest.Pick(g.Dice, shown...)
	}
	g.merges = !g.listsRows && g.forwards == nil || !g.OneIn(4)
}

// An element is one event. Its number is unique.
type element struct {
	number        int
	name          string
	j, due        int
	ks, vs        []int // vs are indexes of spellings
	hasTwins      bool
	start, finish int // what it says of itself, for document time
}

// A spelling is one way to write the content of a <v>.
type spelling struct {
	text  string
	cents int // its value, if it is a number
	// An amount is a plain decimal.
	isNumber, isAmount, isNil bool
}

var spellings = []spelling{
	{text: "1", cents: 100, isNumber: true, isAmount: true},
	{text: "2", cents: 200, isNumber: true, isAmount: true},
	{text: "3", cents: 300, isNumber: true, isAmount: true},
	{text: "2.0", cents: 200, isNumber: true, isAmount: true},
	{text: "2.00", cents: 200, isNumber: true, isAmount: true},
	{text: "02", cents: 200, isNumber: true, isAmount: true},
	{text: "10.50", cents: 1050, isNumber: true, isAmount: true},
	{text: "PT2S", cents: 200, isNumber: true},
	{text: ""},
	{text: "1,500.50"},
	{text: "N/A"},
	{isNil: true},
}

type document struct {
	elements      []*element
	start, finish int

	// What may be done before it arrives, without changing any result.
	tick     int // how long before it to call Advance, in half seconds; 0 for no call
	restarts bool
}

// origin is when the subscriptions are added.
const origin = 100

func generateHistory(d proptest.Dice) []*document {
	var history []*document
	hasIntervals, hasBatches, hasRows := d.OneIn(2), d.OneIn(2), d.OneIn(2)
	lastSpelling := proptest.Pick(d, 2, len(spellings)-1)
	duration := func() int {
		if hasIntervals {
			return proptest.Pick(d, 0, 0, 0, 1, 1, 2, 3, 6)
		}
		return 0
	}
	// On document time, the elements with a key of 2 may come from a slow source.
	lag := proptest.Pick(d, 0, 0, 3, 6, 10)
	now, number := origin, 0
	for len(history) == 0 || len(history) < 30 && d.More(32) {
		now += proptest.Pick(d, 0, 1, 0, 1, 0, 1, 2, proptest.Pick(d, 3, 7))
		doc := &document{start: now - duration(), finish: now, tick: proptest.Pick(d, 0, 0, 0, 0, 1, 2, 3, 6), restarts: d.OneIn(8)}
		for len(doc.elements) == 0 || hasBatches && len(doc.elements) < 3 && d.OneIn(4) {
			number++
			e := generateElement(d, number, hasRows, lastSpelling)
			e.finish = now - proptest.Pick(d, 0, 0, 1, 1, 2, 3, -1, 7)
			if e.j == 2 || e.ks[0] == 2 {
				e.finish -= lag
			}
			e.start, e.due = e.finish-duration(), now+d.Between(-2, 5)
			doc.elements = append(doc.elements, e)
		}
		history = append(history, doc)
	}
	return history
}

func generateElement(d proptest.Dice, number int, hasRows bool, lastSpelling int) *element {
	e := &element{
		number: number, name: proptest.Pick(d, elementNames...),
		j: proptest.Pick(d, 1, 1, 1, 2), ks: []int{proptest.Pick(d, 1, 1, 1, 2)}, vs: []int{d.Between(0, lastSpelling)},
		hasTwins: d.OneIn(8),
	}
	if hasRows && d.OneIn(8) {
		e.ks = append(e.ks, 3-e.ks[0])
	}
	if hasRows && d.OneIn(4) {
		e.vs = append(e.vs, d.Between(0, lastSpelling))
	}
	return e
}

func (e *element) String() string {
	text := fmt.Sprintf(`<%s n="%d" j="%d" due="%d" s="%d" f="%d">`, e.name, e.number, e.j, e.due, e.start, e.finish)
	for _, k := range e.ks {
		text += fmt.Sprintf("<k>%d</k>", k)
	}
	for _, v := range e.vs {
		if spellings[v].isNil {
			text += `<v xmlns:i="http://www.w3.org/2001/XMLSchema-instance" i:nil="true"/>`
		} else {
			text += "<v>" + spellings[v].text + "</v>"
		}
	}
	if e.hasTwins {
		text += `<k xmlns="urn:other">2</k><v xmlns="urn:other">3</v><note>5</note>`
	}
	return text + "</" + e.name + ">"
}

func (d *document) String() string { return "<batch>" + join(d.elements, "") + "</batch>" }
