//go:build !linux && !darwin && !freebsd

package server

func diskFree(string) (free int64, known bool) { return 0, false }
