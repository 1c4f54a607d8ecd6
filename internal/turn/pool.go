package turn

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// pool lends something scarce, first come first served. A user queues for their
// own part of it first, so nobody else ever stands behind more than that part.
type pool struct {
	perUser int64
	total   *semaphore.Weighted

	mu    sync.Mutex
	users map[string]*part
}

// part is one user's, for as long as they have or want some of it.
type part struct {
	*semaphore.Weighted
	borrowers int
}

// loan is nil, or gives something back to its pool.
type loan func()

func (l *loan) end() {
	if *l != nil {
		(*l)()
		*l = nil
	}
}

func newPool(perUser, total int64) *pool {
	return &pool{perUser: perUser, total: semaphore.NewWeighted(total), users: map[string]*part{}}
}

// take waits for n, or for the user's whole part if that is less.
func (p *pool) take(ctx context.Context, user string, n int64) (loan, error) {
	n = min(n, p.perUser)
	own := p.join(user)
	if err := own.Acquire(ctx, n); err != nil {
		p.leave(user)
		return nil, err
	}
	if err := p.total.Acquire(ctx, n); err != nil {
		own.Release(n)
		p.leave(user)
		return nil, err
	}
	return func() {
		p.total.Release(n)
		own.Release(n)
		p.leave(user)
	}, nil
}

// await is take for a request that can no longer be refused.
func (p *pool) await(user string, n int64) loan {
	lent, _ := p.take(context.Background(), user, n) // only the end of a context fails it
	return lent
}

func (p *pool) join(user string) *part {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users[user] == nil {
		p.users[user] = &part{Weighted: semaphore.NewWeighted(p.perUser)}
	}
	p.users[user].borrowers++
	return p.users[user]
}

func (p *pool) leave(user string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users[user].borrowers--; p.users[user].borrowers == 0 {
		delete(p.users, user)
	}
}
