package check

import (
	"cmp"
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// set is an ascending list without repeats. No operation changes its operands.
type set[T cmp.Ordered] []T

type varSet = set[plan.Var]

func setOf[T cmp.Ordered](members ...T) set[T] {
	return slices.Compact(slices.Sorted(slices.Values(members)))
}

func (s set[T]) has(member T) bool {
	_, found := slices.BinarySearch(s, member)
	return found
}

func (s set[T]) union(other set[T]) set[T] { return setOf(slices.Concat(s, other)...) }

func (s set[T]) intersection(other set[T]) set[T] { return s.where(other.has) }

func (s set[T]) without(other set[T]) set[T] {
	return s.where(func(member T) bool { return !other.has(member) })
}

func (s set[T]) where(test func(T) bool) (some set[T]) {
	for _, member := range s {
		if test(member) {
			some = append(some, member)
		}
	}
	return some
}

func (s set[T]) all(test func(T) bool) bool {
	return !slices.ContainsFunc(s, func(member T) bool { return !test(member) })
}
