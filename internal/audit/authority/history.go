package authority

import (
	"slices"
	"time"
)

// overlap is longer than any transaction. On PostgreSQL, one that read a person's roles
// just before they changed can be logged just after that change.
const overlap = time.Minute

// history is the latest states of something, newest first.
type history[T any] []state[T]

type state[T any] struct {
	value T
	place int64 // of the event that began it
	since time.Time
}

// with adds a state, and forgets those that no later event can have read.
func (h history[T]) with(value T, e event) history[T] {
	return slices.Insert(h.around(e.At.Add(-overlap)), 0, state[T]{value, e.place, e.At})
}

// around returns the states that a transaction of that time can have read.
func (h history[T]) around(at time.Time) history[T] {
	for i, s := range h {
		if at.Sub(s.since) >= overlap {
			return h[:i+1]
		}
	}
	return h
}

// latest returns the zero value if there is no state yet.
func (h history[T]) latest() (value T) {
	if len(h) > 0 {
		value = h[0].value
	}
	return value
}
