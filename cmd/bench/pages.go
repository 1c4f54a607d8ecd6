package main

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"countersign/internal/account"
	"countersign/internal/apptest"
	"countersign/internal/apptest/bulk"
	"countersign/internal/server"
)

const (
	pageViews   = 100
	openInboxes = 500
	arrivals    = 20
)

// signIn adds a user, and returns a client with their session.
func (g *gate) signIn(ctx context.Context, name, role string) (*http.Client, error) {
	user := account.NewUser{Email: apptest.Email(name), Roles: []string{role}, Password: apptest.Password}
	err := g.withCore(ctx, func(core *server.Core) error { return core.Accounts.AddUser(ctx, account.CommandLine(), user) })
	if err != nil {
		return nil, err
	}
	return g.SignIn(user.Email, user.Password)
}

func (g *gate) open(ctx context.Context, client *http.Client, path string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, g.URL+path, nil)
	if err != nil {
		return nil, err
	}
	res, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("GET %s: %s", path, res.Status), res.Body.Close())
	}
	return res.Body, nil
}

// pages times the pages on a tenth of the calls, and then on all of them.
func (b *bench) pages(ctx context.Context, g *gate) error {
	manager, managerErr := g.signIn(ctx, "manager", "manager")
	auditor, auditorErr := g.signIn(ctx, "auditor", "auditor")
	if err := errors.Join(managerErr, auditorErr); err != nil {
		return err
	}
	filled := 0
	for _, size := range []int{b.Calls / 10, b.Calls} {
		if err := g.restart(ctx, func() error { return g.fill(ctx, size-filled) }); err != nil {
			return err
		}
		filled = size
		waiting, err := g.managers[0].Calls(ctx, url.Values{"decision": {"pending"}})
		if err != nil {
			return err
		}
		id := waiting.Calls[0].ID
		for _, page := range []struct {
			client *http.Client
			path   string
		}{
			{manager, "/inbox"}, {manager, "/inbox?view=decided"}, {manager, "/inbox?tool=send_email"}, {manager, "/calls/" + id},
			{auditor, "/audit"}, {auditor, "/audit?decision=edited"}, {auditor, "/audit/calls/" + id}, {auditor, "/audit/overview"},
		} {
			took, err := g.timePage(ctx, page.client, page.path)
			if err != nil {
				return err
			}
			report(g.database, "%8d calls, p95 %8s  %.24s", size, ms(percentile(took, 95)), page.path)
		}
	}
	return errors.Join(g.Kill(), os.RemoveAll(g.site.Dir))
}

func (g *gate) fill(ctx context.Context, calls int) error {
	err := g.withCore(ctx, func(core *server.Core) error {
		if err := core.Audit.UseKey(ctx, g.site.Dir, ""); err != nil {
			return err
		}
		return bulk.Fill(ctx, core.DB, core.Audit, calls)
	})
	if err != nil || g.database != postgres {
		return err
	}
	return withDatabase("postgres", g.site.Database, func(db *sql.DB) error {
		_, err := db.ExecContext(ctx, `VACUUM ANALYZE`) // as autovacuum would have, over a year
		return err
	})
}

func (g *gate) timePage(ctx context.Context, client *http.Client, path string) ([]time.Duration, error) {
	took := make([]time.Duration, pageViews)
	for i := range took {
		start := time.Now()
		page, err := g.open(ctx, client, path)
		if err != nil {
			return nil, err
		}
		_, err = io.Copy(io.Discard, page)
		if took[i] = time.Since(start); errors.Join(err, page.Close()) != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
	}
	return took, nil
}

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
			if managers[i], err = g.signIn(ctx, fmt.Sprint("watcher", i), "manager"); err != nil {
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
