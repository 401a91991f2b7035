package event

import (
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// AppendKey appends bytes that are equal for two rows only if they agree on vars.
func AppendKey(dst []byte, row Row, vars []plan.Var) []byte {
	for _, v := range vars {
		if cell := &row[v]; cell.Missing() {
			dst = append(dst, 0)
		} else {
			dst = AppendKeyValue(dst, cell.Text)
		}
	}
	return dst
}

// AppendKeyValue appends one value of a key.
func AppendKeyValue(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))+1), text...)
}

// KeyValue returns the nth value in a key that AppendKey made.
func KeyValue(key []byte, n int) string {
	for ; ; n-- {
		size, read := binary.Uvarint(key)
		end := read + int(max(size, 1)-1)
		if n == 0 {
			return string(key[read:end])
		}
		key = key[end:]
	}
}

// DescribeKey writes the values of vars for people, as in `id="42" zone="n"`.
func DescribeKey(p *plan.Plan, row Row, vars []plan.Var) string {
	var parts []string
	for _, v := range vars {
		if !row[v].Missing() {
			parts = append(parts, strings.TrimPrefix(p.Vars[v].Name, "$")+"="+strconv.Quote(row[v].Text))
		}
	}
	return strings.Join(parts, " ")
}

// KeySet numbers keys in order of first appearance. It allocates nothing while they are few.
type KeySet struct {
	few  [8]string
	many map[string]int
	n    int
}

// Len returns the number of keys.
func (s *KeySet) Len() int { return s.n }

// Find returns the number of key.
func (s *KeySet) Find(key []byte) (int, bool) {
	for i, known := range s.few[:min(s.n, len(s.few))] {
		if known == string(key) {
			return i, true
		}
	}
	i, found := s.many[string(key)]
	return i, found
}

// Add returns the number of key, and whether it is new. The set lasts as long as the arena's input.
func (s *KeySet) Add(a *Arena, key []byte) (int, bool) {
	if i, found := s.Find(key); found {
		return i, false
	}
	if s.n < len(s.few) {
		s.few[s.n] = a.Text(key)
	} else {
		if s.many == nil {
			s.many = map[string]int{}
		}
		s.many[a.Text(key)] = s.n
	}
	s.n++
	return s.n - 1, true
}

// Clear empties the set.
func (s *KeySet) Clear() { s.n, s.many = 0, nil }

// Group splits rows by the values of vars, in order of first appearance.
func (a *Arena) Group(rows []Row, vars []plan.Var) [][]Row {
	groups := a.groups.Take(1)
	if len(rows) == 1 || len(vars) == 0 {
		groups[0] = rows
		return groups
	}
	groups = groups[:0]
	var seen KeySet
	for _, row := range rows {
		a.scratch = AppendKey(a.scratch[:0], row, vars)
		i, isNew := seen.Add(a, a.scratch)
		if isNew {
			groups = a.groups.Append(groups, nil)
		}
		groups[i] = a.RowLists.Append(groups[i], row)
	}
	return groups
}
