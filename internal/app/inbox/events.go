package inbox

import (
	"context"
	"slices"
	"strconv"

	"github.com/a-h/templ"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/live"
	"countersign/internal/policy"
	"countersign/web/templates"
)

// streamURL names what the page shows, and what its reader has seen of the call.
func (r reader) streamURL(v templates.InboxView) string {
	if r.actor.Guest != nil {
		return view.NewsStream
	}
	more := append(r.messagesParam(), "reviews", r.reviews())
	if v.List == nil {
		more = append(more, "list", "no")
	}
	if v.Call != nil {
		more = append(more, "call", v.Call.ID, "revision", strconv.Itoa(v.Actions.Revision), "warning", v.Actions.WarningSeen)
	}
	if v.Actions.DecideURL != "" {
		more = append(more, "deciding", "yes")
	}
	if v.Edit != nil {
		more = append(more, "call", v.Edit.Call.ID, "revision", strconv.Itoa(v.Edit.Revision), "editing", "yes")
	}
	if v.Last != nil {
		more = append(more, "last", v.Last.ID)
	}
	return r.url("/inbox/events", more...)
}

// reviews changes when a loan gives the reader an inbox, or takes it away.
func (r reader) reviews() string { return strconv.FormatBool(r.policy.Roles.Reviews(r.actor)) }

func (h Pages) events(c *app.Context) error {
	r, open := readerOf(c), c.QueryParam("call")
	if was := c.QueryParam("reviews"); was != "" && was != r.reviews() {
		return c.Reload() // for the navigation and the filters
	}
	stopsChanged := make(chan struct{}, 1)
	feeds := []app.Feed{h.countsFeed(r, stopsChanged)}
	if c.QueryParam("list") != "no" {
		feeds = append(feeds, h.rowsFeed(r, open))
	}
	if id := c.QueryParam("last"); id != "" {
		feeds = append(feeds, h.lastFeed(r, id))
	}
	if open != "" {
		call, err := h.Inbox.Brief(c.Ctx(), r.actor, open)
		if approval.CodeOf(err) == approval.NotFound {
			return c.Reload()
		} else if err != nil {
			return err
		}
		saw := seen{view.Revision(c.QueryParam("revision")), c.QueryParam("warning"), c.QueryParam("deciding") != ""}
		f := h.callFeed(r, call, saw, c.QueryParam("editing") != "")
		f.Nudge = stopsChanged
		feeds = append(feeds, f)
	}
	return c.Follow(feeds...)
}

// rowsFeed keeps the list current. Every open inbox wakes for every change, so
// it reads and draws only the rows that the browser does not have.
func (h Pages) rowsFeed(r reader, open string) app.Feed {
	var sent *approval.StampPage
	var sentUnder *policy.Snapshot
	return app.Feed{Topics: []live.Topic{live.Inbox}, Parts: func(ctx context.Context, p *policy.Snapshot) ([]templ.Component, error) {
		if p != sentUnder { // titles and labels may have changed
			sent, sentUnder = nil, p
		}
		page, err := h.Inbox.CallStamps(ctx, r.actor, r.CallFilter)
		if err != nil || sent != nil && sent.Next == page.Next && slices.Equal(sent.Stamps, page.Stamps) {
			return nil, err
		}
		var rows []templates.CallRow
		var stamps []approval.Stamp
		for _, stamp := range page.Stamps {
			row := templates.CallRow{ID: stamp.ID, Kept: true}
			if sent == nil || !slices.Contains(sent.Stamps, stamp) {
				call, err := h.Inbox.Brief(ctx, r.actor, stamp.ID)
				if approval.CodeOf(err) == approval.NotFound {
					continue // just edited out of the reader's reach
				} else if err != nil {
					return nil, err
				}
				row = r.under(p).listRow(call, open)
			}
			rows, stamps = append(rows, row), append(stamps, stamp)
		}
		sent = &approval.StampPage{Stamps: stamps, Next: page.Next}
		return []templ.Component{templates.InboxRows(r.rowsView(rows, page.Next))}, nil
	}}
}

// countsFeed keeps the counts and the stop banners current. It reports a change
// of stops, so that the open call need not be read again for every other call.
func (h Pages) countsFeed(r reader, stopsChanged chan<- struct{}) app.Feed {
	var known []approval.Stop
	return app.Feed{Topics: []live.Topic{live.Inbox}, Lag: app.CountsLag, Parts: func(ctx context.Context, p *policy.Snapshot) ([]templ.Component, error) {
		tabs, err := h.tabs(ctx, r)
		if err != nil {
			return nil, err
		}
		stops, err := h.Inbox.Stops(ctx, r.actor)
		if !slices.Equal(stops, known) {
			known = stops
			select {
			case stopsChanged <- struct{}{}:
			default:
			}
		}
		return []templ.Component{templates.WaitingCount(tabs[0].Count), templates.InboxTabs(tabs), templates.StopBanners(app.StopBanners(p, stops))}, err
	}}
}

func (h Pages) lastFeed(r reader, id string) app.Feed {
	return app.Feed{Topics: []live.Topic{live.Call(id)}, Parts: func(ctx context.Context, p *policy.Snapshot) ([]templ.Component, error) {
		call, err := h.Inbox.Brief(ctx, r.actor, id)
		return []templ.Component{templates.LastDecided(r.under(p).lastView(call))}, err
	}}
}

func (h Pages) callFeed(r reader, call approval.Call, saw seen, editing bool) app.Feed {
	id, topics := call.ID, []live.Topic{live.Call(call.ID), live.Doubt(call.Requester)}
	if call.ConversationID != "" {
		topics = append(topics, live.Conversation(call.ConversationID))
	}
	return app.Feed{Topics: topics, Parts: func(ctx context.Context, p *policy.Snapshot) ([]templ.Component, error) {
		in, err := h.Inbox.Inspect(ctx, r.actor, id)
		switch {
		case err != nil:
			return nil, err
		case editing:
			return []templ.Component{templates.EditWarning(r.editWarning(in, saw.revision), view.Warning(in.Call, in.Staff))}, nil
		}
		v, err := h.callView(ctx, r.under(p), in)
		return []templ.Component{templates.Actions(r.under(p).callActions(in, saw)), templates.Call(v)}, err
	}}
}
