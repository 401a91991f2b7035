//go:build !linux && !darwin && !freebsd

package node

func diskFree(string) (free int64, known bool) { return 0, false }
