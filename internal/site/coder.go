package site

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// A coder writes the fields that it is shown or, if it has a reader, fills them. So one list serves both ways.
type coder struct {
	w codec.Writer
	r *codec.Reader
}

func (c *coder) isReading() bool { return c.r != nil }

// values takes pointers.
func (c *coder) values(fields ...any) {
	for _, field := range fields {
		switch p := field.(type) {
		case *bool:
			codeAs(c, p, (*codec.Writer).Bool, (*codec.Reader).Bool)
		case *uint64:
			codeAs(c, p, (*codec.Writer).Uint, (*codec.Reader).Uint)
		case *int64:
			codeAs(c, p, (*codec.Writer).Int, (*codec.Reader).Int)
		case *string:
			codeAs(c, p, (*codec.Writer).String, (*codec.Reader).String)
		case *[]byte:
			codeAs(c, p, (*codec.Writer).Blob, func(r *codec.Reader) []byte { return append([]byte(nil), r.Blob()...) })
		case *float64:
			codeAs(c, p, func(w *codec.Writer, f float64) { w.Uint(math.Float64bits(f)) }, func(r *codec.Reader) float64 { return math.Float64frombits(r.Uint()) })
		case *digest:
			codeAs(c, p, func(w *codec.Writer, d digest) { w.Uint(uint64(d)) }, func(r *codec.Reader) digest { return digest(r.Uint()) })
		case *int:
			codeAs(c, p, func(w *codec.Writer, n int) { w.Int(int64(n)) }, func(r *codec.Reader) int { return int(r.Int()) })
		case *time.Duration:
			c.values((*int64)(p))
		case *[]string:
			codeList(c, p, codeValue)
		case *map[string][]string:
			codeMap(c, p, codeValue)
		case *journal.Gaps:
			codeMap(c, (*map[string]int64)(p), codeValue)
		case *time.Time, *core.Limits: // as in the log
			c.json(p)
		default:
			panic(fmt.Sprintf("a snapshot has no form for %T", field))
		}
	}
}

func (c *coder) json(field any) {
	if !c.isReading() {
		text, _ := json.Marshal(field) // It is plain data.
		c.w.Blob(text)
	} else if err := json.Unmarshal(c.r.Blob(), field); err != nil {
		c.r.Fail(err)
	}
}

func codeValue[T any](c *coder, field *T) { c.values(field) }

func codeAs[T any](c *coder, field *T, write func(*codec.Writer, T), read func(*codec.Reader) T) {
	if c.isReading() {
		*field = read(c.r)
	} else {
		write(&c.w, *field)
	}
}

func codeList[T any](c *coder, list *[]T, code func(*coder, *T)) {
	count := len(*list)
	codeAs(c, &count, (*codec.Writer).Count, (*codec.Reader).Count)
	if c.isReading() && count > 0 {
		*list = make([]T, count)
	}
	for i := range *list {
		code(c, &(*list)[i])
	}
}

// codeMap has the keys, and then their values.
func codeMap[K cmp.Ordered, V any](c *coder, m *map[K]V, code func(*coder, *V)) {
	keys := slices.Sorted(maps.Keys(*m))
	codeList(c, &keys, codeValue)
	if c.isReading() {
		*m = map[K]V{}
	}
	for _, key := range keys {
		value := (*m)[key]
		code(c, &value)
		if c.isReading() {
			(*m)[key] = value
		}
	}
}

// optional is for a pointer, which may be nil.
func optional[T any](code func(*coder, *T)) func(*coder, **T) {
	return func(c *coder, field **T) {
		isSet := *field != nil
		c.values(&isSet)
		if isSet && c.isReading() {
			*field = new(T)
		}
		if isSet {
			code(c, *field)
		}
	}
}
