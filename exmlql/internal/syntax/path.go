package syntax

import (
	"strconv"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// pathReader reads the regular path of one tag.
type pathReader struct {
	*scanner
	names int
	// tag is the tag variable, and tagEnd where it ends.
	tag    Word
	tagEnd int
}

// patternTag takes all that stands between < and the attributes as one token, and returns the path in it.
func (p *Parser) patternTag(e *Pattern, outermost bool) Word {
	start := p.at
	if e.Root = p.sees("^"); e.Root {
		if !outermost {
			Fail(p.at, "^ marks the document's root, so only the outermost element of a pattern can have it")
		}
		p.at++
	}
	path := Word{At: p.at}
	r := pathReader{scanner: &p.scanner}
	e.Path = r.choice()
	if e.Tag = r.tag; e.Tag.Text != "" && (r.tagEnd != p.at || e.Path.Op == plan.Choice) {
		r.misplacedTag()
	}
	path.Text = p.text[path.At:p.at]
	p.index(e)
	p.record(start, p.at, plain, 0)
	return path
}

func (p *Parser) index(e *Pattern) {
	if e.Index = -1; !p.sees("[") {
		return
	}
	p.at++
	p.skipSpace()
	n := quantityLength(p.rest())
	if i, err := strconv.ParseInt(p.rest()[:n], 10, 32); err == nil {
		e.Index = int(i)
	} else if p.seesVariable('$') {
		n = 1 + wordLength(p.rest()[1:])
		e.IndexVar = Word{p.at, p.rest()[:n]}
	} else {
		p.expected("a position such as [0], or a variable such as [$i]")
	}
	p.at += n
	if p.skipSpace(); !p.sees("]") {
		p.expected("] after the position")
	}
	if p.at++; p.sees(".") || p.sees("/") && !p.sees("/>") {
		Fail(p.at, "a position must end its path; nest the rest, as in <a[0]><b/></>")
	}
}

// lastName returns the name or variable that a pattern's path ends in, if any.
func lastName(e *Pattern) string {
	path := e.Path
	if path.Op == plan.Concat {
		path = path.Parts[len(path.Parts)-1]
	}
	if path.Op == plan.Named {
		return path.Name.String()
	}
	return e.Tag.Text
}

func (r *pathReader) misplacedTag() {
	Fail(r.tag.At, "%s can only be the last step of a path, as in <a.%[1]s>; write $ for any other element", r.tag.Text)
}

func combine(op plan.PathOp, parts []*Path) *Path {
	if len(parts) == 1 {
		return parts[0]
	}
	return &Path{Op: op, Parts: parts}
}

func (r *pathReader) choice() *Path {
	first := r.concat()
	if !r.takesBar() {
		return first
	}
	parts := []*Path{first, r.concat()}
	for r.takesBar() {
		parts = append(parts, r.concat())
	}
	return combine(plan.Choice, parts)
}

func (r *pathReader) takesBar() bool {
	before := r.at
	if r.skipSpace(); !r.sees("|") {
		r.at = before
		return false
	}
	r.at++
	r.skipSpace()
	return true
}

func (r *pathReader) seesJoint() bool { return r.sees(".") || r.sees("/") && !r.sees("/>") }

func (r *pathReader) concat() *Path {
	first, afterName := r.link()
	if !r.seesJoint() {
		return first
	}
	parts := []*Path{first}
	for r.seesJoint() {
		isDot := r.sees(".")
		if r.sees("//") {
			parts = append(parts, r.anyDepth())
			r.at++
		}
		r.at++
		part, isName := r.link()
		part.Dotted = isDot && afterName && isName && part.Name.Prefix == ""
		parts, afterName = append(parts, part), isName
	}
	return combine(plan.Concat, parts)
}

// link reads what stands between two joints, and reports whether that is just a name.
func (r *pathReader) link() (path *Path, isName bool) {
	isGroup := r.sees("(")
	path = r.repeat()
	return path, path.Op == plan.Named && !isGroup
}

var repeats = map[byte]plan.PathOp{'*': plan.ZeroOrMore, '+': plan.OneOrMore, '?': plan.ZeroOrOne}

func (r *pathReader) repeat() *Path {
	path := r.step()
	for c := r.byteAt(0); c == '*' || c == '+' || c == '?'; c = r.byteAt(0) {
		r.at++
		switch op := repeats[c]; {
		case path.Op < plan.ZeroOrMore:
			path = &Path{Op: op, Parts: []*Path{path}}
		case path.Op != op: // Any two of the three together allow any number.
			path.Op = plan.ZeroOrMore
		}
	}
	return path
}

func (r *pathReader) anyDepth() *Path {
	return &Path{Op: plan.ZeroOrMore, Parts: []*Path{r.leaf(plan.AnyName, Name{})}}
}

func (r *pathReader) leaf(op plan.PathOp, name Name) *Path {
	if r.names++; r.names > plan.MaxPathNames {
		Fail(r.at, "a path can have at most %d names and wildcards; nest one pattern in another, or bind the tag and test it with IN", plan.MaxPathNames)
	}
	name.At = r.at
	r.notePrefix(name.Prefix)
	return &Path{Op: op, Name: name}
}

func (r *pathReader) step() (path *Path) {
	length := 1
	switch c := r.byteAt(0); {
	case c == '(':
		return r.group()
	case c == '*':
		path = r.anyDepth()
	case c == '$':
		path = r.leaf(plan.AnyName, Name{})
		if length += wordLength(r.rest()[1:]); length > 1 {
			if r.tag.Text != "" {
				r.misplacedTag()
			}
			r.tag, r.tagEnd = Word{r.at, r.rest()[:length]}, r.at+length
		}
	case isQuote(c):
		length = r.wantQuoted("")
		inside := unquote(r.rest()[:length])
		name, n := cutXMLName(inside, false)
		if n == 0 || n < len(inside) {
			Fail(r.at, "%s is not an XML name", Brief(r.rest()[:length]))
		}
		path = r.leaf(plan.Named, name)
	default:
		var name Name
		if name, length = cutXMLName(r.rest(), true); length == 0 {
			r.expected("an element's name, or $ for any element")
		}
		path = r.leaf(plan.Named, name)
	}
	r.at += length
	return path
}

func (r *pathReader) group() *Path {
	r.enter()
	defer r.leave()
	r.at++
	r.skipSpace()
	path := r.choice()
	if r.skipSpace(); !r.sees(")") {
		r.expected(") in the path")
	}
	r.at++
	return path
}
