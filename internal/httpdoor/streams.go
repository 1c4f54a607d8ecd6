package httpdoor

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"countersign/internal/approval"
)

const (
	maxStreams        = 5000
	maxGuestStreams   = 4000 // so that a busy site leaves room for its reviewers
	maxStreamsPerUser = 32
	updatesPerUser    = 4 // being made or sent at once
)

// Streams counts the open event streams of all doors, and shares the processors among them.
type Streams struct {
	mu           sync.Mutex
	open, guests int
	perUser      map[string]*userStreams
	turns        *semaphore.Weighted // so that a burst of updates cannot crowd out decisions

	closing chan struct{}
	close   sync.Once
}

type userStreams struct {
	open    int
	updates *semaphore.Weighted // so that streams which nobody reads hold little memory
}

// NewStreams returns them for one server.
func NewStreams() *Streams {
	return &Streams{
		perUser: map[string]*userStreams{}, turns: semaphore.NewWeighted(int64(2 * runtime.GOMAXPROCS(0))), closing: make(chan struct{}),
	}
}

// Close tells the streams to end, since they would hold up a shutdown.
func (s *Streams) Close() { s.close.Do(func() { close(s.closing) }) }

// Closing is closed by Close.
func (s *Streams) Closing() <-chan struct{} { return s.closing }

// Seat is one open stream's place among them.
type Seat struct {
	streams *Streams
	actor   approval.Actor
	user    *userStreams
}

// Admit returns a seat, which the caller must leave.
func (s *Streams) Admit(a approval.Actor) (Seat, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	user := s.perUser[a.Key()]
	if user == nil {
		user = &userStreams{updates: semaphore.NewWeighted(updatesPerUser)}
	}
	if s.open >= maxStreams || user.open >= maxStreamsPerUser || a.Guest != nil && s.guests >= maxGuestStreams {
		return Seat{}, approval.Errorf(approval.RateLimited, "Too many pages or event streams are open. Close some and try again.")
	}
	seat := Seat{s, a, user}
	s.perUser[a.Key()] = user
	seat.count(1)
	return seat, nil
}

// Leave frees the seat.
func (s Seat) Leave() {
	s.streams.mu.Lock()
	defer s.streams.mu.Unlock()
	if s.count(-1); s.user.open == 0 {
		delete(s.streams.perUser, s.actor.Key())
	}
}

func (s Seat) count(n int) {
	s.streams.open += n
	s.user.open += n
	if s.actor.Guest != nil {
		s.streams.guests += n
	}
}

// Update runs read in the server's turn, and both read and send within the user's share.
func (s Seat) Update(ctx context.Context, read, send func() error) error {
	if s.user.updates.Acquire(ctx, 1) != nil {
		return ErrHangUp
	}
	defer s.user.updates.Release(1)
	if err := s.inTurn(ctx, read); err != nil {
		return err
	}
	return send()
}

func (s Seat) inTurn(ctx context.Context, read func() error) error {
	if s.streams.turns.Acquire(ctx, 1) != nil {
		return ErrHangUp
	}
	defer s.streams.turns.Release(1)
	return read()
}
