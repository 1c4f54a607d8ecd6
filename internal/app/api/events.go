package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"time"

	"countersign/internal/approval"
	"countersign/internal/httpdoor"
	"countersign/internal/live"
	"countersign/internal/policy"
	"countersign/internal/turn"
)

const streamRest = 50 * time.Millisecond // between two updates, however fast the model writes

// eventStream decides when a conversation's events are sent, and whether they still may be.
type eventStream struct {
	api
	r       *request
	seat    httpdoor.Seat
	out     *httpdoor.Events
	news    *news
	current *policy.Snapshot // of the last update
}

func (a api) followConversation(r *request) error {
	follower, err := a.Inbox.Follow(r.Context(), r.actor, r.id())
	if err != nil {
		return err
	}
	seat, err := a.Streams.Admit(r.actor)
	if err != nil {
		return err
	}
	defer seat.Leave()
	turn.Leave(r.Context())
	s := eventStream{api: a, r: r, seat: seat, out: httpdoor.StartEvents(r.w), news: newNews(follower, a.Hub)}
	if r.Method == http.MethodHead {
		return nil
	}
	// However it ends, the client connects again, and hears then of any refusal.
	err = s.follow(r.Context(), follower.Conversation())
	if approval.CodeOf(err) == "" && !errors.Is(err, httpdoor.ErrHangUp) && r.Context().Err() == nil {
		r.logFault(err)
	}
	return nil
}

func (s *eventStream) follow(ctx context.Context, c approval.Conversation) error {
	records := s.Hub.Subscribe(live.Conversation(c.ID), live.Doubt(c.Requester))
	defer records.Close()
	draft := s.Hub.Subscribe(live.Draft(c.ID))
	defer draft.Close()
	accounts := s.Hub.Subscribe(live.Users)
	defer accounts.Close()
	tick := time.NewTicker(httpdoor.Heartbeat)
	defer tick.Stop()

	err := s.update(ctx, true)
	for err == nil {
		select {
		case <-ctx.Done():
			err = httpdoor.ErrHangUp
		case <-s.Streams.Closing():
			err = httpdoor.ErrHangUp
		case <-accounts.C:
			err = s.checkInTurn(ctx)
		case <-tick.C:
			err = s.beat(ctx)
		case <-records.C:
			err = s.update(ctx, true)
		case <-draft.C:
			err = s.update(ctx, false)
		}
	}
	return err
}

// beat also notices what wakes nobody: a reload, and the end of a token's time.
func (s *eventStream) beat(ctx context.Context) error {
	if s.Policy.Snapshot() != s.current {
		if err := s.update(ctx, true); err != nil {
			return err
		}
	} else if guest := s.r.actor.Guest; guest != nil && s.Inbox.Now().Before(guest.ExpiresAt) {
		return s.out.SendRaw([]byte(heartbeat)) // so that thousands of idle chats cost the database nothing
	}
	if err := s.checkInTurn(ctx); err != nil {
		return err
	}
	return s.out.SendRaw([]byte(heartbeat))
}

const heartbeat = ": beat\n\n"

// check fails once the token has ended, or its roles or loans have changed.
func (s *eventStream) check(ctx context.Context) error {
	actor, err := s.callerNow(ctx, s.r)
	if err == nil && !actor.SameAuthority(s.r.actor) {
		return httpdoor.ErrHangUp
	}
	return err
}

func (s *eventStream) checkInTurn(ctx context.Context) error {
	return s.seat.Update(ctx, func() error { return s.check(ctx) }, func() error { return nil })
}

// update sends the news a piece at a time, since one run may be too large for memory.
func (s *eventStream) update(ctx context.Context, recordsChanged bool) error {
	rested := time.Now().Add(streamRest)
	p, before := s.Policy.Snapshot(), s.current
	s.current = p
	next, stop := iter.Pull2(inPieces(func(w io.Writer) error {
		if before == nil { // sends the headers even if there is nothing else
			if _, err := io.WriteString(w, heartbeat); err != nil {
				return err
			}
		}
		return s.news.write(ctx, p, w, recordsChanged || p != before)
	}))
	defer stop()
	var piece []byte
	read := func() (err error) {
		if piece, err, _ = next(); err != nil || len(piece) == 0 {
			return err
		}
		// Asked last, so that nothing that happened after a loss of access is sent.
		if s.Policy.Snapshot() != p {
			return httpdoor.ErrHangUp
		}
		return cmp.Or(s.news.follower.Check(ctx, p), s.check(ctx))
	}
	for {
		if err := s.seat.Update(ctx, read, func() error { return s.out.SendRaw(piece) }); err != nil {
			return err
		}
		if len(piece) == 0 {
			live.Sleep(ctx, time.Until(rested))
			return nil
		}
	}
}

// inPieces yields what write writes, gathered as in any long answer. Only the last piece can be empty.
func inPieces(write func(io.Writer) error) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		out := &yielding{yield: yield}
		gathered := &pieces{w: out}
		if err := write(gathered); !out.stopped {
			yield(gathered.gathered, err)
		}
	}
}

type yielding struct {
	yield   func([]byte, error) bool
	stopped bool
}

func (y *yielding) Write(piece []byte) (int, error) {
	if y.stopped = y.stopped || !y.yield(piece, nil); y.stopped {
		return 0, httpdoor.ErrHangUp
	}
	return len(piece), nil
}
