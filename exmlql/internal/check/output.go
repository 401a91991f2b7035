package check

import (
	"strings"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

var mergedName = plan.QName{Local: "merged"}

func (c *checker) outputs() {
	for _, out := range c.query.Outputs {
		c.Plan.Outputs = append(c.Plan.Outputs, c.output(out))
	}
	if len(c.query.Outputs) > 0 {
		return
	}
	implied := &plan.Output{Pos: c.pos(c.query.At), Implied: true, For: plan.Forever}
	if len(c.blocks) == 1 {
		implied.Kind, implied.Blocks = plan.Forward, []int{0}
		c.needMembers(c.root.carries.blocks, plan.NeedBytes)
	} else {
		implied.Kind, implied.Into = plan.Merge, mergedName
		c.needMembers(c.root.carries.blocks, plan.NeedCopy)
	}
	c.Plan.Outputs = []*plan.Output{implied}
}

func (c *checker) output(written *syntax.Output) *plan.Output {
	out := &plan.Output{Pos: c.pos(written.At), Kind: written.Kind, For: plan.Forever, Table: strings.Clone(written.Table.Text)}
	s := c.outputSite(written.Text)
	if written.For != nil {
		out.For = written.For.Length
	}
	switch written.Kind {
	case plan.Forward:
		out.Blocks = c.members(written.Blocks, plan.NeedBytes)
	case plan.Trigger:
		c.trigger(written, out)
	case plan.Merge:
		c.merge(written, out)
	}
	for _, edit := range written.Edits {
		out.Edits = append(out.Edits, c.edits(edit, written.Text, out.Blocks)...)
	}
	if written.Key != nil {
		out.Key = c.expr(written.Key, s)
	}
	if written.Item != nil {
		out.Item = c.item(written.Item, place{site: s})
		c.warnOfRepeats(written, out.Item)
	}
	if written.SubBlocks != nil {
		out.Item = c.series(out.Item, written, place{site: s})
	}
	out.To = c.texts(written.To, s)
	c.warnOfRoute(written.To)
	return out
}

// members returns the blocks of some names, whose events a detection must hold.
func (c *checker) members(names []syntax.Word, need plan.Need) set[int] {
	var blocks []int
	for _, name := range names {
		b := c.blockNamed(name)
		if !c.root.carries.blocks.has(b.index) {
			c.failAbsent(name, b)
		}
		blocks = append(blocks, b.index)
	}
	c.needMembers(blocks, need)
	return setOf(blocks...)
}

func (c *checker) needMembers(blocks []int, need plan.Need) {
	for _, b := range blocks {
		c.blocks[b].MemberNeeds |= need
	}
}

func (c *checker) merge(written *syntax.Output, out *plan.Output) {
	if out.Blocks = c.members(written.Blocks, plan.NeedCopy); len(out.Blocks) == 0 {
		c.needMembers(c.root.carries.blocks, plan.NeedCopy)
	}
	if out.Into = mergedName; written.Into.Local != "" {
		out.Into = nameToWrite(written.Into)
	}
	if prefix := out.Into.Prefix; prefix != "" && prefix != "xml" {
		out.IntoURI = c.namespaceToWrite(written.Into)
	}
}

func (c *checker) trigger(written *syntax.Output, out *plan.Output) {
	context := plan.Recent
	if written.Context != nil {
		if context = written.Context.Kind; context != plan.Recent && context != plan.Exclusive && context != plan.Globe {
			syntax.Fail(written.Context.At, "a TRIGGER cannot be %s; write RECENT, EXCLUSIVE or GLOBE", written.Context.Text)
		}
	}
	target := c.blockNamed(written.Blocks[0])
	if c.root.blocks.has(target.index) {
		out.Kind, out.For, out.Blocks = plan.Forward, plan.Forever, c.members(written.Blocks, plan.NeedBytes)
		if written.Context != nil || written.For != nil {
			c.warn(written.At, "%s is in the composite, so this only forwards it, and a context or FOR here has no effect", target)
		}
		return
	}
	out.Blocks, out.Context, out.Predicates = []int{target.index}, context, target.triggerTests
	target.MemberNeeds |= plan.NeedBytes
	switch {
	case context == plan.Recent && written.For != nil:
		c.warn(written.For.At, "FOR has no effect on a RECENT trigger, which looks back; write EXCLUSIVE or GLOBE to send what follows")
	case context != plan.Recent && written.For == nil:
		c.warn(written.At, "this TRIGGER never ends; write FOR and a duration after %s", written.Context.Text)
	}
}
