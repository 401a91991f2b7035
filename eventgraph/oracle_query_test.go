package eventgraph_test

import (
	"fmt"
	"slices"
	"strings"
)

// The oracle's picture of a query, and its text. All times are whole seconds.

type query struct {
	name       string
	blocks     []*block
	predicates []predicate
	top        *node
	by         []string

	onDocumentTime bool
	late           int
	having         *block // HAVING count(#B) >= 2
	oncePer        int

	merges, listsRows bool
	forwards          *block
	trigger           *trigger
}

// A block matches <a n="1" j="1" due="9" s="1" f="2"><k>1</k><v>1</v></a>.
type block struct {
	id    int
	names []string
	keys  []string // of j and k
	// A block that stands in two places can show nothing but its keys.
	isHidden bool
	// isExtended adds an optional extension, which only events with foreign twins match.
	isExtended bool
}

func (b *block) String() string { return fmt.Sprintf("#B%d", b.id) }

// variable names one of the block's own variables.
func (b *block) variable(name string) string { return fmt.Sprintf("%s%d", name, b.id) }

// A predicate compares a variable with another or with a number.
type predicate struct {
	left, operator, right string
	constant              int
}

// lag is the operator of a predicate that bounds how long after the right block the left one finishes.
const lag = "lag"

type trigger struct {
	target     *block
	context    string
	length     int
	predicates []predicate
}

// The operators that are not written between two operands.
const (
	leaf     = "block"
	anyOf    = "ANY"
	inside   = "⊥"
	repeated = "{n}"
	waiting  = "a ; guards"
	leading  = "guard ; b"
	silence  = "NOT"
	every    = "EVERY"
	over     = "OVER"
	session  = "GAP"
)

type node struct {
	operator string
	block    *block
	operands []*node
	guards   []guard
	count    int // of ANY and {n}
	length   int // of a silence, EVERY, OVER and GAP
	// An EVERY can have periods that overlap, or be written as a schedule.
	hop        int
	isSchedule bool
	series     // of a session

	window, last int
	context      string
	isBare       bool // written without parentheses where that is possible

	predicates []predicate // those that are tested here
}

type guard struct {
	sign       string // NOT, * or +
	of         *node
	length     int
	until      string
	predicates []predicate
	series
}

// A series is the {n,m} and WHILE of a collection.
type series struct {
	least, most int
	// WHILE compares the v of a block with the one before, and bounds the spread of its n.
	tested   *block
	compared string
	spread   int
}

func (s series) written(sign string) string {
	if s.least+s.most > 0 {
		sign = fmt.Sprintf("{%d,%s}", s.least, clause("%d", s.most))
	}
	var tests []string
	if s.compared != "" {
		tests = append(tests, fmt.Sprintf("$%s %s previous($%[1]s)", s.tested.variable("v"), s.compared))
	}
	if s.spread > 0 {
		tests = append(tests, fmt.Sprintf("max($%s) - min($%[1]s) <= %d", s.tested.variable("n"), s.spread))
	}
	return sign + clause(" WHILE %s", strings.Join(tests, " AND "))
}

// continues reports whether the last of some events passes the WHILE, given a row of each.
func (s series) continues(rows []row) bool {
	if s.tested == nil {
		return true
	}
	var numbers []int
	for _, r := range rows {
		numbers = append(numbers, r[s.tested.variable("n")].value)
	}
	pair := row{}
	for i, name := range []string{"now", "before"}[:min(len(rows), 2)] {
		if v, ok := rows[len(rows)-1-i][s.tested.variable("v")]; ok {
			pair[name] = v
		}
	}
	follows := len(rows) == 1 || s.compared == "" || predicate{left: "now", operator: s.compared, right: "before"}.holds(pair)
	return follows && (s.spread == 0 || slices.Max(numbers)-slices.Min(numbers) <= s.spread)
}

func (n *node) hasModifiers() bool { return n.window > 0 || n.last > 0 || n.context != "" }

func (n *node) isAloneGuard() bool {
	return n.operator == silence || n.operator == every || n.operator == over || n.operator == session
}

// children lists the operands, then what the guards look at.
func (n *node) children() []*node {
	all := slices.Clone(n.operands)
	for _, g := range n.guards {
		all = append(all, g.of)
	}
	return all
}

// leaves lists the blocks under n, once for each place where they stand.
func (n *node) leaves() []*block {
	if n.operator == leaf {
		return []*block{n.block}
	}
	var all []*block
	for _, child := range n.children() {
		all = append(all, child.leaves()...)
	}
	return all
}

// keys lists the keys that every occurrence of n has.
func (n *node) keys() []string {
	if n.operator == leaf {
		return n.block.keys
	}
	if n.operator == "|" || n.operator == anyOf {
		return sharedKeys(n.operands)
	}
	return keysOfAny(n.operands, (*node).keys)
}

// possibleKeys lists the keys that some occurrence of n may have.
func (n *node) possibleKeys() []string {
	if n.operator == leaf {
		return n.block.keys
	}
	return keysOfAny(n.operands, (*node).possibleKeys)
}

// writtenKeys lists the keys of all the blocks under n.
func (n *node) writtenKeys() []string {
	if n.operator == leaf {
		return n.block.keys
	}
	return keysOfAny(n.children(), (*node).writtenKeys)
}

func keysOfAny(nodes []*node, keysOf func(*node) []string) []string {
	var all []string
	for _, n := range nodes {
		all = union(all, keysOf(n))
	}
	return all
}

func sharedKeys(nodes []*node) []string {
	shared := nodes[0].keys()
	for _, n := range nodes {
		shared = intersection(shared, n.keys())
	}
	return shared
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func intersection(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(s string) bool { return !slices.Contains(b, s) })
}

func isSubset(a, b []string) bool { return len(intersection(a, b)) == len(a) }

// shown lists the blocks whose own variables are in the rows of n.
func (n *node) shown() []*block {
	switch {
	case n.operator == silence || n.operator == leaf && n.block.isHidden:
		return nil
	case n.operator == leaf:
		return []*block{n.block}
	}
	var all []*block
	for _, operand := range n.operands {
		all = append(all, operand.shown()...)
	}
	for _, g := range n.guards {
		if g.sign != "NOT" {
			all = append(all, g.of.shown()...)
		}
	}
	return all
}

// columns lists the variables that the query's list of rows shows.
func (q *query) columns() []string {
	all := slices.Clone(q.top.keys())
	for _, b := range q.top.shown() {
		all = append(all, b.variable("n"), b.variable("v"))
		if b.isExtended {
			all = append(all, b.variable("note"))
		}
	}
	return all
}

// The levels of the grammar, from loosest to tightest.
const (
	compositeLevel = iota
	eitherLevel
	bothLevel
	chainLevel
	linkLevel
	primaryLevel
)

// level returns the level at which n can be written without parentheses.
func (n *node) level() int {
	switch {
	case n.hasModifiers():
		return compositeLevel
	case n.operator == leaf || n.operator == anyOf:
		return primaryLevel
	case !n.isBare || n.tested != nil || slices.ContainsFunc(n.guards, func(g guard) bool { return g.tested != nil }): // WHILE would take an AND.
		return compositeLevel
	case n.operator == "|":
		return eitherLevel
	case n.operator == "AND" || n.operator == "||":
		return bothLevel
	case n.operator == repeated || n.operator == inside:
		return linkLevel
	}
	return chainLevel
}

func (n *node) at(level int) string {
	if n.level() < level {
		return "(" + n.String() + ")"
	}
	return n.String()
}

// isInChain reports whether the left operand of n is written as part of n's
// chain. Most guards would change their meaning there.
func (n *node) isInChain() bool {
	left := n.operands[0]
	if left.operator == waiting {
		hasNoDeadline := func(g guard) bool { return g.length == 0 && g.until == "" }
		if n.operator == waiting || n.operator == ":" || slices.ContainsFunc(left.guards, hasNoDeadline) {
			return false
		}
	}
	return !left.isAloneGuard() && left.level() >= chainLevel
}

func (n *node) chainStart() string {
	text := n.operands[0].at(primaryLevel)
	if n.isInChain() {
		text = n.operands[0].String()
	}
	for _, g := range n.guards {
		text += " ; " + g.String()
	}
	return text
}

func (n *node) String() string {
	text := n.withoutModifiers() + clause(" WITHIN %ds", n.window) + clause(" LAST %d", n.last)
	return text + clause(" %s", n.context)
}

func (n *node) withoutModifiers() string {
	operand := func(i, level int) string { return n.operands[i].at(level) }
	switch n.operator {
	case leaf:
		return n.block.String()
	case "|":
		return operand(0, eitherLevel) + " | " + operand(1, bothLevel)
	case "AND", "||":
		return operand(0, bothLevel) + " " + n.operator + " " + operand(1, chainLevel)
	case anyOf:
		return fmt.Sprintf("ANY(%d, %s)", n.count, join(n.operands, ", "))
	case inside:
		return fmt.Sprintf("(%s ⊥ %s) %s", operand(0, eitherLevel), operand(1, eitherLevel), operand(2, primaryLevel))
	case repeated:
		return fmt.Sprintf("%s{%d}", operand(0, primaryLevel), n.count)
	case silence:
		return fmt.Sprintf("NOT %s FOR %ds", operand(0, primaryLevel), n.length)
	case session:
		return operand(0, primaryLevel) + n.written("*") + clause(" GAP %ds", n.length)
	case every, over:
		if n.hop > 0 {
			return fmt.Sprintf("%s* OVER %ds EVERY %ds", operand(0, primaryLevel), n.length, n.hop)
		} else if n.isSchedule {
			return fmt.Sprintf(`%s* EVERY SCHEDULE "*/%d * * * * *"`, operand(0, primaryLevel), n.length)
		}
		return fmt.Sprintf("%s* %s %ds", operand(0, primaryLevel), n.operator, n.length)
	case waiting:
		return n.chainStart()
	case leading:
		return n.guards[0].String() + " ; " + operand(0, primaryLevel)
	}
	return n.chainStart() + " " + n.operator + " " + operand(1, linkLevel)
}

func (g guard) String() string {
	text := g.of.at(primaryLevel) + g.written(g.sign)
	if g.sign == "NOT" {
		text = "NOT " + g.of.at(primaryLevel)
	}
	return text + clause(" FOR %ds", g.length) + clause(" UNTIL $%s", g.until)
}

func (p predicate) String() string {
	if p.operator == lag {
		return fmt.Sprintf("finish(#%s) - finish(#%s) <= %d", p.left, p.right, p.constant)
	}
	if p.right == "" {
		return fmt.Sprintf("$%s %s %d", p.left, p.operator, p.constant)
	}
	return fmt.Sprintf("$%s %s $%s", p.left, p.operator, p.right)
}

func (q *query) source(b *block) string {
	text := "<" + strings.Join(b.names, "|") + " n=$n@ due=$due@"
	if slices.Contains(b.keys, "j") {
		text += " j=$j"
	}
	end := "<v>$v@</></> #B@"
	if q.onDocumentTime {
		text += " s=$s@ f=$f@"
		end += " AT $s@ TO $f@"
	}
	if b.isExtended {
		end = strings.Replace(end, "</></>", "</></> ELEMENT_AS $e@", 1) + ", <note>$note@</>? IN $e@"
	}
	text += ">"
	if slices.Contains(b.keys, "k") {
		text += "<k>$k</>"
	}
	return strings.ReplaceAll(text+end, "@", fmt.Sprint(b.id))
}

func (q *query) String() string {
	var conditions []string
	for _, b := range q.blocks {
		conditions = append(conditions, q.source(b))
	}
	for _, p := range q.predicates {
		conditions = append(conditions, p.String())
	}
	text := "WHERE " + strings.Join(append(conditions, q.top.String()), ",\n      ")
	text += clause("\nBY $%s", strings.Join(q.by, ", $")) + clause("\nLATE %ds", q.late)
	text += clause("\nHAVING count(%s) >= 2", q.having) + clause("\nONCE PER %ds", q.oncePer)
	if q.merges {
		text += "\nMERGE"
	}
	if q.listsRows {
		text += "\nCONSTRUCT <rows>{EACH <row"
		for _, name := range q.columns() {
			text += " " + name + "=$" + name
		}
		text += "/>}</>"
	}
	text += clause("\nFORWARD %s", q.forwards)
	if t := q.trigger; t != nil {
		text += "\nTRIGGER " + t.target.String() + clause(" %s", t.context) + clause(" FOR %ds", t.length)
	}
	return text
}

// clause formats a value unless it is zero.
func clause[V comparable](format string, value V) string {
	var zero V
	if value == zero {
		return ""
	}
	return fmt.Sprintf(format, value)
}

func join[V fmt.Stringer](values []V, separator string) string {
	var texts []string
	for _, v := range values {
		texts = append(texts, v.String())
	}
	return strings.Join(texts, separator)
}
