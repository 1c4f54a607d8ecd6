package chat

import (
	"context"

	"github.com/a-h/templ"

	"countersign/internal/app"
	"countersign/internal/approval"
	"countersign/internal/live"
	"countersign/internal/policy"
	"countersign/web/templates"
)

func (h Pages) events(c *app.Context) error {
	feeds, err := h.feeds(c)
	if approval.CodeOf(err) == approval.NotFound {
		return c.Reload()
	} else if err != nil {
		return err
	}
	// Most who chat are customers, whom the reviewers' comings and goings do not concern.
	if app.HasInbox(c.Policy, c.Actor) || c.Policy.Roles.MayStopAny(c.Actor.Roles) {
		feeds = append(feeds, c.FrameFeed())
	}
	return c.Follow(feeds...)
}

// feeds are those of a request's page, of a new chat, or of one that exists.
func (h Pages) feeds(c *app.Context) ([]app.Feed, error) {
	actor, at := c.Actor, placeOf(c, c.QueryParam("conversation"))
	if id := c.QueryParam("request"); id != "" {
		call, err := h.Inbox.Brief(c.Ctx(), actor, id)
		return []app.Feed{h.requestFeed(actor, call)}, err
	}
	if c.QueryParams().Has("news") {
		return []app.Feed{h.newsFeed(actor, at)}, nil
	}
	feeds := []app.Feed{h.listFeed(actor, at)}
	if actor.Guest != nil && at.after != "" { // the marks are on the first page
		feeds = append(feeds, h.newsFeed(actor, at))
	}
	if at.id == "" {
		return feeds, nil
	}
	chat, err := h.Inbox.Chat(c.Ctx(), actor, at.id)
	return append(feeds, h.conversationFeed(actor, chat.Requester, at), h.draftFeed(chat.Conversation)), err
}

func (h Pages) listFeed(actor approval.Actor, at place) app.Feed {
	var sent sentList
	return app.Feed{Topics: []live.Topic{live.Chats(actor.ID())}, Lag: app.CountsLag, Parts: func(ctx context.Context, p *policy.Snapshot) ([]templ.Component, error) {
		v, err := h.list(ctx, reader{actor, p}, at)
		if err != nil {
			return nil, err
		}
		news := h.news(v)
		v.Rows, err = changes(&sent, v.Rows)
		if actor.Guest != nil && at.after == "" {
			return []templ.Component{templates.ChatList(v), templates.News(news)}, err
		}
		return []templ.Component{templates.ChatList(v)}, err
	}}
}

func (h Pages) conversationFeed(actor approval.Actor, requester string, at place) app.Feed {
	var sentHeld, sentEntries sentList
	topics := []live.Topic{live.Conversation(at.id), live.Doubt(requester)}
	return app.Feed{Topics: topics, Parts: func(ctx context.Context, p *policy.Snapshot) ([]templ.Component, error) {
		v, err := h.read(ctx, reader{actor, p}, at)
		if err != nil {
			return nil, err
		}
		if v.Held, err = changes(&sentHeld, v.Held); err != nil {
			return nil, err
		}
		v.Entries, err = changes(&sentEntries, v.Entries)
		return []templ.Component{
			templates.Conversation(v), templates.Stop(v.Stop), templates.ComposerWarning(v.Warning), templates.WaitingLink(v.Waiting),
		}, err
	}}
}

func (h Pages) draftFeed(c approval.Conversation) app.Feed {
	return app.Feed{Topics: []live.Topic{live.Draft(c.ID)}, Parts: func(_ context.Context, p *policy.Snapshot) ([]templ.Component, error) {
		return []templ.Component{templates.Draft(templates.Entry{Agent: p.AgentTitle(c.Agent), Text: h.Hub.DraftOf(c.ID)})}, nil
	}}
}
