package turn

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
)

// begin starts a request of the user's, which ends with the test at the latest.
func begin(t *testing.T, q *Queue, user string) (context.Context, func()) {
	t.Helper()
	ctx, leave := q.Enter(t.Context())
	t.Cleanup(leave)
	require.NoError(t, Begin(ctx, user))
	return ctx, leave
}

// waits starts work, and returns what tells whether it still waits.
func waits(work func()) func() bool {
	var done atomic.Bool
	go func() { work(); done.Store(true) }()
	return func() bool { synctest.Wait(); return !done.Load() }
}

func TestRequestWaitsOnlyForItsOwnUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(time.Minute)
		var last context.Context
		for range turnsPerUser {
			last, _ = begin(t, q, "greedy")
		}
		next := waits(func() { begin(t, q, "greedy") })
		assert.True(t, next())
		begin(t, q, "other")
		StepAside(last)
		assert.False(t, next())

		ctx, leave := q.Enter(t.Context())
		defer leave()
		assert.Equal(t, approval.RateLimited, approval.CodeOf(Begin(ctx, "greedy")))
	})
}

func TestStartedRequestsGoBeforeABacklogOfNewOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(time.Minute)
		started, _ := begin(t, q, "user")
		StepAside(started)
		var working []context.Context
		for range turnsPerUser {
			ctx, _ := begin(t, q, "user")
			working = append(working, ctx)
		}
		for range 3 {
			require.True(t, waits(func() { begin(t, q, "user") })())
		}
		resuming := waits(func() { Resume(started) })
		require.True(t, resuming())
		StepAside(working[0])
		StepAside(working[1])
		assert.False(t, resuming())
		StepAside(working[2])
		StepAside(working[3])
		synctest.Wait()
	})
}

func TestLargeBodiesWaitForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(time.Minute)
		reserve := func(user string, size int64) context.Context {
			ctx, _ := begin(t, q, user)
			assert.NoError(t, ReserveBody(ctx, size))
			return ctx
		}
		first := reserve("a", bodiesPerUser)
		own := waits(func() { reserve("a", 1) })
		assert.True(t, own())
		for i := range bodiesInAll/bodiesPerUser - 1 {
			reserve(string(rune('b'+i)), bodiesPerUser)
		}
		others := waits(func() { reserve("late", 1) })
		assert.True(t, others())
		begin(t, q, "late") // a small request needs no room
		ForgetBody(first)
		assert.False(t, own())
		assert.False(t, others())
	})
}

func TestUnreadAnswersHoldBackOnlyTheirUsersLargeOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, read := NewQueue(time.Minute), make(chan struct{})
		send := func(user string, size int, write func()) func() bool {
			ctx, _ := begin(t, q, user)
			return waits(func() { Send(ctx, size, write) })
		}
		require.True(t, send("greedy", 2*answersPerUser, func() { <-read })())
		second := send("greedy", SmallAnswer+1, func() {})
		assert.True(t, second())
		assert.False(t, send("greedy", SmallAnswer, func() {})())
		assert.False(t, send("other", answersPerUser, func() {})())
		close(read)
		assert.False(t, second())
	})
}

func TestSmallUnreadAnswersAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, read := NewQueue(time.Minute), make(chan struct{})
		var writing atomic.Int32
		for range writesPerUser + turnsPerUser {
			ctx, _ := begin(t, q, "greedy")
			waits(func() { Send(ctx, 1, func() { writing.Add(1); <-read }) })()
		}
		assert.EqualValues(t, writesPerUser, writing.Load())
		close(read)
		synctest.Wait()
		assert.EqualValues(t, writesPerUser+turnsPerUser, writing.Load())
	})
}

func TestBulkIsWaitedForWithoutATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(time.Minute)
		var reserved atomic.Int32
		for range 2 * turnsPerUser {
			ctx, _ := begin(t, q, "auditor")
			waits(func() {
				if ReserveBulk(ctx) == nil {
					reserved.Add(1)
				}
			})()
		}
		assert.EqualValues(t, bulkPerUser, reserved.Load())
	})
}

func TestRequestsLeaveNothingBehind(t *testing.T) {
	q := NewQueue(time.Minute)
	ctx, leave := begin(t, q, "user")
	require.NoError(t, ReserveBody(ctx, approval.MaxBody))
	require.NoError(t, ReserveBulk(ctx))
	Send(ctx, approval.MaxResult, func() {})
	Resume(ctx)
	leave()
	Resume(ctx) // as a goroutine that outlives its request might
	for _, p := range []*pool{q.starts, q.turns, q.bodies, q.answers, q.writes, q.bulk} {
		assert.Empty(t, p.users)
	}
}
