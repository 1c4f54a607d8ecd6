package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/server"
)

const (
	shortChat  = 100
	longChat   = 1000
	timedTurns = 30 // by each door
)

// chat is a server with one conversation, of which every turn is an approval cycle.
type chat struct {
	*gate
	id                string
	customer, manager *http.Client // signed in
}

// turns times a turn in a long conversation, alternately with one in a short conversation on another server.
func (b *bench) turns(ctx context.Context) error {
	for _, db := range b.On {
		if err := b.turnsOn(ctx, db); err != nil {
			return fmt.Errorf("%s: %w", db, err)
		}
	}
	return nil
}

func (b *bench) turnsOn(ctx context.Context, db database) (err error) {
	var both [2]chat
	for i, turns := range []int{shortChat, longChat} {
		c := &both[i]
		if c.gate, err = b.startConfigured(ctx, flatConfig, db, ""); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.Kill()) }()
		if err := c.signInBoth(ctx); err != nil {
			return err
		}
		for range turns {
			if c.id, err = b.cycle(ctx, c.gate, 0, c.id); err != nil {
				return err
			}
		}
	}
	for _, way := range []struct {
		name string
		turn func(chat) error
	}{
		{"by the API", func(c chat) error { _, err := b.cycle(ctx, c.gate, 0, c.id); return err }},
		{"on the pages", func(c chat) error { return b.turnOnPages(ctx, c) }},
	} {
		var took [2][]time.Duration
		for i := range 2 * timedTurns {
			start := time.Now()
			if err := way.turn(both[i%2]); err != nil {
				return fmt.Errorf("%s: %w", way.name, err)
			}
			took[i%2] = append(took[i%2], time.Since(start))
		}
		short, long := percentile(took[0], 50), percentile(took[1], 50)
		report(db, "%-12s median %s after %d turns, %s after %d: %.1fx", way.name, ms(long), longChat, ms(short), shortChat, float64(long)/float64(short))
	}
	return b.shop.closeLedger(shortChat + longChat + 4*timedTurns)
}

// signInBoth replaces the first customer by one who has a password too.
func (c *chat) signInBoth(ctx context.Context) error {
	var email string
	err := c.withCore(ctx, func(core *server.Core) (err error) {
		if email, err = addUser(ctx, core, "customer", apptest.Password); err == nil {
			c.customers[0].Token, err = newToken(ctx, core, email)
		}
		return err
	})
	if err == nil {
		c.customer, err = c.SignIn(email, apptest.Password)
	}
	if err == nil {
		c.manager, err = c.signIn(ctx, "manager")
	}
	return err
}

// turnOnPages sends a message from the chat page, and approves on the call's page. It loads the chat after each,
// which reads what the page's stream would, without the stream's rests. The API says when the agent has stopped.
func (b *bench) turnOnPages(ctx context.Context, c chat) error {
	order, path, api := b.shop.newOrder(), "/chat/"+c.id, c.customers[0].Waiting()
	if err := c.submit(c.customer, path, url.Values{"message": {order}}); err != nil {
		return err
	}
	call, err := c.awaitHeld(ctx)
	if err != nil {
		return err
	}
	err = errors.Join(c.view(ctx, c.customer, path), c.view(ctx, c.manager, "/calls/"+call.ID),
		c.submit(c.manager, "/calls/"+call.ID+"/decision", url.Values{"action": {"approve"}, "revision": {"1"}}))
	if err != nil {
		return err
	}
	run, err := api.Run(ctx, call.RunID)
	if err == nil {
		_, err = api.Run(ctx, run.ContinuedBy)
	}
	return errors.Join(err, c.view(ctx, c.customer, path), b.shop.refunded(order, 1))
}

func (c chat) awaitHeld(ctx context.Context) (approval.Call, error) {
	ctx, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()
	for {
		time.Sleep(2 * time.Millisecond)
		page, err := c.managers[0].Calls(ctx, url.Values{"limit": {"1"}})
		if err != nil {
			return approval.Call{}, err
		}
		if latest := page.Calls[0]; latest.Decision == approval.Pending {
			return latest, nil
		}
	}
}

func (g *gate) submit(client *http.Client, path string, form url.Values) error {
	res, err := client.PostForm(g.URL+path, form)
	if err != nil {
		return err
	}
	if res.StatusCode != http.StatusSeeOther {
		err = fmt.Errorf("POST %s: %s", path, res.Status)
	}
	return errors.Join(err, res.Body.Close())
}
