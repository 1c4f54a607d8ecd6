package inbox

import (
	"context"
	"iter"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/store"
	"countersign/internal/turn"
)

const (
	batchBytes  = 128 << 10
	recordBytes = 1 << 10 // about what a record takes besides its long texts
)

// Stream is a list that is read from the database as it is gone through, since it
// may be too large for memory. It holds no connection meanwhile, and ends at the first error.
type Stream[T any] = iter.Seq2[T, error]

func sizeOf(stubs []store.Stub) (size int) {
	for _, s := range stubs {
		size += recordBytes + s.Size
	}
	return size
}

// batches cuts a list into parts of at most batchBytes, or of one larger record.
func batches(stubs []store.Stub) (parts [][]store.Stub) {
	start, size := 0, 0
	for i := range stubs {
		size += sizeOf(stubs[i : i+1])
		if i+1 == len(stubs) || size+sizeOf(stubs[i+1:i+2]) > batchBytes {
			parts, start, size = append(parts, stubs[start:i+1]), i+1, 0
		}
	}
	return parts
}

// stream reads each batch in a turn of its own.
func stream[T any](ctx context.Context, stubs []store.Stub, read func(context.Context, []store.Stub) ([]T, error)) Stream[T] {
	ctx = context.WithoutCancel(ctx) // a shutdown must not cut an answer short
	return func(yield func(T, error) bool) {
		for _, batch := range batches(stubs) {
			turn.Resume(ctx)
			records, err := read(ctx, batch)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for i, record := range records {
				clear(records[i : i+1]) // a run holds on to its calls once they are read
				if !yield(record, nil) {
					return
				}
			}
		}
	}
}

// only returns the records of a stream that are wanted.
func only[T any](records Stream[T], wanted func(T) bool) Stream[T] {
	return func(yield func(T, error) bool) {
		for record, err := range records {
			if (err != nil || wanted(record)) && !yield(record, err) {
				return
			}
		}
	}
}

// callReader reads the calls that some stubs stand for.
type callReader = func(context.Context, []store.Stub) ([]approval.Call, error)

// readOnce returns a reader for any part of a list. If the list is short, only its first use asks the database.
func (b *Inbox) readOnce(stubs []store.Stub) callReader {
	if sizeOf(stubs) > batchBytes {
		return b.db.CallsOf
	}
	var all []approval.Call
	return func(ctx context.Context, part []store.Stub) (_ []approval.Call, err error) {
		if all == nil {
			all, err = b.db.CallsOf(ctx, stubs)
		}
		return slices.DeleteFunc(slices.Clone(all), func(c approval.Call) bool {
			return !slices.ContainsFunc(part, func(s store.Stub) bool { return s.ID == c.ID })
		}), err
	}
}

// streamCalls returns calls as the actor may see them. A short list is read only
// once, and so is the same whenever it is gone through.
func (b *Inbox) streamCalls(ctx context.Context, p *policy.Snapshot, a approval.Actor, stubs []store.Stub, read callReader) Stream[approval.Call] {
	short := sizeOf(stubs) <= batchBytes
	var kept []approval.Call
	return stream(ctx, stubs, func(ctx context.Context, batch []store.Stub) ([]approval.Call, error) {
		if kept != nil {
			return slices.Clone(kept), nil
		}
		calls, err := read(ctx, batch)
		if err == nil {
			calls, err = b.shown(ctx, p, a, calls)
		}
		if err == nil && short {
			kept = slices.Clone(calls)
		}
		return calls, err
	})
}
