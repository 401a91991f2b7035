//go:build !linux

package main

type hugePages struct{}

func (*hugePages) follow() {}
