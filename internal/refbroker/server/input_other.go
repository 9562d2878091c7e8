//go:build !unix

package server

// peek leaves it to a short read to find out.
func peek(uintptr) (waiting, known bool) { return false, false }
