package plan

import (
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/internal/xml/xpaths"
)

// Block is a kind of event: a main pattern, what extends it, and its filters.
type Block struct {
	Pos Pos
	// Name has its #, or is empty.
	Name string
	// Var is the block variable's column, or NoVar if no expression or template names it.
	Var Var
	// Subject is the constant of IN "subject", which may hold wildcards, or NoParam.
	Subject Param
	// Either Pattern or XPath gives the main elements. XPathAs is the latter's ELEMENT_AS, or NoVar.
	Pattern *Pattern
	XPath   *xpaths.Expr
	XPathAs Var
	// Schedule, if set, gives its events. Its Pattern then matches no document.
	Schedule *value.Schedule
	// Steps run in order on the main pattern's rows. Each comes after those that bind
	// what it reads, a filter as early as it can, and the NOT patterns last.
	Steps []*Step
	// From and To are AT's expressions. To is nil for an instant.
	From, To *Expr
	// Keys are the keys that the block binds, ascending.
	Keys []Var
	// Keep are the variables read after the block has matched, ascending, with Keys and Var.
	Keep []Var
	// MemberNeeds has NeedCopy if its members are merged, and NeedBytes if they are forwarded.
	MemberNeeds Need
	// Params lists every constant that the block reads, ascending.
	Params []Param
	// Factors are none, or at least two.
	Factors []Factor
}

// SchedulePattern returns the pattern of a SCHEDULE block: the one that takes the engine's own
// <schedule/>, or else one for the index, which wants a namespace that no document can have.
func SchedulePattern(pos Pos, isOwn bool) *Pattern {
	name := Name{Local: "schedule", URI: "\x00", Qualified: !isOwn}
	return &Pattern{Pos: pos, Path: &Path{Op: Named, Name: name}, Root: true, Tag: NoVar, Index: -1, IndexVar: NoVar, Equals: NoParam}
}

// StepKind says how a Step changes rows.
type StepKind uint8

// The kinds of step.
const (
	// Filter keeps the rows for which Expr is true.
	Filter StepKind = iota
	// Let gives Var the value of Expr.
	Let
	// LetEach gives Var each part of Expr, split at Separator or, if that is nil, at white space.
	LetEach
	// InDocument joins Pattern's matches in the same document.
	InDocument
	// InVariable joins Pattern's matches inside Var.
	InVariable
	// InTable joins Pattern's matches in the documents of Table.
	InTable
	// InView joins Pattern's matches in what the function View makes of Expr.
	InView
)

// View names a function that can follow the IN of a pattern.
type View string

// The views.
const (
	// AsXML reads text as a document.
	AsXML View = "xml"
	// AsRDF reads RDF/XML, in an element or as text, and gives a <triple> for each statement.
	AsRDF View = "rdf"
	// AsNodes gives a <text> or an <element> for each child of an element.
	AsNodes View = "nodes"
	// ByID gives the elements of a variable's own document whose IDs it lists.
	ByID View = "id"
)

// Step extends or filters the rows of a block or subquery.
type Step struct {
	Pos       Pos
	Kind      StepKind
	Expr      *Expr
	Separator *Expr
	Var       Var
	Pattern   *Pattern
	Table     string
	View      View
	// Not keeps the rows for which Pattern has no match, and binds nothing.
	Not bool
	// Given are the variables that the rows already bind and that Pattern writes again, ascending.
	// For a LET it holds Var if that is already bound, which makes the step a test of equality.
	Given []Var
	// Reads are the variables of its expressions, whose nodes together are the node of a LET's Var.
	Reads []Var
}

// Pattern is an element with holes. Each Var and Param in it is NoVar or NoParam when absent.
type Pattern struct {
	Pos  Pos
	Path *Path
	// Root is the ^ of a main element.
	Root bool
	// Tag is bound to the element's local name; Path then ends in AnyName.
	Tag Var
	// Index is the wanted position among siblings of the same name, or -1. IndexVar is bound to it.
	Index    int
	IndexVar Var
	Attrs    []AttrPattern
	// Equals is the text that the element's value must equal.
	Equals Param
	// Content are the variables written as the element's content, then those of CONTENT_AS.
	Content  []Var
	Children []*Pattern
	Element  []Var
	// Optional, on the outermost pattern of a step, keeps the rows for which it has no match.
	Optional bool
	Negated  bool
	// Vars lists, on an outermost pattern, every variable in it in the order first written.
	Vars []Var
}

// AttrPattern tests or binds one attribute.
type AttrPattern struct {
	Pos Pos
	// An empty Name stands for any, and NameVar is then bound to the local name.
	Name     Name
	NameVar  Var
	Equals   Param
	Var      Var
	Optional bool
}

// IsAny reports whether a variable stands for the name.
func (a *AttrPattern) IsAny() bool { return a.Name.Local == "" }

// Name is a name to match. One that is not Qualified matches Local in any namespace, but not a foreign twin.
type Name struct {
	Local     string
	URI       string
	Qualified bool
}

// PathOp is an operator of regular paths.
type PathOp uint8

// The operators of regular paths. <*> is ZeroOrMore of AnyName.
const (
	Named PathOp = iota
	AnyName
	Concat
	Choice
	ZeroOrMore
	OneOrMore
	ZeroOrOne
)

// MaxPathNames bounds the names and wildcards in one path, so that its states fit in a word.
const MaxPathNames = 63

// Path is a regular expression over element names.
type Path struct {
	Op    PathOp
	Name  Name
	Parts []*Path
	// Dotted marks a name in a Concat that a dot joins to the name before it. One element
	// can then stand for a run of them: a.b is the path a, b, and also an element called a.b.
	Dotted bool
}
