package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"countersign/internal/approval"
	"countersign/internal/conversation"
	"countersign/internal/inbox"
	"countersign/internal/live"
	"countersign/web/templates"
)

func (a *App) chatRoutes(r routes) {
	r.user.GET("/chat", a.chatPage)
	r.user.POST("/chat", a.sendMessage)
	r.user.GET("/chat/events", a.chatEvents)
	r.user.GET("/chat/:id", a.chatPage)
	r.user.POST("/chat/:id", a.sendMessage)
	r.user.POST("/runs/:id/retry", a.retryRun)
	r.user.POST("/runs/:id/cancel", a.cancelRun)
}

func chatPath(conversationID string) string {
	if conversationID == "" {
		return "/chat"
	}
	return "/chat/" + url.PathEscape(conversationID)
}

// ownConversation is for the chat, which is the requester's alone. Staff read a conversation beside its calls.
func (a *App) ownConversation(ctx context.Context, actor approval.Actor, id string) (inbox.Transcript, error) {
	t, err := a.Inbox.Conversation(ctx, actor, id)
	if approval.CodeOf(err) == approval.NotFound || err == nil && !t.BelongsTo(actor.Email) {
		return inbox.Transcript{}, approval.Errorf(approval.NotFound, "You have no such conversation.")
	}
	return t, err
}

func (a *App) chatPage(c echo.Context) error { return a.showChat(c, http.StatusOK, newComposer(c)) }

func newComposer(c echo.Context) templates.ComposerView {
	return templates.ComposerView{URL: chatPath(c.Param("id")), Key: rand.Text()}
}

func (a *App) showChat(c echo.Context, status int, composer templates.ComposerView) error {
	id := c.Param("id")
	v := templates.ChatView{Composer: composer, OnList: c.QueryParams().Has("list")}
	fill := a.fillConversation
	if id == "" {
		fill = a.fillNewChat
	}
	if err := fill(c, &v); err != nil {
		return err
	}
	conversations, err := a.Inbox.Conversations(c.Request().Context(), actorOf(c))
	if err != nil {
		return err
	}
	for _, other := range conversations {
		v.Conversations = append(v.Conversations, templates.ConversationRow{
			URL: chatPath(other.ID), Title: other.Title, Agent: a.agentTitle(other.Agent), At: other.UpdatedAt, Current: other.ID == id,
		})
	}
	if a.Demo != nil {
		v.Suggestions, v.Notice = a.Demo.Suggestions, a.Demo.Notice
	}
	return a.render(c, status, templates.Page{
		Title: "Chat", Section: templates.SectionChat, Panes: true,
		Styles: []string{"panes.css", "chat.css"}, Scripts: []string{"live.js", "chat.js"},
	}, templates.Chat(v))
}

func (a *App) fillNewChat(c echo.Context, v *templates.ChatView) error {
	agents, _ := a.agentsOf(actorOf(c))
	if len(agents) == 0 {
		return approval.Errorf(approval.Forbidden, "None of your roles may chat with an agent.")
	}
	chosen := agents[max(0, slices.Index(agents, c.FormValue("agent")))]
	for _, name := range agents {
		v.Agents = append(v.Agents, templates.Tab{Label: a.agentTitle(name), URL: "/chat?agent=" + url.QueryEscape(name), Current: name == chosen})
	}
	v.Title, v.Agent, v.Composer.Agent = "New chat", a.agentTitle(chosen), chosen
	v.Live = templates.Live{Stream: "/chat/events", Page: c.Request().URL.RequestURI()}
	return nil
}

func (a *App) fillConversation(c echo.Context, v *templates.ChatView) error {
	t, err := a.ownConversation(c.Request().Context(), actorOf(c), c.Param("id"))
	if err != nil {
		return err
	}
	v.Title, v.Thread, v.Warning = t.Title, new(a.threadView(t)), a.composerWarning(t)
	v.Draft, v.StopURL = a.draftOf(t.Conversation), stopURL(t)
	v.Live = templates.Live{Stream: "/chat/events?conversation=" + url.QueryEscape(t.ID), Page: chatPath(t.ID)}
	return nil
}

func (a *App) draftOf(c approval.Conversation) templates.Entry {
	return templates.Entry{Agent: a.agentTitle(c.Agent), Text: a.Hub.DraftOf(c.ID)}
}

func (a *App) sendMessage(c echo.Context) error {
	run, err := a.send(c)
	composer, status := newComposer(c), http.StatusOK
	switch refusal, refused := refusalOf(err); {
	case refusal != nil:
		composer.Text, composer.Error, status = c.Request().PostFormValue("message"), refusal.Message, refused
		composer.Key = cmp.Or(c.Request().PostFormValue("key"), composer.Key)
	case err != nil:
		return err
	case !fromHTMX(c):
		return redirect(c, chatPath(run.ConversationID))
	}
	if fromHTMX(c) {
		return writeHTML(c, status, templates.Composer(composer))
	}
	return a.showChat(c, status, composer)
}

func (a *App) send(c echo.Context) (approval.Run, error) {
	ctx, actor, form := c.Request().Context(), actorOf(c), c.Request().PostForm
	m := conversation.Message{Agent: form.Get("agent"), ConversationID: c.Param("id"), Text: form.Get("message")}
	if key := form.Get("key"); key != "" {
		// Going back to a form and typing something else is a new message.
		m.IdempotencyKey = approval.Hash(key, m.Agent, m.ConversationID, m.Text)
	}
	if m.ConversationID != "" && !form.Has("warned") {
		t, err := a.ownConversation(ctx, actor, m.ConversationID)
		if err != nil {
			return approval.Run{}, err
		}
		if a.composerWarning(t) != "" {
			return approval.Run{}, approval.Errorf(approval.Conflict, "Not sent, since a request is waiting. To withdraw it, send your message again.")
		}
	}
	return a.Conversations.Send(ctx, actor, m)
}

func (a *App) retryRun(c echo.Context) error { return a.changeRun(c, a.Conversations.Retry) }

func (a *App) cancelRun(c echo.Context) error { return a.changeRun(c, a.Conversations.Cancel) }

func (a *App) changeRun(c echo.Context, change func(context.Context, approval.Actor, string) (approval.Run, error)) error {
	ctx, actor := c.Request().Context(), actorOf(c)
	run, err := a.Inbox.Run(ctx, actor, c.Param("id"))
	if err != nil {
		return err
	}
	switch _, err = change(ctx, actor, run.ID); approval.CodeOf(err) {
	case approval.Conflict: // the conversation has moved on, which the chat will show
		err = nil
	case approval.OverBudget:
		err = a.flash(c, templates.Bad, err.Error())
	}
	if err != nil {
		return err
	}
	if fromHTMX(c) {
		return c.NoContent(http.StatusNoContent) // the page stays, with whatever is typed in it
	}
	return redirect(c, chatPath(run.ConversationID))
}

func (a *App) chatEvents(c echo.Context) error {
	actor := actorOf(c)
	var feeds []feed
	// Most who chat are customers, whom the reviewers' comings and goings do not concern.
	if a.hasInbox(actor) || a.placesStops(actor) {
		feeds = append(feeds, a.countsFeed(actor, place{}, nil))
	}
	if id := c.QueryParam("conversation"); id != "" {
		t, err := a.ownConversation(c.Request().Context(), actor, id)
		if approval.CodeOf(err) == approval.NotFound {
			return startEvents(c).reload()
		} else if err != nil {
			return err
		}
		feeds = append(feeds, a.threadFeed(actor, t.ID), a.draftFeed(t.Conversation))
	}
	return a.stream(c, feeds...)
}

func (a *App) threadFeed(actor approval.Actor, id string) feed {
	return feed{topics: []live.Topic{live.Conversation(id)}, parts: func(ctx context.Context) ([]templ.Component, error) {
		t, err := a.ownConversation(ctx, actor, id)
		if err != nil {
			return nil, err
		}
		return []templ.Component{templates.Thread(a.threadView(t)), templates.Stop(stopURL(t)), templates.ComposerWarning(a.composerWarning(t))}, nil
	}}
}

func (a *App) draftFeed(c approval.Conversation) feed {
	return feed{topics: []live.Topic{live.Draft(c.ID)}, parts: func(context.Context) ([]templ.Component, error) {
		return []templ.Component{templates.Draft(a.draftOf(c))}, nil
	}}
}
