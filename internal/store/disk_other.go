//go:build !linux && !darwin

package store

// freeBytes is unknown here, so a full disk shows only when a write fails.
func freeBytes(string) (uint64, bool) { return 0, false }
