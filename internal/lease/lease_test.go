package lease

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestAssign(t *testing.T) {
	for _, c := range []struct {
		holds [][]int
		want  string
	}{
		{[][]int{nil, nil, nil}, "aabbc"},
		{[][]int{{0, 1, 2}, {3, 4}, nil}, "aacbb"},
		{[][]int{{4}, {1, 2}}, "bbbaa"},
		{[][]int{{0, 1}, {0, 2}, {3}}, "aabcb"},
		{[][]int{nil, {4}, {3}, {2}, {1}, {0}}, "fedcb"},
	} {
		var live []lease
		for i, holds := range c.holds {
			live = append(live, lease{Node: string(rune('a' + i)), Holds: holds})
		}
		got := assign(5, live)
		if slices.Reverse(live); strings.Join(got, "") != c.want || !reflect.DeepEqual(got, assign(5, live)) {
			t.Errorf("%v gives %v, want %s in any order", c.holds, got, c.want)
		}
	}
}
