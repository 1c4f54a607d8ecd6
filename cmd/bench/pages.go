package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"countersign/internal/apptest"
	"countersign/internal/apptest/bulk"
	"countersign/internal/server"
)

const pageViews = 100

// signIn adds a user, and returns a client with their session.
func (g *gate) signIn(ctx context.Context, role string) (*http.Client, error) {
	var email string
	err := g.withCore(ctx, func(core *server.Core) (err error) {
		email, err = addUser(ctx, core, role, apptest.Password)
		return err
	})
	if err != nil {
		return nil, err
	}
	return g.SignIn(email, apptest.Password)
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

// history is a server with many calls, and who looks at them.
type history struct {
	*gate
	readers map[string]*http.Client // by role
	waiting string                  // a pending call
}

// pages times each page on a tenth of the calls and on all of them, alternately.
func (b *bench) pages(ctx context.Context) error {
	for _, db := range b.On {
		if err := b.pagesOn(ctx, db); err != nil {
			return fmt.Errorf("%s: %w", db, err)
		}
	}
	return nil
}

func (b *bench) pagesOn(ctx context.Context, db database) (err error) {
	var both [2]history
	for i, calls := range []int{b.Calls / 10, b.Calls} {
		h, dir := &both[i], ""
		if b.Keep != "" && db == sqlite {
			dir = filepath.Join(b.Keep, fmt.Sprint(calls))
		}
		if h.gate, err = b.startGate(ctx, db, dir); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, h.Kill()) }()
		if err := h.prepare(ctx, calls); err != nil {
			return err
		}
	}
	for _, page := range [][2]string{
		{"manager", "/inbox"}, {"manager", "/inbox?view=decided"}, {"manager", "/inbox?view=failed"}, {"manager", "/calls/ID"},
		{"manager", "/inbox?tool=send_email"}, {"manager", "/inbox?view=decided&tool=send_email"},
		{"manager", "/inbox?requester=customer7@example.com"}, {"manager", "/inbox?view=decided&requester=customer7@example.com"},
		{"manager", "/inbox?agent=support"}, {"manager", "/inbox?view=decided&agent=support"}, {"manager", "/inbox?view=failed&agent=support"},
		{"manager", "/inbox?agent=billing"}, {"manager", "/inbox?team=team50"}, {"manager", "/inbox?view=decided&team=team50"},
		{"manager", "/inbox?team=team7"}, {"manager", "/inbox?view=decided&team=team7"}, {"manager", "/inbox?view=failed&team=team7"},
		{"regional", "/inbox"}, {"regional", "/inbox?view=decided"}, {"regional", "/inbox?view=failed"}, {"regional", "/inbox?requester=customer7@example.com"},
		{"area", "/inbox"}, {"area", "/inbox?view=decided"}, {"globber", "/inbox"}, {"globber", "/inbox?view=decided"},
		{"newcomer", "/inbox"}, {"newcomer", "/inbox?view=decided"},
		{"overseas", "/inbox"}, {"overseas", "/inbox?view=decided"}, {"overseas", "/inbox?view=failed"},
		{"buyer", "/inbox"}, {"buyer", "/inbox?view=decided"}, {"buyer", "/inbox?view=failed"},
		{"coach", "/inbox"}, {"coach", "/inbox?view=decided"},
		{"treasurer", "/inbox"}, {"treasurer", "/inbox?view=decided"},
		{"auditor", "/audit"}, {"auditor", "/audit?decision=edited"}, {"auditor", "/audit/calls/ID"}, {"auditor", "/audit/overview"},
	} {
		var took [2][]time.Duration
		for i := range 2 * pageViews {
			h, start := both[i%2], time.Now()
			if err := h.view(ctx, h.readers[page[0]], strings.Replace(page[1], "ID", h.waiting, 1)); err != nil {
				return err
			}
			took[i%2] = append(took[i%2], time.Since(start))
		}
		report(db, "%-9s %-52s median %s, p95 %s with %d calls; %s, %s with a tenth", page[0], page[1],
			ms(percentile(took[1], 50)), ms(percentile(took[1], 95)), b.Calls, ms(percentile(took[0], 50)), ms(percentile(took[0], 95)))
	}
	return nil
}

func (h *history) prepare(ctx context.Context, calls int) error {
	waiting, err := h.managers[0].Calls(ctx, url.Values{"decision": {"pending"}})
	if err != nil {
		return err
	}
	if len(waiting.Calls) == 0 {
		if err := h.restart(ctx, func() error { return h.fill(ctx, calls) }); err != nil {
			return err
		}
		if waiting, err = h.managers[0].Calls(ctx, url.Values{"decision": {"pending"}}); err != nil {
			return err
		}
	}
	h.readers, h.waiting = map[string]*http.Client{}, waiting.Calls[0].ID
	for _, role := range []string{"manager", "regional", "area", "globber", "newcomer", "overseas", "buyer", "coach", "treasurer", "auditor"} {
		if h.readers[role], err = h.signIn(ctx, role); err != nil {
			return err
		}
	}
	return nil
}

func (g *gate) fill(ctx context.Context, calls int) error {
	err := g.withCore(ctx, func(core *server.Core) error {
		if err := core.Audit.UseKey(ctx, g.site.Dir, ""); err != nil {
			return err
		}
		return bulk.Fill(ctx, core.DB, core.Audit, calls)
	})
	if err != nil {
		return err
	}
	return g.analyze(ctx)
}

// analyze does what autovacuum would have, over the time that a filling stands for.
func (g *gate) analyze(ctx context.Context) error {
	if g.database != postgres {
		return nil
	}
	return withDatabase("postgres", g.site.Database, func(db *sql.DB) error {
		_, err := db.ExecContext(ctx, `VACUUM ANALYZE`)
		return err
	})
}

func (g *gate) view(ctx context.Context, client *http.Client, path string) error {
	page, err := g.open(ctx, client, path)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, page)
	if err := errors.Join(err, page.Close()); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}
