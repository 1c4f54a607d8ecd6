// Package turn keeps one user's requests from taking a whole server. A request
// works only in one of its user's turns, and steps aside while it waits for
// anything else. What it keeps in memory meanwhile needs room if it is large.
// Turns are per user and small requests need no room, so a small request never
// queues behind someone else's.
//
// A request's place travels in its context. Without one, as in a command, the
// functions here do nothing. The jobs that run calls have a queue of their own.
package turn

import (
	"context"
	"math"
	"sync"
	"time"

	"countersign/internal/approval"
)

// The sizes up to which a body, and a piece of an answer, need no room.
const (
	SmallBody   = 32 << 10
	SmallAnswer = 128 << 10
)

const (
	turnsPerUser   = 8
	turnsOfLarge   = 4 // taken by a request with a large body
	bodiesPerUser  = 16 << 20
	bodiesInAll    = 64 << 20
	answersPerUser = 8 << 20
	answersInAll   = 64 << 20
	writesPerUser  = 400 // of any size, since each keeps its request in memory
	bulkPerUser    = 2
	bulkInAll      = 8
)

// Queue shares one server among its users.
type Queue struct {
	patience                                     time.Duration
	starts, turns, bodies, answers, writes, bulk *pool
}

// NewQueue returns a queue that refuses a request which it cannot start within patience.
func NewQueue(patience time.Duration) *Queue {
	return &Queue{
		patience: patience,
		starts:   newPool(1, math.MaxInt64),
		turns:    newPool(turnsPerUser, math.MaxInt64),
		bodies:   newPool(bodiesPerUser, bodiesInAll),
		answers:  newPool(answersPerUser, answersInAll),
		writes:   newPool(writesPerUser, math.MaxInt64),
		bulk:     newPool(bulkPerUser, bulkInAll),
	}
}

// place is what one request holds. It waits for room for a body or for bulk
// only without a turn, since those who have that room need turns to finish.
type place struct {
	queue            *Queue
	mu               sync.Mutex
	user             string // empty before Begin and after the end
	turn, body, bulk loan
}

type placeKey struct{}

// Enter gives a request a place. leave gives back all that it then holds.
func (q *Queue) Enter(ctx context.Context) (_ context.Context, leave func()) {
	p := &place{queue: q}
	ctx = context.WithValue(ctx, placeKey{}, p)
	return ctx, func() { Leave(ctx) }
}

// Leave gives up the request's place for good. An event stream does so early, since it has a seat instead.
func Leave(ctx context.Context) {
	withPlace(ctx, func(p *place) {
		p.user = ""
		p.turn.end()
		p.body.end()
		p.bulk.end()
	})
}

func withPlace(ctx context.Context, change func(*place)) {
	if p, ok := ctx.Value(placeKey{}).(*place); ok {
		p.mu.Lock()
		defer p.mu.Unlock()
		change(p)
	}
}

// Begin says whose request this is, and waits for their turn. Only one of their
// new requests stands in line for it, so that those which hold memory finish first.
func Begin(ctx context.Context, user string) (err error) {
	withPlace(ctx, func(p *place) {
		p.turn.end()
		p.user = user
		err = p.patiently(ctx, func(ctx context.Context) error {
			first, err := p.queue.starts.take(ctx, user, 1)
			if err != nil {
				return err
			}
			defer first.end()
			p.turn, err = p.queue.turns.take(ctx, user, 1)
			return err
		})
	})
	return err
}

// patiently may refuse, so it comes before the request has changed anything.
func (p *place) patiently(ctx context.Context, wait func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, p.queue.patience)
	defer cancel()
	err := wait(limited)
	if err != nil && ctx.Err() == nil {
		return approval.Errorf(approval.RateLimited,
			"This request waited %.0f s behind others and was not started. Send fewer at once, and read their answers.", p.queue.patience.Seconds())
	}
	return err
}

// reserve steps aside, and waits for n of a pool.
func (p *place) reserve(ctx context.Context, from *pool, n int64) (lent loan, err error) {
	p.turn.end()
	err = p.patiently(ctx, func(ctx context.Context) error {
		lent, err = from.take(ctx, p.user, n)
		return err
	})
	return lent, err
}

// StepAside gives back the request's turn, until Resume.
func StepAside(ctx context.Context) { withPlace(ctx, func(p *place) { p.turn.end() }) }

// Resume waits for a turn, unless the request has one. It outlasts ctx, since a
// change that was made must still be answered.
func Resume(ctx context.Context) { withPlace(ctx, (*place).resume) }

func (p *place) resume() {
	switch {
	case p.user == "" || p.turn != nil:
	case p.body != nil:
		p.turn = p.queue.turns.await(p.user, turnsOfLarge)
	default:
		p.turn = p.queue.turns.await(p.user, 1)
	}
}

// ReserveBody steps aside, and waits for room for a large body. Requests of
// nobody known share one user's room.
func ReserveBody(ctx context.Context, size int64) (err error) {
	withPlace(ctx, func(p *place) { p.body, err = p.reserve(ctx, p.queue.bodies, size) })
	return err
}

// ForgetBody gives back the room of a body that is no longer in memory.
func ForgetBody(ctx context.Context) { withPlace(ctx, func(p *place) { p.body.end() }) }

// ReserveBulk waits until the request may keep many megabytes to its end.
func ReserveBulk(ctx context.Context) (err error) {
	withPlace(ctx, func(p *place) {
		if p.user == "" || p.bulk != nil {
			return
		}
		if p.bulk, err = p.reserve(ctx, p.queue.bulk, 1); err == nil {
			p.resume()
		}
	})
	return err
}

// Send steps aside for write, which lasts as long as the client likes. A request
// keeps its turn until there is room for the piece, so that no more are made meanwhile.
func Send(ctx context.Context, size int, write func()) {
	var writing, room loan
	defer writing.end()
	defer room.end()
	withPlace(ctx, func(p *place) {
		if p.user == "" {
			return
		}
		writing = p.queue.writes.await(p.user, 1)
		if size > SmallAnswer {
			room = p.queue.answers.await(p.user, int64(size))
		}
		p.turn.end()
	})
	write()
}
