package chat

import (
	"context"

	"github.com/a-h/templ"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/live"
	"countersign/internal/policy"
	"countersign/web/templates"
)

func (h Pages) events(c *app.Context) error {
	actor := c.Actor
	var feeds []app.Feed
	// Most who chat are customers, whom the reviewers' comings and goings do not concern.
	if app.HasInbox(c.Policy, actor) || c.Policy.Roles.MayStopAny(actor.Roles) {
		feeds = append(feeds, c.FrameFeed())
	}
	if id := c.QueryParam("conversation"); id != "" {
		chat, err := h.Inbox.Chat(c.Ctx(), actor, id)
		if approval.CodeOf(err) == approval.NotFound {
			return c.Reload()
		} else if err != nil {
			return err
		}
		feeds = append(feeds, h.conversationFeed(actor, chat.Conversation, view.Before(c.QueryParam("before"))), h.draftFeed(chat.Conversation))
	}
	if id := c.QueryParam("request"); id != "" {
		call, err := h.Inbox.Brief(c.Ctx(), actor, id)
		if approval.CodeOf(err) == approval.NotFound {
			return c.Reload()
		} else if err != nil {
			return err
		}
		feeds = append(feeds, h.requestFeed(actor, call))
	}
	return c.Follow(feeds...)
}

func (h Pages) conversationFeed(actor approval.Actor, c approval.Conversation, before int) app.Feed {
	topics := []live.Topic{live.Conversation(c.ID), live.Doubt(c.Requester)}
	return app.Feed{Topics: topics, Parts: func(ctx context.Context, p *policy.Snapshot) ([]templ.Component, error) {
		chat, excerpt, err := h.Inbox.ChatExcerpt(ctx, actor, c.ID, before)
		if err != nil {
			return nil, err
		}
		return []templ.Component{
			templates.Conversation(reader{actor, p}.conversation(chat, excerpt)), templates.Stop(stopURL(chat)), templates.ComposerWarning(composerWarning(p, chat)),
		}, nil
	}}
}

func (h Pages) draftFeed(c approval.Conversation) app.Feed {
	return app.Feed{Topics: []live.Topic{live.Draft(c.ID)}, Parts: func(_ context.Context, p *policy.Snapshot) ([]templ.Component, error) {
		return []templ.Component{templates.Draft(h.draftOf(p, c))}, nil
	}}
}
