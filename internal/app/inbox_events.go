package app

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"countersign/internal/approval"
	"countersign/internal/live"
	"countersign/web/templates"
)

// countsLag lets every open inbox get its rows before any gets its counts.
const countsLag = 150 * time.Millisecond

// inboxStreamURL names what the page shows, and the revision that its reader has seen.
func inboxStreamURL(p place, v templates.InboxView) string {
	var more []string
	if v.List == nil {
		more = append(more, "list", "no")
	}
	if v.Call != nil {
		more = append(more, "call", v.Call.ID, "revision", strconv.Itoa(v.Actions.Revision))
	}
	if v.Edit != nil {
		more = append(more, "call", v.Edit.Call.ID, "revision", strconv.Itoa(v.Edit.Revision), "editing", "yes")
	}
	if v.Last != nil {
		more = append(more, "last", v.Last.ID)
	}
	return p.url("/inbox/events", more...)
}

func (a *App) inboxEvents(c echo.Context) error {
	actor, p, open := actorOf(c), placeOf(c), c.QueryParam("call")
	stopsChanged := make(chan struct{}, 1)
	feeds := []feed{a.countsFeed(actor, p, stopsChanged)}
	if c.QueryParam("list") != "no" {
		feeds = append(feeds, a.rowsFeed(actor, p, open))
	}
	if id := c.QueryParam("last"); id != "" {
		feeds = append(feeds, a.lastFeed(actor, p, id))
	}
	if open != "" {
		call, err := a.Inbox.Call(c.Request().Context(), actor, open)
		if approval.CodeOf(err) == approval.NotFound {
			return startEvents(c).reload()
		} else if err != nil {
			return err
		}
		f := a.callFeed(actor, p, call, revisionIn(c.QueryParam("revision")), c.QueryParam("editing") != "")
		f.nudge = stopsChanged
		feeds = append(feeds, f)
	}
	return a.stream(c, feeds...)
}

// rowsFeed keeps the list current. Every open inbox wakes for every change, so
// it reads and draws only the rows that the browser does not have.
func (a *App) rowsFeed(actor approval.Actor, p place, open string) feed {
	var sent *approval.StampPage
	return feed{topics: []live.Topic{live.Inbox}, parts: func(ctx context.Context) ([]templ.Component, error) {
		page, err := a.Inbox.CallStamps(ctx, actor, p.CallFilter)
		if err != nil || sent != nil && sent.Next == page.Next && slices.Equal(sent.Stamps, page.Stamps) {
			return nil, err
		}
		var rows []templates.CallRow
		var stamps []approval.Stamp
		for _, stamp := range page.Stamps {
			row := templates.CallRow{ID: stamp.ID, Kept: true}
			if sent == nil || !slices.Contains(sent.Stamps, stamp) {
				call, err := a.Inbox.Call(ctx, actor, stamp.ID)
				if approval.CodeOf(err) == approval.NotFound {
					continue // just edited out of the reader's reach
				} else if err != nil {
					return nil, err
				}
				row = a.inboxRow(p, call, open)
			}
			rows, stamps = append(rows, row), append(stamps, stamp)
		}
		sent = &approval.StampPage{Stamps: stamps, Next: page.Next}
		return []templ.Component{templates.InboxRows(rowsView(p, rows, page.Next))}, nil
	}}
}

// countsFeed keeps the counts and the stop banners current. It reports a change
// of stops, so that the open call need not be read again for every other call.
func (a *App) countsFeed(actor approval.Actor, p place, stopsChanged chan<- struct{}) feed {
	var known []approval.Stop
	return feed{topics: []live.Topic{live.Inbox}, lag: countsLag, parts: func(ctx context.Context) ([]templ.Component, error) {
		tabs, err := a.inboxTabs(ctx, actor, p)
		if err != nil {
			return nil, err
		}
		stops, err := a.Inbox.Stops(ctx, actor)
		if !slices.Equal(stops, known) {
			known = stops
			select {
			case stopsChanged <- struct{}{}:
			default:
			}
		}
		return []templ.Component{templates.WaitingCount(tabs[0].Count), templates.InboxTabs(tabs), templates.StopBanners(a.stopBanners(stops))}, err
	}}
}

func (a *App) lastFeed(actor approval.Actor, p place, id string) feed {
	return feed{topics: []live.Topic{live.Call(id)}, parts: func(ctx context.Context) ([]templ.Component, error) {
		call, err := a.Inbox.Call(ctx, actor, id)
		return []templ.Component{templates.LastDecided(a.callRow(p, call))}, err
	}}
}

func (a *App) callFeed(actor approval.Actor, p place, call approval.Call, seen int, editing bool) feed {
	id, topics := call.ID, []live.Topic{live.Call(call.ID)}
	if call.ConversationID != "" {
		topics = append(topics, live.Conversation(call.ConversationID))
	}
	return feed{topics: topics, parts: func(ctx context.Context) ([]templ.Component, error) {
		in, err := a.Inbox.Inspect(ctx, actor, id)
		switch {
		case err != nil:
			return nil, err
		case editing:
			return []templ.Component{templates.EditWarning(editWarning(in, seen))}, nil
		}
		return []templ.Component{templates.Actions(a.callActions(actor, p, in, seen)), templates.Call(a.callView(actor, p, in))}, nil
	}}
}
