package construct

import (
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// AppendSubject appends the tokens of a TO for the rows of one instance, with no dot in front.
// A value stays inside one token: it is escaped, and is _ if it is empty or missing.
func (b *Builder) AppendSubject(dst []byte, to []*plan.Item, rows []event.Row) []byte {
	for _, item := range to {
		if item.Kind == plan.Text {
			dst = b.ctx.Params[item.Param].Append(dst)
		} else {
			dst = appendToken(dst, b.ctx.Cell(b.ctx.Value(item.Expr, rows[0], rows)).Text)
		}
	}
	return dst
}

func appendToken(dst []byte, s string) []byte {
	const hex = "0123456789ABCDEF"
	if s == "" {
		return append(dst, '_')
	}
	for i := range len(s) {
		switch c := s[i]; {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '-', c == '_':
			dst = append(dst, c)
		default:
			dst = append(dst, '%', hex[c>>4], hex[c&0xf])
		}
	}
	return dst
}
