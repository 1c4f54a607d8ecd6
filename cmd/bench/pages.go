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

// pages times each page on a tenth of the calls, and on all of them.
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
		{"manager", "/inbox?agent=support"},
		{"manager", "/inbox?team=team7"}, {"manager", "/inbox?view=decided&team=team7"}, {"manager", "/inbox?view=failed&team=team7"},
		{"regional", "/inbox"}, {"regional", "/inbox?view=decided"}, {"regional", "/inbox?view=failed"}, {"regional", "/inbox?requester=customer7@example.com"},
		{"area", "/inbox"}, {"area", "/inbox?view=decided"}, {"globber", "/inbox"}, {"globber", "/inbox?view=decided"},
		{"newcomer", "/inbox"}, {"newcomer", "/inbox?view=decided"},
		{"treasurer", "/inbox"}, {"treasurer", "/inbox?view=decided"},
		{"auditor", "/audit"}, {"auditor", "/audit?decision=edited"}, {"auditor", "/audit/calls/ID"}, {"auditor", "/audit/overview"},
	} {
		var p95 [2]time.Duration
		for i, h := range both {
			took, err := h.timePage(ctx, h.readers[page[0]], strings.Replace(page[1], "ID", h.waiting, 1))
			if err != nil {
				return err
			}
			p95[i] = percentile(took, 95)
		}
		report(db, "%-9s %-52s p95 %s with %d calls, %s with a tenth", page[0], page[1], ms(p95[1]), b.Calls, ms(p95[0]))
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
	for _, role := range []string{"manager", "regional", "area", "globber", "newcomer", "treasurer", "auditor"} {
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
