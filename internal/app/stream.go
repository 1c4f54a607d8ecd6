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

	"countersign/internal/approval"
	"countersign/internal/httpdoor"
	"countersign/internal/live"
	"countersign/internal/policy"
)

const feedRest = 100 * time.Millisecond // between two updates, however busy the topic

// A Feed keeps some parts of a page current. Each part is one element with an id.
// A feed that knows that nothing has changed may return no parts. Each
// update is given the configuration of that moment.
type Feed struct {
	Topics []live.Topic
	Parts  func(context.Context, *policy.Snapshot) ([]templ.Component, error)
	Nudge  <-chan struct{} // wakes it as its topics do; may be nil
	Lag    time.Duration   // lets more urgent feeds of the same topic go first
}

// Follow sends every part of the feeds, and then each part again when it changes.
func (c *Context) Follow(feeds ...Feed) error {
	seat, err := c.site.deps.Streams.Admit(c.Actor)
	if err != nil {
		return err
	}
	defer seat.Leave()
	out := httpdoor.StartEvents(c.Response())
	if c.Request().Method == http.MethodHead {
		return nil
	}
	w := watcher{out, c.SessionSecret(), c.Actor, seat}
	group, ctx := errgroup.WithContext(c.Ctx())
	group.Go(withRecovery(func() error { return c.site.watchSession(ctx, w) }))
	for _, f := range feeds {
		group.Go(withRecovery(func() error { return c.site.follow(ctx, w, f) }))
	}
	err = group.Wait()
	if approval.CodeOf(err) != "" {
		err = out.Send(reloadEvent, nil) // the page itself will say why it can no longer be seen
	}
	if errors.Is(err, httpdoor.ErrHangUp) {
		return nil
	}
	return err
}

// reloadEvent tells the browser to ask for its page again.
const reloadEvent = "reload"

// Reload answers a request for an event stream with a reloadEvent.
func (c *Context) Reload() error { return httpdoor.StartEvents(c.Response()).Send(reloadEvent, nil) }

// watcher is the browser at the end of a stream, and the actor that its feeds read as.
type watcher struct {
	*httpdoor.Events
	secret string
	actor  approval.Actor
	seat   httpdoor.Seat
}

// checkWatcher fails once the session is over or its roles or loans have changed.
func (s *Site) checkWatcher(ctx context.Context, w watcher) error {
	check := s.deps.Accounts.CheckSession
	if w.actor.Guest != nil {
		check = s.deps.Accounts.CheckGuest
	}
	actor, err := check(ctx, w.secret)
	if err == nil && !actor.SameAuthority(w.actor) {
		return httpdoor.ErrHangUp
	}
	return err
}

// watchSession sends the heartbeat, and ends even a quiet stream when its user loses access.
func (s *Site) watchSession(ctx context.Context, w watcher) error {
	changes := s.deps.Hub.Subscribe(live.Users)
	defer changes.Close()
	tick := time.NewTicker(httpdoor.Heartbeat)
	defer tick.Stop()
	err := s.checkWatcher(ctx, w)
	if err == nil {
		err = w.Send("beat", nil)
	}
	for err == nil {
		select {
		case <-ctx.Done():
			err = httpdoor.ErrHangUp
		case <-s.deps.Streams.Closing():
			err = httpdoor.ErrHangUp
		case <-changes.C:
			err = s.checkWatcher(ctx, w)
		case <-tick.C:
			err = w.Send("beat", nil)
			if guest := w.actor.Guest; guest != nil && !s.deps.Inbox.Now().Before(guest.ExpiresAt) {
				err = httpdoor.ErrHangUp
			}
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
			return httpdoor.ErrHangUp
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
	var changed [][]byte
	return w.seat.Update(ctx,
		func() (err error) { changed, err = s.changedParts(ctx, w, f, sent); return err },
		func() error { return w.Send("part", changed...) })
}

func (s *Site) changedParts(ctx context.Context, w watcher, f Feed, sent sentParts) (changed [][]byte, err error) {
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
