// Package chat is the pages on which a requester talks to an agent.
package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/conversation"
	"countersign/internal/inbox"
	"countersign/internal/live"
	"countersign/internal/policy"
	"countersign/web/templates"
)

// Pages serves the chat.
type Pages struct {
	Inbox         *inbox.Inbox
	Conversations *conversation.Service
	Hub           *live.Hub
	Demo          *app.Demo // nil outside the demo
}

// Register adds the routes.
func (h Pages) Register(site *app.Site) {
	user := site.SignedIn()
	user.GET("/chat", h.chatPage)
	user.POST("/chat", h.sendMessage)
	user.GET("/chat/events", h.events)
	user.GET("/chat/:id", h.chatPage)
	user.POST("/chat/:id", h.sendMessage)
	user.POST("/runs/:id/retry", h.retryRun)
	user.POST("/runs/:id/cancel", h.cancelRun)
}

// ownConversation is for the chat, which is the requester's alone. Staff read a conversation beside its calls.
func (h Pages) ownConversation(ctx context.Context, actor approval.Actor, id string) (inbox.Transcript, error) {
	t, err := h.Inbox.Conversation(ctx, actor, id)
	if approval.CodeOf(err) == approval.NotFound || err == nil && !t.BelongsTo(actor.Email) {
		return inbox.Transcript{}, approval.Errorf(approval.NotFound, "You have no such conversation.")
	}
	return t, err
}

func (h Pages) chatPage(c *app.Context) error { return h.showChat(c, http.StatusOK, newComposer(c)) }

func newComposer(c *app.Context) templates.ComposerView {
	return templates.ComposerView{URL: view.ChatPath(c.Param("id")), Key: rand.Text()}
}

func (h Pages) showChat(c *app.Context, status int, composer templates.ComposerView) error {
	id := c.Param("id")
	v := templates.ChatView{Composer: composer, OnList: c.QueryParams().Has("list")}
	fill := h.fillConversation
	if id == "" {
		fill = fillNewChat
	}
	if err := fill(c, &v); err != nil {
		return err
	}
	conversations, err := h.Inbox.Conversations(c.Ctx(), c.Actor)
	if err != nil {
		return err
	}
	for _, other := range conversations {
		v.Conversations = append(v.Conversations, templates.ConversationRow{
			URL: view.ChatPath(other.ID), Title: other.Title, Agent: c.Policy.AgentTitle(other.Agent), At: other.UpdatedAt, Current: other.ID == id,
		})
	}
	if h.Demo != nil {
		v.Suggestions, v.Notice = h.Demo.Suggestions, h.Demo.Notice
	}
	return c.Page(status, templates.Page{
		Title: "Chat", Section: templates.SectionChat, Panes: true,
		Styles: []string{"panes.css", "chat.css"}, Scripts: []string{"live.js", "chat.js"},
	}, templates.Chat(v))
}

func fillNewChat(c *app.Context, v *templates.ChatView) error {
	agents, _ := c.Policy.AgentsOf(c.Actor)
	if len(agents) == 0 {
		return approval.Errorf(approval.Forbidden, "None of your roles may chat with an agent.")
	}
	chosen := agents[max(0, slices.Index(agents, c.FormValue("agent")))]
	for _, name := range agents {
		v.Agents = append(v.Agents, templates.Tab{Label: c.Policy.AgentTitle(name), URL: "/chat?agent=" + url.QueryEscape(name), Current: name == chosen})
	}
	v.Title, v.Agent, v.Composer.Agent = "New chat", c.Policy.AgentTitle(chosen), chosen
	v.Live = templates.Live{Stream: "/chat/events", Page: c.Request().URL.RequestURI()}
	return nil
}

func (h Pages) fillConversation(c *app.Context, v *templates.ChatView) error {
	t, err := h.ownConversation(c.Ctx(), c.Actor, c.Param("id"))
	if err != nil {
		return err
	}
	v.Title, v.Conversation, v.Warning = t.Title, new(conversationView(c.Policy, t)), composerWarning(c.Policy, t)
	v.Draft, v.StopURL = h.draftOf(c.Policy, t.Conversation), stopURL(t)
	v.Live = templates.Live{Stream: "/chat/events?conversation=" + url.QueryEscape(t.ID), Page: view.ChatPath(t.ID)}
	return nil
}

func (h Pages) draftOf(p *policy.Snapshot, c approval.Conversation) templates.Entry {
	return templates.Entry{Agent: p.AgentTitle(c.Agent), Text: h.Hub.DraftOf(c.ID)}
}

func (h Pages) sendMessage(c *app.Context) error {
	run, err := h.send(c)
	composer, status := newComposer(c), http.StatusOK
	switch refusal, refused := app.RefusalOf(err); {
	case refusal != nil:
		composer.Text, composer.Error, status = c.Posted("message"), refusal.Message, refused
		composer.Key = cmp.Or(c.Posted("key"), composer.Key)
	case err != nil:
		return err
	case !c.FromHTMX():
		return c.GoTo(view.ChatPath(run.ConversationID))
	}
	if c.FromHTMX() {
		return c.Part(status, templates.Composer(composer))
	}
	return h.showChat(c, status, composer)
}

func (h Pages) send(c *app.Context) (approval.Run, error) {
	ctx, actor, form := c.Ctx(), c.Actor, c.Request().PostForm
	m := conversation.Message{Agent: form.Get("agent"), ConversationID: c.Param("id"), Text: form.Get("message")}
	if key := form.Get("key"); key != "" {
		// Going back to a form and typing something else is a new message.
		m.IdempotencyKey = approval.Hash(key, m.Agent, m.ConversationID, m.Text)
	}
	if m.ConversationID != "" && !form.Has("warned") {
		t, err := h.ownConversation(ctx, actor, m.ConversationID)
		if err != nil {
			return approval.Run{}, err
		}
		if composerWarning(c.Policy, t) != "" {
			return approval.Run{}, approval.Errorf(approval.Conflict, "Not sent, since a request is waiting. To withdraw it, send your message again.")
		}
	}
	return h.Conversations.Send(ctx, actor, m)
}

func (h Pages) retryRun(c *app.Context) error { return h.changeRun(c, h.Conversations.Retry) }

func (h Pages) cancelRun(c *app.Context) error { return h.changeRun(c, h.Conversations.Cancel) }

func (h Pages) changeRun(c *app.Context, change func(context.Context, approval.Actor, string) (approval.Run, error)) error {
	ctx, actor := c.Ctx(), c.Actor
	run, err := h.Inbox.Run(ctx, actor, c.Param("id"))
	if err != nil {
		return err
	}
	switch _, err = change(ctx, actor, run.ID); approval.CodeOf(err) {
	case approval.Conflict: // the conversation has moved on, which the chat will show
		err = nil
	case approval.OverBudget:
		err = c.Flash(templates.Bad, err.Error())
	}
	if err != nil {
		return err
	}
	if c.FromHTMX() {
		return c.NoContent(http.StatusNoContent) // the page stays, with whatever is typed in it
	}
	return c.GoTo(view.ChatPath(run.ConversationID))
}
