package app

import (
	"bytes"
	"context"
	"crypto/sha256"
	"net/http"
	"sync"
	"time"
)

const (
	answerLifetime = 15 * time.Minute
	maxAnswerBytes = 16 << 20 // of all answers together
	answerOverhead = 1 << 10  // counted for each, so that empty ones are bounded too
)

// answer is what a form got the first time that it was sent.
type answer struct {
	ready  chan struct{} // closed when the rest is final
	status int           // zero if the form was refused, which leaves it free to be sent again
	header http.Header
	body   bytes.Buffer

	startedSession bool
}

func (a *answer) wait(ctx context.Context) error {
	select {
	case <-a.ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// formID tells one sending of a form, by one browser, from all others.
type formID [sha256.Size]byte

// answers are kept in memory alone, since they may show a secret.
type answers struct {
	mu     sync.Mutex
	byForm map[formID]*answer
	kept   []keptAnswer // oldest first
	bytes  int
}

type keptAnswer struct {
	forms []formID
	until time.Time
	bytes int
}

// claim returns the form's answer. If it has none, the caller is first and must finish the new one.
func (s *answers) claim(form formID) (a *answer, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetOld(time.Now())
	if a = s.byForm[form]; a != nil {
		return a, false
	}
	a = &answer{ready: make(chan struct{})}
	s.byForm[form] = a
	return a, true
}

// find returns the form's answer, or nil.
func (s *answers) find(form formID) *answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetOld(time.Now())
	return s.byForm[form]
}

// finish keeps the answer for each of the forms, of which the first is the one claimed.
func (s *answers) finish(a *answer, forms []formID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer close(a.ready)
	if a.status == 0 {
		delete(s.byForm, forms[0])
		return
	}
	for _, form := range forms {
		s.byForm[form] = a
	}
	kept := keptAnswer{forms, time.Now().Add(answerLifetime), a.body.Cap() + answerOverhead}
	s.kept = append(s.kept, kept)
	s.bytes += kept.bytes
}

func (s *answers) forgetOld(now time.Time) {
	for len(s.kept) > 0 && (s.bytes > maxAnswerBytes || now.After(s.kept[0].until)) {
		for _, form := range s.kept[0].forms {
			delete(s.byForm, form)
		}
		s.bytes -= s.kept[0].bytes
		s.kept = s.kept[1:]
	}
}
