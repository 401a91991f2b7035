package eval

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

const width = 3

// someRows draws rows of few values and nodes, and numbers them in one more column.
var someRows = rapid.Custom(func(t *rapid.T) []event.Row {
	cell := rapid.Custom(func(t *rapid.T) event.Cell {
		text := rapid.SampledFrom([]string{"missing", "", "9", "10", "010", "2026-03-01", "a"}).Draw(t, "text")
		if text == "missing" {
			return event.Cell{}
		}
		return event.Cell{Kind: value.Text, Text: text, Node: rapid.Uint64Range(0, 2).Draw(t, "node")}
	})
	var rows []event.Row
	for i, row := range rapid.SliceOfN(rapid.SliceOfN(cell, width, width), 0, 60).Draw(t, "rows") {
		rows = append(rows, append(row, event.Cell{Kind: value.Number, Text: strconv.Itoa(i)}))
	}
	return rows
})

var someIdentities = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) plan.Identity {
	return plan.Identity{Var: plan.Var(rapid.IntRange(0, width-1).Draw(t, "var")), ByValue: rapid.Bool().Draw(t, "by value")}
}), 0, width)

func groupSlowly(rows []event.Row, by []plan.Identity) (groups [][]event.Row) {
	var keys []string
	for _, row := range rows {
		key := ""
		for _, id := range by {
			if cell := row[id.Var]; id.ByValue {
				key += fmt.Sprintf("%t %q ", cell.Missing(), cell.Text)
			} else {
				key += fmt.Sprintf("%t %d ", cell.Missing(), cell.Node)
			}
		}
		if !slices.Contains(keys, key) {
			keys, groups = append(keys, key), append(groups, nil)
		}
		i := slices.Index(keys, key)
		groups[i] = append(groups[i], row)
	}
	return groups
}

func TestNestedGroupsComeInOrderOfFirstAppearance(t *testing.T) {
	c := Context{Arena: new(event.Arena)}
	rapid.Check(t, func(t *rapid.T) {
		rows, outer, inner := someRows.Draw(t, "rows"), someIdentities.Draw(t, "outer"), someIdentities.Draw(t, "inner")
		var got, want [][]event.Row
		for _, group := range groupSlowly(rows, outer) {
			want = append(want, groupSlowly(group, inner)...)
		}
		c.EachGroup(rows, outer, func(group []event.Row) bool {
			return c.EachGroup(group, inner, func(group []event.Row) bool {
				got = append(got, group)
				return true
			})
		})
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		calls := 0
		finished := c.EachGroup(rows, outer, func([]event.Row) bool { calls++; return false })
		if calls != min(len(rows), 1) || finished != (calls == 0) || len(c.groupEnds.Items) > 0 {
			t.Fatalf("told to stop, it made %d calls and left %v", calls, c.groupEnds.Items)
		}
	})
}

func TestAnAggregateTakesEachCombinationOnce(t *testing.T) {
	c := Context{Arena: new(event.Arena)}
	rapid.Check(t, func(t *rapid.T) {
		rows, once, distinct := someRows.Draw(t, "rows"), someIdentities.Draw(t, "once"), rapid.Bool().Draw(t, "distinct")
		var want value.Value
		var taken []value.Value
		for _, group := range groupSlowly(rows, once) {
			if v := c.Value(read(0), group[0], nil); !v.IsMissing() && (!distinct || !slices.Contains(taken, v)) {
				taken = append(taken, v)
				want = value.Join(taken, "|")
			}
		}
		join := &plan.Expr{
			Op: plan.Aggregated, Args: []*plan.Expr{read(0), {Op: plan.Literal, Value: value.OfText("|")}},
			Aggregate: &plan.Aggregate{Kind: plan.Join, Distinct: distinct, Once: once, Block: -1},
		}
		if got := c.Value(join, nil, rows); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestSortIsStableAndPutsMissingLast(t *testing.T) {
	c := Context{Arena: new(event.Arena)}
	ranks := map[string]int{"9": 1, "10": 2, "010": 2, "2026-03-01": 3, "": 4, "a": 5}
	descending := map[string]int{"10": 1, "010": 1, "9": 2, "2026-03-01": 3, "a": 4, "": 5}
	rapid.Check(t, func(t *rapid.T) {
		rows := someRows.Draw(t, "rows")
		keys := []plan.OrderKey{{Expr: read(1), Descending: rapid.Bool().Draw(t, "first")}, {Expr: read(0), Descending: rapid.Bool().Draw(t, "second")}}
		want := slices.Clone(rows)
		for _, key := range slices.Backward(keys) {
			rank := func(row event.Row) int {
				switch cell := row[key.Expr.Var]; {
				case cell.Missing():
					return 100
				case key.Descending:
					return descending[cell.Text]
				default:
					return ranks[cell.Text]
				}
			}
			slices.SortStableFunc(want, func(a, b event.Row) int { return rank(a) - rank(b) })
		}
		if rows = c.Sorted(rows, keys, 0); !reflect.DeepEqual(rows, want) {
			t.Fatalf("got %v, want %v", rows, want)
		}
	})
}

func TestOrdinaryExpressionsDoNotAllocate(t *testing.T) {
	c := Context{Arena: new(event.Arena), Params: []value.Value{value.OfInt(100)}}
	var rows []event.Row
	for i := range 20 {
		rows = append(rows, event.Row{{Kind: value.Text, Text: strconv.Itoa(i%7) + ".25", Node: uint64(i / 2)}})
	}
	abs, _ := value.Lookup("abs")
	fn, _, _ := abs.Prepare(make([]value.Value, 1), 0)
	byNode := []plan.Identity{{Var: 0}}
	product := &plan.Expr{Op: plan.Multiply, Args: []*plan.Expr{{Op: plan.Call, Func: fn, Args: []*plan.Expr{read(0)}}, {Op: plan.Constant}}}
	average := &plan.Expr{Op: plan.Aggregated, Args: []*plan.Expr{product}, Aggregate: &plan.Aggregate{Kind: plan.Avg, Distinct: true, Once: byNode, Block: -1}}
	test := &plan.Expr{Op: plan.Greater, Args: []*plan.Expr{average, read(0)}}
	keys := []plan.OrderKey{{Expr: product}}
	work := func() {
		c.Sorted(rows, keys, 0)
		if !c.EachGroup(rows, byNode, func(group []event.Row) bool { return c.True(test, group[0], rows) }) {
			t.Error("the average is too small")
		}
		c.Arena.Reset()
	}
	for range 10 {
		work()
	}
	if n := testing.AllocsPerRun(10, work); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func read(v plan.Var) *plan.Expr { return &plan.Expr{Op: plan.Read, Var: v} }
