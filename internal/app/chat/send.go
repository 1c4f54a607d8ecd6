package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/conversation"
	"countersign/web/templates"
)

func newComposer(c *app.Context) templates.ComposerView {
	return templates.ComposerView{URL: view.ChatPath(c.Param("id")), Key: rand.Text()}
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
		chat, err := h.Inbox.Chat(ctx, actor, m.ConversationID)
		if err != nil {
			return approval.Run{}, err
		}
		if composerWarning(c.Policy, chat) != "" {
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
