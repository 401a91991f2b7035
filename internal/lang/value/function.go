package value

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
)

// Func is a function that is ready to be called, from any goroutine. It is given all
// its arguments, literals included, and does not keep the slice.
type Func func(args []Value) Value

// Function describes one of the text, number and time functions.
type Function struct {
	Name string
	// MaxArgs is -1 if there is no limit.
	MinArgs, MaxArgs int

	// A function has either call, or prepare and the arguments that it compiles.
	call     Func
	prepare  func(p *preparation) Func
	compiles func(arg int) bool
	// translate is set if those arguments can be patterns.
	translate func(string) (any, error)
}

func second(arg int) bool     { return arg == 1 }
func third(arg int) bool      { return arg == 2 }
func afterFirst(arg int) bool { return arg >= 1 }

var functions = byName([]*Function{
	{Name: "contains", MinArgs: 2, MaxArgs: 2, call: textTest(strings.Contains)},
	{Name: "starts_with", MinArgs: 2, MaxArgs: 2, call: textTest(strings.HasPrefix)},
	{Name: "ends_with", MinArgs: 2, MaxArgs: 2, call: textTest(strings.HasSuffix)},
	{Name: "like", MinArgs: 2, MaxArgs: -1, prepare: prepareLike, compiles: afterFirst, translate: translating(compileGlob)},
	{Name: EscapedLike, MinArgs: 3, MaxArgs: -1, prepare: prepareEscapedLike, compiles: afterFirst},
	{Name: "matches", MinArgs: 2, MaxArgs: 2, prepare: prepareMatches, compiles: second, translate: translating(compileSearch)},
	{Name: "extract", MinArgs: 2, MaxArgs: 2, prepare: withRegexp(extract), compiles: second},
	{Name: "replace", MinArgs: 3, MaxArgs: 3, prepare: withRegexp(replace), compiles: second},
	{Name: "text", MinArgs: 1, MaxArgs: 1, call: printed},
	{Name: "lower", MinArgs: 1, MaxArgs: 1, call: lower},
	{Name: "upper", MinArgs: 1, MaxArgs: 1, call: upper},
	{Name: "length", MinArgs: 1, MaxArgs: 1, call: length},
	{Name: "substring", MinArgs: 2, MaxArgs: 3, call: substring},
	{Name: "concat", MinArgs: 1, MaxArgs: -1, call: concat},
	{Name: "in_cidr", MinArgs: 2, MaxArgs: -1, prepare: prepareInCIDR, compiles: afterFirst, translate: translating(ParseRange)},
	{Name: "sha256", MinArgs: 1, MaxArgs: 1, call: hashed},
	{Name: "base64_decode", MinArgs: 1, MaxArgs: 1, call: base64Decoded},
	{Name: "distance", MinArgs: 4, MaxArgs: 4, call: distance},
	{Name: "in_polygon", MinArgs: 3, MaxArgs: 3, prepare: prepareInPolygon, compiles: third},
	{Name: "sqrt", MinArgs: 1, MaxArgs: 1, call: onNumber(squareRoot)},
	{Name: "pow", MinArgs: 2, MaxArgs: 2, call: power},
	{Name: "log", MinArgs: 1, MaxArgs: 2, call: logarithm},
	{Name: "number", MinArgs: 1, MaxArgs: 2, prepare: prepareNumber, compiles: second},
	{Name: "abs", MinArgs: 1, MaxArgs: 1, call: onNumber(absNumber)},
	{Name: "floor", MinArgs: 1, MaxArgs: 1, call: onNumber(floorNumber)},
	{Name: "ceil", MinArgs: 1, MaxArgs: 1, call: onNumber(ceilNumber)},
	{Name: "bit_and", MinArgs: 2, MaxArgs: 2, call: bitAnd},
	{Name: "round", MinArgs: 1, MaxArgs: 2, call: round},
	{Name: "format", MinArgs: 2, MaxArgs: 2, call: format},
	{Name: "time", MinArgs: 1, MaxArgs: 3, prepare: prepareTime, compiles: afterFirst},
	{Name: "filetime", MinArgs: 1, MaxArgs: 1, call: fileTime},
	{Name: "format_time", MinArgs: 2, MaxArgs: 3, prepare: prepareFormatTime, compiles: afterFirst},
})

func byName(list []*Function) map[string]*Function {
	named := make(map[string]*Function, len(list))
	for _, f := range list {
		named[f.Name] = f
	}
	return named
}

// Lookup returns the function with a lower-case name.
func Lookup(name string) (*Function, bool) {
	f, ok := functions[name]
	return f, ok
}

// Names returns the names that a query can call, in order.
func Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(functions)), func(name string) bool { return name == EscapedLike })
}

// WantsLiteral reports whether Prepare checks and compiles an argument, counted from 0.
func (f *Function) WantsLiteral(arg int) bool { return f.compiles != nil && f.compiles(arg) }

// Prepare returns the function for one place that calls it. There is an entry in
// literals for each argument, which is missing if it is not known until the call.
// The zone is for calls that name none. An error comes with the index of the argument that is wrong.
func (f *Function) Prepare(literals []Value, zone Zone) (fn Func, badArg int, err error) {
	if n := len(literals); n < f.MinArgs || f.MaxArgs >= 0 && n > f.MaxArgs {
		return nil, 0, fmt.Errorf("%s cannot take %d arguments", f.Name, n)
	}
	call := f.call
	if call == nil {
		p := preparation{literals: literals, zone: zone}
		if call = f.prepare(&p); p.err != nil {
			return nil, p.badArg, p.err
		}
	}
	return func(args []Value) Value {
		for i := range args {
			if args[i].kind == Missing {
				return Value{}
			}
		}
		return call(args)
	}, 0, nil
}

// preparation holds the literals of one call, and the first mistake found in them.
type preparation struct {
	literals []Value
	zone     Zone
	badArg   int
	err      error
}

// maxComputedPattern bounds an expression, glob or layout that is not a literal. It may
// come from a document, and matching costs its length times that of the text. An area costs only its length.
const maxComputedPattern = 1024

// compiled is an argument that must be translated before use. A literal is translated
// once. Any other is translated when it differs from that of the call before.
type compiled[T any] struct {
	index   int
	compile func(string) (T, error)
	problem problem
	literal *translation[T]
	last    atomic.Pointer[translation[T]]
}

type translation[T any] struct {
	source string
	result T
	err    error
}

func compileArg[T any](p *preparation, index int, why problem, compile func(string) (T, error)) *compiled[T] {
	c := &compiled[T]{index: index, compile: compile, problem: why}
	if literal := p.literals[index]; literal.kind != Missing {
		c.literal = c.translate(literal.String())
		if c.literal.err != nil && p.err == nil {
			p.badArg, p.err = index, c.literal.err
		}
	}
	return c
}

// compileRest compiles every argument after the first.
func compileRest[T any](p *preparation, why problem, compile func(string) (T, error)) []*compiled[T] {
	var rest []*compiled[T]
	for i := 1; i < len(p.literals); i++ {
		rest = append(rest, compileArg(p, i, why, compile))
	}
	return rest
}

func (c *compiled[T]) translate(source string) *translation[T] {
	t := &translation[T]{source: strings.Clone(source)} // The source may be a view of a document.
	t.result, t.err = c.compile(t.source)
	return t
}

// get returns the argument's translation, or else a fault.
func (c *compiled[T]) get(args []Value) (result T, failure Value) {
	if c.literal != nil {
		return c.literal.result, Value{}
	}
	if carried, ok := args[c.index].translation().(T); ok {
		return carried, Value{}
	}
	source := args[c.index].String()
	if len(source) > maxComputedPattern && c.problem != notArea {
		return result, fault(tooLong, args[c.index])
	}
	t := c.last.Load()
	if t == nil || t.source != source {
		t = c.translate(source)
		c.last.Store(t)
	}
	if t.err != nil {
		return result, fault(c.problem, args[c.index])
	}
	return t.result, Value{}
}
