//go:build !purego

package prefetch

import "unsafe"

// At is Bytes for an address that may be out of date.
func At(address uintptr, n int)

// ToWrite is Bytes for memory that is about to be written, and that another core may hold.
//
//go:noescape
func ToWrite(p unsafe.Pointer, n int)
