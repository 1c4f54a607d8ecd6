package app

import (
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"countersign/internal/approval"
)

const (
	maxStreams        = 5000
	maxStreamsPerUser = 32
	updatesPerUser    = 4 // being made or sent at once
)

// streams counts the open event streams, and shares the processors among them.
type streams struct {
	mu      sync.Mutex
	open    int
	perUser map[string]*userStreams
	turns   *semaphore.Weighted // so that a burst of updates cannot crowd out decisions
}

type userStreams struct {
	open    int
	updates *semaphore.Weighted // so that streams which nobody reads hold little memory
}

func newStreams() *streams {
	return &streams{perUser: map[string]*userStreams{}, turns: semaphore.NewWeighted(int64(2 * runtime.GOMAXPROCS(0)))}
}

// admit returns the user's share of updates.
func (s *streams) admit(email string) (*semaphore.Weighted, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	user := s.perUser[email]
	if user == nil {
		user = &userStreams{updates: semaphore.NewWeighted(updatesPerUser)}
	}
	if s.open >= maxStreams || user.open >= maxStreamsPerUser {
		return nil, approval.Errorf(approval.RateLimited, "Too many pages are open. Close some and try again.")
	}
	s.open++
	user.open++
	s.perUser[email] = user
	return user.updates, nil
}

func (s *streams) release(email string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open--
	if s.perUser[email].open--; s.perUser[email].open == 0 {
		delete(s.perUser, email)
	}
}
