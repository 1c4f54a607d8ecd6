package inbox

import (
	"context"
	"iter"
	"sync"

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

// stream reads each batch in a turn of its own. A short list is read only once,
// and so is the same whenever it is gone through.
func stream[T any](ctx context.Context, stubs []store.Stub, read func(context.Context, []store.Stub) ([]T, error)) Stream[T] {
	ctx = context.WithoutCancel(ctx) // a shutdown must not cut an answer short
	readBatch := func(batch []store.Stub) ([]T, error) {
		turn.Resume(ctx)
		return read(ctx, batch)
	}
	next := readBatch
	if sizeOf(stubs) <= batchBytes {
		whole := sync.OnceValues(func() ([]T, error) { return readBatch(stubs) })
		next = func([]store.Stub) ([]T, error) { return whole() }
	}
	return func(yield func(T, error) bool) {
		for _, batch := range batches(stubs) {
			records, err := next(batch)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, record := range records {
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

// streamCalls returns calls as the actor may see them.
func (b *Inbox) streamCalls(ctx context.Context, p *policy.Snapshot, a approval.Actor, stubs []store.Stub) Stream[approval.Call] {
	return stream(ctx, stubs, func(ctx context.Context, batch []store.Stub) ([]approval.Call, error) {
		calls, err := b.db.CallsOf(ctx, batch)
		if err != nil {
			return nil, err
		}
		return b.shown(ctx, p, a, calls)
	})
}
