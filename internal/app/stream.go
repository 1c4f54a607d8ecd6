package app

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"net/http"
	"time"

	"github.com/a-h/templ"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"countersign/internal/approval"
	"countersign/internal/live"
	"countersign/internal/policy"
)

const (
	heartbeat    = 5 * time.Second
	writeTimeout = 10 * time.Second
	feedRest     = 100 * time.Millisecond // between two updates, however busy the topic
	eventStream  = "text/event-stream"
)

// A Feed keeps some parts of a page current. Each part is one element with an id.
// A feed that knows that nothing has changed may return no parts. Each
// update is given the configuration of that moment.
type Feed struct {
	Topics []live.Topic
	Parts  func(context.Context, *policy.Snapshot) ([]templ.Component, error)
	Nudge  <-chan struct{} // wakes it as its topics do; may be nil
	Lag    time.Duration   // lets more urgent feeds of the same topic go first
}

// errHangUp ends a stream with nothing to report. The page connects again if it can.
var errHangUp = errors.New("the stream is over")

// Follow sends every part of the feeds, and then each part again when it changes.
func (c *Context) Follow(feeds ...Feed) error {
	actor := c.Actor
	updates, err := c.site.streams.admit(actor.Email)
	if err != nil {
		return err
	}
	defer c.site.streams.release(actor.Email)
	out := startEvents(c)
	if c.Request().Method == http.MethodHead {
		return nil
	}
	w := watcher{out, c.SessionSecret(), actor, updates}
	group, ctx := errgroup.WithContext(c.Ctx())
	group.Go(guarded(func() error { return c.site.watchSession(ctx, w) }))
	for _, f := range feeds {
		group.Go(guarded(func() error { return c.site.follow(ctx, w, f) }))
	}
	err = group.Wait()
	if approval.CodeOf(err) != "" {
		err = out.reload() // the page itself will say why it can no longer be seen
	}
	if errors.Is(err, errHangUp) {
		return nil
	}
	return err
}

// watcher is the browser at the end of a stream, and the actor that its feeds read as.
type watcher struct {
	*events
	secret  string
	actor   approval.Actor
	updates *semaphore.Weighted // shared by the user's streams
}

// checkWatcher fails once the session is over or its roles or loans have changed.
func (s *Site) checkWatcher(ctx context.Context, w watcher) error {
	actor, err := s.deps.Accounts.CheckSession(ctx, w.secret)
	if err == nil && !actor.SameAuthority(w.actor) {
		return errHangUp
	}
	return err
}

// watchSession sends the heartbeat, and ends even a quiet stream when its user loses access.
func (s *Site) watchSession(ctx context.Context, w watcher) error {
	changes := s.deps.Hub.Subscribe(live.Users)
	defer changes.Close()
	tick := time.NewTicker(heartbeat)
	defer tick.Stop()
	err := s.checkWatcher(ctx, w)
	if err == nil {
		err = w.send("beat", nil)
	}
	for err == nil {
		select {
		case <-ctx.Done():
			err = errHangUp
		case <-s.closing:
			err = errHangUp
		case <-changes.C:
			err = s.checkWatcher(ctx, w)
		case <-tick.C:
			err = w.send("beat", nil)
		}
	}
	return err
}

func (s *Site) follow(ctx context.Context, w watcher, f Feed) error {
	changes := s.deps.Hub.Subscribe(f.Topics...)
	defer changes.Close()
	sent := sentParts{seed: maphash.MakeSeed(), hashes: map[int]uint64{}}
	for {
		if err := s.update(ctx, w, f, sent); err != nil {
			return err
		}
		rested := time.Now().Add(feedRest)
		select {
		case <-ctx.Done():
			return errHangUp
		case <-changes.C:
		case <-f.Nudge:
		}
		time.Sleep(max(f.Lag, time.Until(rested)))
	}
}

// sentParts remembers what the browser has, by each part's place in its feed.
type sentParts struct {
	seed   maphash.Seed
	hashes map[int]uint64
}

func (s *Site) update(ctx context.Context, w watcher, f Feed, sent sentParts) error {
	if w.updates.Acquire(ctx, 1) != nil {
		return errHangUp
	}
	defer w.updates.Release(1)
	changed, err := s.changedParts(ctx, w, f, sent)
	if err != nil {
		return err
	}
	return w.send("part", changed...)
}

func (s *Site) changedParts(ctx context.Context, w watcher, f Feed, sent sentParts) (changed [][]byte, err error) {
	if s.streams.turns.Acquire(ctx, 1) != nil {
		return nil, errHangUp
	}
	defer s.streams.turns.Release(1)
	parts, err := f.Parts(ctx, s.deps.Policy.Snapshot())
	if err != nil {
		return nil, err
	}
	for i, part := range parts {
		var html bytes.Buffer
		if err := part.Render(ctx, &html); err != nil {
			return nil, fmt.Errorf("render: %w", err)
		}
		if hash := maphash.Bytes(sent.seed, html.Bytes()); hash != sent.hashes[i] {
			sent.hashes[i] = hash
			changed = append(changed, html.Bytes())
		}
	}
	if len(changed) == 0 {
		return nil, nil
	}
	// Asked last, so that nothing that happened after a loss of access is sent.
	return changed, s.checkWatcher(ctx, w)
}
