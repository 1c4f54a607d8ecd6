package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/conversation"
	"countersign/internal/engine"
	"countersign/web/templates"
)

func newComposer(c *app.Context) templates.ComposerView {
	return templates.ComposerView{URL: view.ChatPath(c.Param("id")), Key: rand.Text()}
}

func (h Pages) sendMessage(c *app.Context) error {
	run, err := h.send(c)
	refusal, status := app.RefusalOf(err)
	switch {
	case err == nil && c.FromHTMX():
		return c.Part(http.StatusOK, templates.ComposerAnswer(templates.SendAnswer{ChatURL: view.ChatPath(run.ConversationID)}))
	case err == nil:
		// Chrome keeps even a no-store page for Back, with its message unsent, until a cookie changes.
		if err := c.SetSignedCookie("countersign_sent", run.ID, time.Minute); err != nil {
			return err
		}
		return c.GoTo(view.ChatPath(run.ConversationID))
	case refusal == nil:
		return err
	case refusal.Code == approval.Unavailable && c.FromHTMX():
		return err // an earlier try may have arrived, so the composer must not take this as "not sent"
	}
	answer, err := h.notSent(c, refusal)
	if err != nil {
		return err
	}
	if c.FromHTMX() {
		return c.Part(status, templates.ComposerAnswer(answer))
	}
	answer.Warning = templates.PauseWarning{} // the page has its own
	composer := newComposer(c)
	composer.Text, composer.Answer, composer.Key = c.Posted("message"), answer, cmp.Or(c.Posted("key"), composer.Key)
	return h.showChat(c, status, composer)
}

// whyNotSent speaks in the past tense, since the page goes on showing it after the cause has gone.
func whyNotSent(refusal *approval.Error) string {
	switch {
	case errors.Is(refusal, engine.ErrKeyReused):
		return "Not sent, since this message did arrive before you changed it. Look for it in your chats. To send this one too, press Send again."
	case refusal.Code == approval.Busy:
		return "Not sent, since the agent was still at work. Send it again once it has answered."
	}
	return refusal.Message
}

// notSent carries the warning itself, which a page without its stream has not been sent.
func (h Pages) notSent(c *app.Context, refusal *approval.Error) (templates.SendAnswer, error) {
	answer := templates.SendAnswer{Error: whyNotSent(refusal)}
	if !errors.Is(refusal, conversation.ErrWouldWithdraw) {
		return answer, nil
	}
	chat, err := h.Inbox.Chat(c.Ctx(), c.Actor, c.Param("id"))
	answer.Warning, answer.Asked = readerOf(c).composerWarning(chat), questionsMark(chat)
	if answer.Asked != "" {
		answer.Error = "Not sent, since a person is waiting for your answer. To withdraw your request instead, send your message again."
	}
	return answer, err
}

// send withdraws a request that has a question only at the second try, since the message may be its answer, typed here by habit.
func (h Pages) send(c *app.Context) (approval.Run, error) {
	m := postedMessage(c)
	if c.Posted("warned") != "" && m.ConversationID != "" {
		chat, err := h.Inbox.Chat(c.Ctx(), c.Actor, m.ConversationID)
		if err != nil {
			return approval.Run{}, err
		}
		if mark := questionsMark(chat); mark != "" && mark != c.Posted("asked") {
			m.MayWithdraw = func(string) bool { return false }
		}
	}
	return h.Conversations.Send(c.Ctx(), c.Actor, m)
}

func postedMessage(c *app.Context) conversation.Message {
	form := c.Request().PostForm
	m := conversation.Message{
		Agent: c.Posted("agent"), ConversationID: c.Param("id"), Text: c.Posted("message"),
		// The page's script names a message until it knows what became of it, however it is reworded meanwhile.
		IdempotencyKey: c.Posted("sending"),
		MayWithdraw: func(runID string) bool {
			return form.Has("warned") && (!form.Has("pause") || slices.Contains(form["pause"], runID))
		},
	}
	if key := c.Posted("key"); key != "" && m.IdempotencyKey == "" {
		// Going back to a form and typing something else is a new message.
		m.IdempotencyKey = approval.Hash(key, m.Agent, m.ConversationID, m.Text)
	}
	return m
}

func (h Pages) retryRun(c *app.Context) error { return h.changeRun(c, h.Conversations.Retry) }

func (h Pages) cancelRun(c *app.Context) error { return h.changeRun(c, h.Conversations.Cancel) }

func (h Pages) changeRun(c *app.Context, change func(context.Context, approval.Actor, string) (approval.Run, error)) error {
	ctx, actor := c.Ctx(), c.Actor
	run, err := h.Inbox.Run(ctx, actor, c.Param("id"))
	if err != nil {
		return err
	}
	// A form that is sent again must not act on a later try than it was drawn for.
	if seen := c.Posted("retries"); seen == "" || seen == strconv.Itoa(run.Retries) {
		_, err = change(ctx, actor, run.ID)
	}
	switch approval.CodeOf(err) {
	case approval.Conflict: // the conversation has moved on, which the chat will show
		err = nil
	case approval.OverBudget:
		if !c.Embedded() { // which shows a refusal on the page that it has
			err = c.Flash(templates.Bad, err.Error())
		}
	}
	if err != nil {
		return err
	}
	return c.GoTo(view.ChatPath(run.ConversationID))
}
