// Package chat is the pages on which a requester talks to an agent, and follows their requests.
package chat

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/conversation"
	"countersign/internal/engine"
	"countersign/internal/inbox"
	"countersign/internal/live"
	"countersign/internal/policy"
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
	user := site.SignedIn()
	user.GET("/chat", h.chatPage)
	user.POST("/chat", h.sendMessage)
	user.GET("/chat/events", h.events)
	user.GET("/chat/:id", h.chatPage)
	user.POST("/chat/:id", h.sendMessage)
	user.POST("/runs/:id/retry", h.retryRun)
	user.POST("/runs/:id/cancel", h.cancelRun)
	user.POST("/calls/:id/withdraw", h.withdraw)
}

func (h Pages) chatPage(c *app.Context) error { return h.showChat(c, http.StatusOK, newComposer(c)) }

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
	before := view.Before(c.QueryParam("before"))
	chat, excerpt, err := h.Inbox.ChatExcerpt(c.Ctx(), c.Actor, c.Param("id"), before)
	if err != nil {
		return err
	}
	v.Title, v.Conversation = chat.Title, new(readerOf(c).conversation(chat, excerpt))
	v.Draft, v.StopURL, v.Warning = h.draftOf(c.Policy, chat.Conversation), stopURL(chat), composerWarning(c.Policy, chat)
	v.Live = templates.Live{Stream: "/chat/events?conversation=" + url.QueryEscape(chat.ID), Page: pathBefore(chat.ID, before)}
	if before > 0 {
		v.Live.Stream, v.Composer.Leave = v.Live.Stream+"&before="+strconv.Itoa(before), true
	}
	return nil
}

// pathBefore returns the address of a conversation's messages before the given one, or of its latest for 0.
func pathBefore(id string, before int) string {
	if before == 0 {
		return view.ChatPath(id)
	}
	return view.ChatPath(id) + "?before=" + strconv.Itoa(before)
}

func (h Pages) draftOf(p *policy.Snapshot, c approval.Conversation) templates.Entry {
	return templates.Entry{Agent: p.AgentTitle(c.Agent), Text: h.Hub.DraftOf(c.ID)}
}
