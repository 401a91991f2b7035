//go:build !purego

package prefetch

// At is Bytes for an address that may be out of date.
func At(address uintptr, n int)

// ToWriteAt is ToWrite for such an address.
func ToWriteAt(address uintptr, n int)
