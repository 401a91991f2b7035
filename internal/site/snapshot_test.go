package site

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// storedFields lists the fields that a snapshot of t holds, each with its type's name and its own kind.
func storedFields(t reflect.Type) (fields []string) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return storedFields(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if f.IsExported() {
				fields = append(append(fields, t.Name()+"."+f.Name+":"+f.Type.Kind().String()), storedFields(f.Type)...)
			}
		}
	default:
	}
	return fields
}

// A snapshot goes by the names of fields, so one that was renamed would come back empty, with no error.
func TestSnapshotKeepsItsFields(t *testing.T) {
	stored, err := os.ReadFile("testdata/format1.txt")
	if err != nil {
		t.Fatal(err)
	}
	fields := sortedSet(storedFields(reflect.TypeFor[state]()))
	for field := range strings.FieldsSeq(string(stored)) {
		if !slices.Contains(fields, field) {
			t.Errorf("snapshots of format 1 have %s, which can no longer be read", field)
		}
	}
}
