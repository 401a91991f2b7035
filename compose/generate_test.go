package compose_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

// A tree is a random composite. A leaf has a block, and any other node a template for its operands.
type tree struct {
	block    block
	op       string
	operands []*tree
	modes    string
}

// A block has an element's name, a least value if that is above zero, and a key or none.
type block struct {
	name  string
	least int
	key   string
}

var (
	commonOps = []string{"%s ; %s", "%s ; %s", "%s AND %s", "%s AND %s", "%s | %s", "%s | %s", "%s -> %s", "%s{2}"}
	rareOps   = []string{
		"%s : %s", "%s || %s", "ANY(1, %s, %s)", "ANY(2, %s, %s)", "ANY(2, %s, %s, %s)", "ANY(3, %s, %s, %s)", "(%s _|_ %s) %s", "%s{1}", "%s{4}",
		"%s ; NOT %s ; %s", "%s ; %s* ; %s", "%s ; NOT %s ; NOT %s ; %s", "%s ; NOT %s FOR 2s", "%s ; %s+ FOR 2s", "NOT %s FOR 2s ; %s",
		"NOT %s FOR 2s", "%s* EVERY 2s", "%s* OVER 2s",
	}
	allModes = []string{
		"", "CHRONICLE", "RECENT", "CONTINUOUS", "CUMULATIVE", "GLOBE", "EXCLUSIVE", "WITHIN 3s", "WITHIN 6s",
		"LAST 1", "LAST 2", "WITHIN 3s GLOBE", "WITHIN 6s GLOBE", "LAST 2 RECENT", "LAST 2 GLOBE",
	}
)

func randomOp(d proptest.Dice) string {
	if d.OneIn(3) {
		return proptest.Pick(d, rareOps...)
	}
	return proptest.Pick(d, commonOps...)
}

// randomTree gives most blocks the same key, so that many trees are legal.
func randomTree(d proptest.Dice, depth int, key string) *tree {
	if depth == 0 {
		if d.OneIn(8) {
			key = proptest.Pick(d, "", "k", "j")
		}
		return &tree{block: block{proptest.Pick(d, "a", "b", "c", "d"), proptest.Pick(d, 0, 0, 0, 1, 2), key}}
	}
	t := &tree{op: randomOp(d)}
	for range strings.Count(t.op, "%s") {
		t.operands = append(t.operands, randomTree(d, d.Between(0, depth-1), key))
	}
	if d.OneIn(5) {
		t.modes = proptest.Pick(d, allModes...)
	}
	return t
}

func randomPattern(d proptest.Dice) *tree {
	t := randomTree(d, d.Between(1, 3), proptest.Pick(d, "", "k"))
	t.modes = proptest.Pick(d, "", "", "WITHIN 6s GLOBE", proptest.Pick(d, allModes...))
	return t
}

func (t *tree) clone() *tree {
	c := *t
	c.operands = nil
	for _, operand := range t.operands {
		c.operands = append(c.operands, operand.clone())
	}
	return &c
}

func (t *tree) nodes() []*tree {
	all := []*tree{t}
	for _, operand := range t.operands {
		all = append(all, operand.nodes()...)
	}
	return all
}

// mutated returns t with a change that the paper would overlook, and that may or may not matter.
func (t *tree) mutated(d proptest.Dice) *tree {
	t = t.clone()
	n := proptest.Pick(d, slices.DeleteFunc(t.nodes(), func(n *tree) bool { return n.op == "" && n != t })...)
	if n.op == "" {
		return t
	}
	i, j := d.Between(0, len(n.operands)-1), d.Between(0, len(n.operands)-1)
	switch inner := n.operands[i]; d.Between(0, 6) {
	case 0, 1:
		n.operands[i], n.operands[(i+1)%len(n.operands)] = n.operands[(i+1)%len(n.operands)], inner
	case 2, 3:
		n.regroup(i)
	case 4:
		proptest.Pick(d, n, inner).modes = proptest.Pick(d, allModes...)
	case 5:
		if op := randomOp(d); strings.Count(op, "%s") == len(n.operands) {
			n.op = op
		}
	default:
		n.operands[j].block.least = d.Between(0, 2)
	}
	return t
}

// regroup turns (x . y) . z into x . (y . z), or back, and (x{2}){2} into x{4}.
func (t *tree) regroup(i int) {
	switch inner := t.operands[i]; {
	case t.op == "%s{4}":
		t.op, t.operands[0] = "%s{2}", &tree{op: "%s{2}", operands: []*tree{inner}}
	case len(t.operands) == 2 && len(inner.operands) == 2:
		outer := inner.operands[i]
		inner.operands[i], inner.operands[1-i] = inner.operands[1-i], t.operands[1-i]
		t.operands[i], t.operands[1-i] = outer, inner
	}
}

// A speller writes trees. With dice, it chooses names and orders at random.
type speller struct {
	dice       *proptest.Dice
	conditions []string
	blocks     int
	suffix     string
}

func spell(t *tree, dice *proptest.Dice, output string) string {
	s := speller{dice: dice}
	if dice != nil {
		s.suffix = proptest.Pick(*dice, "_", "x", "9")
	}
	composite := s.node(t)
	return "WHERE " + strings.Join(s.shuffled(s.conditions), ", ") + ", " + composite + " " + output
}

func (s *speller) shuffled(all []string) []string {
	for i := len(all) - 1; i > 0 && s.dice != nil; i-- {
		j := s.dice.Between(0, i)
		all[i], all[j] = all[j], all[i]
	}
	return all
}

func (s *speller) node(t *tree) string {
	if t.op == "" {
		return "(" + s.leaf(t.block) + " " + t.modes + ")"
	}
	var operands []any
	for _, operand := range t.operands {
		operands = append(operands, s.node(operand))
	}
	return "(" + fmt.Sprintf(t.op, operands...) + " " + t.modes + ")"
}

func (s *speller) leaf(b block) string {
	s.blocks++
	name := fmt.Sprint("n", s.blocks, s.suffix)
	parts := []string{"v=$" + name}
	if b.key != "" {
		parts = append(parts, b.key+"=$"+b.key+s.suffix)
	}
	if b.least > 0 {
		s.conditions = append(s.conditions, s.shuffled([]string{fmt.Sprintf("$%s >= %d", name, b.least), fmt.Sprintf("%d <= $%s", b.least, name)})[0])
	}
	subject := ""
	if b.name == "r" {
		parts, subject = parts[1:], `IN "exmlql.out.sender"`
	}
	s.conditions = append(s.conditions, fmt.Sprintf("<%s %s/> %s #%s", b.name, strings.Join(s.shuffled(parts), " "), subject, name))
	return "#" + name
}

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// randomHistory has ties in time, intervals and, if batches is set, documents with two events.
func randomHistory(d proptest.Dice, batches bool) (history []core.Document) {
	now := epoch
	element := func() string {
		return fmt.Sprintf(`<%s v="%d" k="%d" j="%d"/>`, proptest.Pick(d, "a", "b", "c", "d"), d.Between(0, 3), d.Between(0, 1), d.Between(0, 1))
	}
	for i := range 32 {
		now = now.Add(time.Duration(proptest.Pick(d, 0, 500, 500, 1000)) * time.Millisecond)
		xml := element()
		if batches && d.OneIn(4) {
			xml = "<batch>" + xml + element() + "</batch>"
		}
		length := time.Duration(proptest.Pick(d, 0, 0, 0, 0, 0, 1, 1, 4)) * time.Second
		history = append(history, core.Document{Subject: "xml.in", XML: []byte(xml), Start: now.Add(-length), Finish: now, Sequence: uint64(i + 1)})
	}
	return history
}
