package engine

import (
	"testing"
	"unsafe"
)

// One more word would cost each of a million subscriptions 32 or 64 bytes.
func TestHomesFitTheirSizeClasses(t *testing.T) {
	const allocationHeader = 8 // for objects above 512 bytes
	if size := unsafe.Sizeof(smallHome{}); size > 480 {
		t.Errorf("a small home has %d bytes", size)
	}
	if size := unsafe.Sizeof(largeHome{}); size+allocationHeader > 576 {
		t.Errorf("a large home has %d bytes", size)
	}
}

func TestTextsOutliveTheirSubscription(t *testing.T) {
	var results []Result
	e := New(Config{OnResult: func(r Result) { results = append(results, r) }})
	for _, name := range []string{"first", "second"} {
		if err := e.Subscribe(name, `WHERE <a k="shared"/>`); err != nil {
			t.Fatal(err)
		}
	}
	document := Document{Subject: "xml.a", XML: []byte(`<a k="shared"/>`)}
	e.Publish(document)
	e.Remove("first")
	if e.Publish(document); len(results) != 3 || results[0].Subscription != "first" {
		t.Errorf("the results are %+v", results)
	}
}
