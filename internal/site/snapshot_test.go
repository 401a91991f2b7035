package site

import (
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/site/placement"
)

// fill gives every exported field a value of its own, and every list and map one item.
func fill(v reflect.Value, count *int) {
	*count++
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), count)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), count)
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, count)
		fill(value, count)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		fillStruct(v, count)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		v.SetString(fmt.Sprint(*count))
	default:
		v.Set(reflect.ValueOf(*count).Convert(v.Type()))
	}
}

func fillStruct(v reflect.Value, count *int) {
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = timeOf(int64(*count))
	case *kinds:
		p.add([]placement.Advertisement{{Subject: fmt.Sprint(*count), Element: "a"}})
	default:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value, count)
			}
		}
	}
}

func TestSnapshotHoldsEveryField(t *testing.T) {
	s := New()
	fill(reflect.ValueOf(&s.state).Elem(), new(int))
	snapshot := s.Snapshot()
	restored, err := Restore(snapshot)
	if err != nil || !reflect.DeepEqual(restored.state, s.state) {
		t.Fatalf("a field is missing from the snapshot: %v", err)
	}
	for size := range snapshot {
		if _, err := Restore(snapshot[:size]); !errors.Is(err, core.ErrDamagedSnapshot) {
			t.Fatalf("its first %d bytes give %v", size, err)
		}
	}
	if _, err := Restore([]byte{snapshotFormat + 1}); !errors.Is(err, wire.ErrNewerFormat) {
		t.Errorf("a newer format gives %v", err)
	}
}
