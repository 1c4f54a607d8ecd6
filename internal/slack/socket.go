package slack

import (
	"context"
	"errors"
	"sync"
	"time"

	slackgo "github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"
)

// Listener hears what happens on the socket. Neither method may block.
type Listener interface {
	Connected(bool)
	Pressed(Press)
}

// shortLived is a connection that Slack did not mean to keep.
const shortLived = time.Second

// Listen holds a socket open, and acknowledges each event before it hands it on. It opens another when Slack
// closes one, and returns when that fails or ctx ends: the library's own pauses grow to five minutes.
func (c *Client) Listen(ctx context.Context, l Listener) error {
	c.workspace.Store(nil) // so that a bad bot token shows now, and not at the first press
	if _, err := c.workspaceID(ctx); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	socket := socketmode.New(c.api)
	running.Go(func() { stop(socket.RunContext(ctx)) })
	return c.failure(openConnection, relay(ctx, socket, l))
}

func relay(ctx context.Context, socket *socketmode.Client, l Listener) error {
	var connectedAt time.Time
	for {
		var event socketmode.Event
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case event = <-socket.Events:
		}
		switch data := event.Data.(type) {
		case *slackgo.ConnectionErrorEvent:
			return data.ErrorObj
		case *slackgo.ConnectingEvent:
			l.Connected(false)
			if time.Since(connectedAt) < shortLived {
				return errors.New("the connection was closed as soon as it was made")
			}
		case *socketmode.ConnectedEvent:
			connectedAt = time.Now()
			l.Connected(true)
		}
		if err := acknowledge(ctx, socket, event, l); err != nil {
			return err
		}
	}
}

func acknowledge(ctx context.Context, socket *socketmode.Client, event socketmode.Event, l Listener) error {
	if event.Request == nil || event.Request.EnvelopeID == "" {
		return nil
	}
	if err := socket.AckCtx(ctx, event.Request.EnvelopeID, nil); err != nil {
		return err
	}
	if in, ok := event.Data.(slackgo.InteractionCallback); ok {
		if press, ok := pressOf(in, event.Request.Payload); ok {
			l.Pressed(press)
		}
	}
	return nil
}
