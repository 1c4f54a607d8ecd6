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
	actor := c.Actor
	var feeds []app.Feed
	// Most who chat are customers, whom the reviewers' comings and goings do not concern.
	if app.HasInbox(c.Policy, actor) || c.Policy.Roles.MayStopAny(actor.Roles) {
		feeds = append(feeds, c.FrameFeed())
	}
	if id := c.QueryParam("conversation"); id != "" {
		t, err := h.ownConversation(c.Ctx(), actor, id)
		if approval.CodeOf(err) == approval.NotFound {
			return c.Reload()
		} else if err != nil {
			return err
		}
		feeds = append(feeds, h.conversationFeed(actor, t.ID), h.draftFeed(t.Conversation))
	}
	return c.Follow(feeds...)
}

func (h Pages) conversationFeed(actor approval.Actor, id string) app.Feed {
	return app.Feed{Topics: []live.Topic{live.Conversation(id)}, Parts: func(ctx context.Context, p *policy.Snapshot) ([]templ.Component, error) {
		t, err := h.ownConversation(ctx, actor, id)
		if err != nil {
			return nil, err
		}
		return []templ.Component{templates.Conversation(conversationView(p, t)), templates.Stop(stopURL(t)), templates.ComposerWarning(composerWarning(p, t))}, nil
	}}
}

func (h Pages) draftFeed(c approval.Conversation) app.Feed {
	return app.Feed{Topics: []live.Topic{live.Draft(c.ID)}, Parts: func(_ context.Context, p *policy.Snapshot) ([]templ.Component, error) {
		return []templ.Component{templates.Draft(h.draftOf(p, c))}, nil
	}}
}
