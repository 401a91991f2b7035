package check

import (
	"slices"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// edits compiles a REPLACE or a REMOVE, for each of the forwarded blocks that binds its variable.
func (c *checker) edits(written syntax.Edit, clause string, forwarded set[int]) (edits []plan.Edit) {
	name := written.Var
	col := c.columns[c.lookUp(name, c.top)]
	col.Needs |= plan.NeedDocument
	blocks := col.binders.intersection(forwarded)
	if len(blocks) == 0 {
		syntax.Fail(name.At, "%s belongs to %s, which this %s does not send", name.Text, c.blocks[col.binders[0]], clause)
	}
	s := c.outputSite("REPLACE")
	s.admit = func(name syntax.Word, read *column) {
		if len(read.binders.intersection(blocks)) < len(blocks) {
			c.admitFromDetection(name, read)
		}
	}
	edit := plan.Edit{Var: col.id}
	if written.With != nil {
		edit.With = c.expr(written.With, s)
	}
	if written.If != nil {
		s.clause = "IF"
		edit.If = c.expr(written.If, s)
	}
	for _, i := range blocks {
		c.checkEditable(name, c.blocks[i])
		edit.Block = i
		edit.Own = readsOf(edit.With, edit.If).where(func(v plan.Var) bool { return c.columns[v].binders.has(i) })
		edits = append(edits, edit)
	}
	return edits
}

// checkEditable refuses whatever could let a document go with a value that was meant to be changed.
func (c *checker) checkEditable(name syntax.Word, b *block) {
	places := 0
	for _, part := range append([]*binding{b.main}, b.extensions...) {
		if part.Table.Text != "" && (len(c.blocks) > 1 || c.root.Op != plan.Leaf || c.Plan.DocumentTime) {
			syntax.Fail(name.At, "%s reads the table %s, which can change while its document waits; edit the document in a subscription of one block, and read that one's results here", b, part.Table.Text)
		}
		mentions := slices.DeleteFunc(slices.Clone(part.mentions), func(m mention) bool { return m.Text != name.Text || m.negated })
		isElsewhere := part.Table.Text != "" || part.Viewed != nil && part.View != plan.ByID
		switch {
		case len(mentions) == 0 || places > 0 && (isElsewhere || part.Let != nil):
		case isElsewhere || mentions[0].form&(asAttribute|asMarkup) == 0:
			syntax.Fail(name.At, "%s is no attribute, element or content of the document itself, so it cannot be changed there", name.Text)
		case places+len(mentions) > 1:
			syntax.Fail(name.At, "%s is written in several places of %s, and only one would change; give each a variable of its own, and compare them with =", name.Text, b)
		default:
			places++
		}
	}
}
