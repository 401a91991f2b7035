package exmlql

import "github.com/exmlql/exmlqld/exmlql/internal/syntax"

// Format returns a query file in the standard layout, in UTF-8. It keeps comments, the author's line
// breaks and the meaning, and formatting the result again changes nothing. It needs only
// the grammar to be right. Any error is an [ErrorList].
func Format(filename string, src []byte) ([]byte, error) {
	r := new(Compiler).open(filename, string(src))
	defer r.close()
	printer := syntax.Printer{Source: r.source.Text}
	// Spaces in a date with no quotes would hide the mistake.
	declarations := func() {
		d := r.parser.Declarations()
		for _, f := range d.Functions {
			r.refuse(f.Refusal)
		}
		printer.Declarations(d)
	}
	if r.errors == nil && r.try(declarations) {
		r.remaining(func(q *syntax.Query) bool {
			r.note(q.Refusal)
			printer.Query(q)
			return true
		})
	}
	if r.errors != nil {
		return nil, r.errors
	}
	return printer.Bytes(), nil
}
