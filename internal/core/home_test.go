package core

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

func TestANameOutlivesItsSubscription(t *testing.T) {
	e := New(Config{})
	if err := e.Subscribe("short", `WHERE <a/>`); err != nil {
		t.Fatal(err)
	}
	names := e.Subscriptions("", 1)
	if e.Remove("short"); names[0] != "short" {
		t.Errorf("the name has become %q", names[0])
	}
}
