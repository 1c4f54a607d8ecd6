package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	openInboxes = 500
	arrivals    = 20
)

// arrival is a proposal whose row the inboxes look out for.
type arrival struct {
	order []byte
	sent  time.Time
}

// inboxes times proposals, one after another, until their rows reach every open inbox.
func (b *bench) inboxes(ctx context.Context, g *gate) error {
	first, err := g.propose(ctx, "issue_refund", refundOf(b.shop.newOrder()))
	if err != nil {
		return err
	}
	ctx, hangUp := context.WithTimeout(ctx, 5*time.Minute)
	defer hangUp()
	watchers, ctx := errgroup.WithContext(ctx)
	var awaited atomic.Pointer[arrival]
	seen := make(chan time.Duration, openInboxes)
	var managers [clients]*http.Client
	for i := range openInboxes {
		if i < clients {
			if managers[i], err = g.signIn(ctx, "manager"); err != nil {
				return err
			}
		}
		stream, err := g.open(ctx, managers[i%clients], "/inbox/events?revision=1&call="+first.ID)
		if err != nil {
			return err
		}
		watchers.Go(func() error { return watch(stream, &awaited, seen) })
	}
	var took []time.Duration
	for n := 1; n <= arrivals; n++ {
		time.Sleep(time.Second)
		order := b.shop.newOrder()
		awaited.Store(&arrival{[]byte(order), time.Now()})
		if _, err := g.propose(ctx, "issue_refund", refundOf(order)); err != nil {
			return err
		}
		for len(took) < n*openInboxes {
			select {
			case d := <-seen:
				took = append(took, d)
			case <-ctx.Done():
				return watchers.Wait()
			}
		}
	}
	report(g.database, "from a proposal to its row in %d inboxes: median %s, p95 %s", openInboxes, ms(percentile(took, 50)), ms(percentile(took, 95)))
	return nil
}

func watch(stream io.ReadCloser, awaited *atomic.Pointer[arrival], seen chan<- time.Duration) error {
	defer stream.Close()
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, 1<<20)
	var last *arrival
	for lines.Scan() {
		if a := awaited.Load(); a != last && bytes.Contains(lines.Bytes(), a.order) {
			last = a
			seen <- time.Since(a.sent)
		}
	}
	return errors.Join(errors.New("an inbox's stream ended"), lines.Err())
}
