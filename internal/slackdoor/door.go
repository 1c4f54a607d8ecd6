// Package slackdoor lets reviewers decide by the buttons of their direct messages in Slack.
package slackdoor

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"countersign/internal/account"
	"countersign/internal/config"
	"countersign/internal/engine"
	"countersign/internal/inbox"
	"countersign/internal/jobs"
	"countersign/internal/live"
	"countersign/internal/notify"
	"countersign/internal/policy"
	"countersign/internal/slack"
)

const (
	lookEvery    = 200 * time.Millisecond // for another configuration
	longestPause = 30 * time.Second       // between two tries to connect
	stableAfter  = time.Minute            // a connection that lasted so long was no part of an outage
)

// Door is one server's socket. Slack hands each press to any one of the replicas that have one.
type Door struct {
	Policy   *policy.Current
	Inbox    *inbox.Inbox
	Engine   *engine.Engine
	Accounts *account.Service
	Notify   notify.Deps
	Log      *slog.Logger

	presses sync.WaitGroup

	mu     sync.Mutex
	status Status
}

// Status is how the socket stands.
type Status struct {
	Connected bool
	Since     time.Time // zero before the first try has ended
	Error     string    // of the last try, while it is not connected
}

// Status is safe for concurrent use.
func (d *Door) Status() Status {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.status
}

// setStatus logs an outage when it starts and when it ends.
func (d *Door) setStatus(connected bool, failure string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	was := d.status
	d.status = Status{connected, was.Since, failure}
	if connected != was.Connected || was.Since.IsZero() {
		d.status.Since = d.Inbox.Now()
	}
	if failure != "" && failure != was.Error {
		d.Log.Warn("not connected to Slack, so its buttons do nothing here; trying again", "error", failure)
	} else if connected && was.Error != "" {
		d.Log.Info("connected to Slack again")
	}
}

// Run keeps the socket open until ctx ends, and then waits for the presses at work.
func (d *Door) Run(ctx context.Context) {
	defer d.presses.Wait()
	for ctx.Err() == nil {
		app := d.wanted()
		current, replace := context.WithCancel(ctx)
		var connecting sync.WaitGroup
		if app != (config.SlackApp{}) {
			connecting.Go(func() { d.stayConnected(current, slack.New(app)) })
		}
		for d.wanted() == app && live.Sleep(ctx, lookEvery) {
		}
		replace()
		connecting.Wait()
		d.setStatus(false, "")
	}
}

// wanted is the zero app if there is none, and while this replica is behind and would have to refuse presses.
func (d *Door) wanted() config.SlackApp {
	if app := d.Policy.Snapshot().Config.Notify.SlackApp(); app != nil && !d.Engine.Replica.Behind() {
		return *app
	}
	return config.SlackApp{}
}

func (d *Door) stayConnected(ctx context.Context, client *slack.Client) {
	for wait := time.Duration(0); live.Sleep(ctx, jobs.Jitter(wait)); {
		began := time.Now()
		err := client.Listen(ctx, listener{d, client})
		if ctx.Err() != nil {
			return
		}
		d.setStatus(false, err.Error())
		wait = min(max(2*wait, time.Second), longestPause)
		if time.Since(began) > stableAfter {
			wait = time.Second
		}
		if limit, ok := slack.Limited(err); ok {
			wait = max(wait, limit.RetryAfter)
		}
	}
}

// listener takes the events of one app.
type listener struct {
	*Door
	slack *slack.Client
}

func (l listener) Connected(connected bool) {
	if connected || l.Status().Connected { // the error of the last try stands during the next
		l.setStatus(connected, "")
	}
}

// Pressed outlasts the socket, since Slack has been told that the press arrived.
func (l listener) Pressed(p slack.Press) { l.presses.Go(func() { l.answer(context.Background(), p) }) }
