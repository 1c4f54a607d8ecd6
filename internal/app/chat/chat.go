// Package chat is the pages on which a requester talks to an agent, and follows their requests.
package chat

import (
	"context"
	"net/http"
	"slices"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/conversation"
	"countersign/internal/engine"
	"countersign/internal/inbox"
	"countersign/internal/live"
	"countersign/web/templates"
)

// Pages serves the chat.
type Pages struct {
	Inbox         *inbox.Inbox
	Engine        *engine.Engine
	Conversations *conversation.Service
	Hub           *live.Hub
	Demo          *app.Demo // nil outside the demo
}

// Register adds the routes.
func (h Pages) Register(site *app.Site) {
	site.Public().GET("/embed.js", embedScript)
	site.Public().GET("/embed/:agent", embedFrame)
	user := site.Requesters()
	user.GET("/chat", h.chatPage)
	user.POST("/chat", h.sendMessage)
	user.GET("/chat/events", h.events)
	user.GET("/chat/:id", h.chatPage)
	user.POST("/chat/:id", h.sendMessage)
	user.POST("/chat/:id/seen", h.markSeen)
	user.POST("/runs/:id/retry", h.retryRun)
	user.POST("/runs/:id/cancel", h.cancelRun)
	user.POST("/calls/:id/withdraw", h.withdraw)
	user.POST("/calls/:id/answer", h.answer)
}

func (h Pages) chatPage(c *app.Context) error { return h.showChat(c, http.StatusOK, newComposer(c)) }

func (h Pages) showChat(c *app.Context, status int, composer templates.ComposerView) error {
	at := placeOf(c, c.Param("id"))
	v := templates.ChatView{Composer: composer, OnList: c.QueryParams().Has("list"), ListURL: listURL(at.after)}
	v.Live = templates.Live{Stream: at.streamURL(), Page: at.url()}
	fill := h.fillConversation
	if at.id == "" {
		fill = fillNewChat
	}
	err := fill(c, at, &v)
	if err != nil {
		return err
	}
	if v.List, err = h.list(c.Ctx(), readerOf(c), at); err != nil {
		return err
	}
	if c.Embedded() { // a first visit has no list to show
		v.News, v.OnList = new(h.news(v.List)), v.OnList && len(v.List.Rows) > 0
	}
	if h.Demo != nil {
		v.Suggestions, v.Notice = h.Demo.Suggestions, h.Demo.Notice
	}
	return c.Page(status, templates.Page{
		Title: "Chat", Section: templates.SectionChat, Panes: true,
		Styles: []string{"panes.css", "chat.css"}, Scripts: []string{"live.js", "hold.js", "in-place.js", "chat.js", "composer.js"},
	}, templates.Chat(v))
}

func fillNewChat(c *app.Context, _ place, v *templates.ChatView) error {
	agents, _ := c.Policy.AgentsOf(c.Actor)
	if len(agents) == 0 {
		return approval.Errorf(approval.Forbidden, "None of your roles may chat with an agent.")
	}
	chosen := agents[max(0, slices.Index(agents, c.FormValue("agent")))]
	for _, name := range agents {
		v.Agents = append(v.Agents, templates.Tab{Label: c.Policy.AgentTitle(name), URL: view.Link("/chat", "agent", name), Current: name == chosen})
	}
	v.Title, v.Agent, v.Composer.Agent = "New chat", c.Policy.AgentTitle(chosen), chosen
	v.Live.Page = c.Request().URL.RequestURI()
	if c.Request().Method == http.MethodPost {
		v.Live.Page = view.Link("/chat", "agent", chosen)
	}
	return nil
}

func (h Pages) fillConversation(c *app.Context, at place, v *templates.ChatView) error {
	draft := h.Hub.DraftOf(at.id) // first, so that the words are never ahead of the cards
	read, err := h.read(c.Ctx(), readerOf(c), at)
	if err != nil {
		return err
	}
	v.Title, v.Conversation, v.Draft, v.Composer.Leave = read.Title, &read, templates.Entry{Agent: read.Agent, Text: draft}, at.before > 0
	return nil
}

// read returns a conversation for a page or its stream. Whoever is shown its latest part has seen its news. A guest's
// frame says so itself: a stream may outlast its reader by seconds or minutes, and their badge is all that tells them.
func (h Pages) read(ctx context.Context, r reader, at place) (templates.ConversationView, error) {
	chat, excerpt, err := h.Inbox.ChatExcerpt(ctx, r.actor, at.id, at.before)
	v := r.conversation(chat, excerpt, at)
	switch {
	case err != nil || excerpt.Later || !chat.Unseen:
	case r.actor.Guest != nil:
		v.SeenURL = view.Link(view.ChatPath(chat.ID)+"/seen", "news", newsMark(chat))
	default:
		err = h.Conversations.MarkSeen(ctx, r.actor, chat.Conversation)
	}
	return v, err
}
