package inbox

import (
	"strconv"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/web/templates"
)

// comment stays on the call, which is still to be decided.
func (h Pages) comment(c *app.Context) error {
	id, text := c.Param("id"), c.Posted("text")
	call, err := h.Engine.Comment(c.Ctx(), c.Actor, id, text, approval.Hash(id, c.Posted("written"), text))
	if refusal, status := app.RefusalOf(err); refusal != nil {
		return h.refuseComment(c, status, refusal)
	} else if err != nil {
		return err
	}
	return c.GoTo(placeOf(c).url(view.CallPath(call.ID)) + "#comments")
}

// refuseComment shows the form again with what was typed, even if the call takes no more comments.
func (h Pages) refuseComment(c *app.Context, status int, refusal *approval.Error) error {
	r := readerOf(c)
	v, in, err := h.openCall(c)
	if err != nil {
		return err
	}
	notSent := approval.Errorf(refusal.Code, "What you wrote was not sent. %s", refusal.Message)
	if r.isCustomerOf(in.Call) {
		return h.Requester.ShowRequest(c, status, notSent)
	}
	form := r.commentForm(in.Call)
	form.Open, form.Text.Autofocus = true, true
	form.Text.Value, form.Text.Error = c.Posted("text"), notSent.Message
	if !in.CanComment {
		form.Send, form.Text.Hint = "", "You can still copy it."
	}
	v.Call.CommentForm = form
	v.Actions.Words, v.Actions.Offer = r.wordsFor(in, nil, nil), r.offerView(in, nil, nil)
	return h.renderBesideList(c, status, v.Call.CallRow, v)
}

func (r reader) commentForm(c approval.Call) *templates.CommentForm {
	written := 0
	for _, comment := range c.Comments {
		if comment.By == r.actor.Email {
			written++
		}
	}
	v := &templates.CommentForm{
		URL: r.url(view.CallPath(c.ID) + "/ask"), Written: written, Opener: "Ask the requester", Send: "Send question",
		Text: templates.Input{
			ID: "comment-text", Name: "text", Label: "Your question to " + c.Requester, Required: true,
			Hint:  "The requester sees it, with your email address. The AI model does not. It decides nothing and moves no deadline.",
			Draft: c.ID + " comment " + strconv.Itoa(written), // so that it lasts until it is sent
		},
	}
	if c.OwnedBy(r.actor) {
		v.Open, v.Opener, v.Send = c.AwaitsAnswer(), "Answer", "Send answer"
		v.Text.Label, v.Text.Hint = "Your answer", "The reviewers see it. The AI model does not. Your request keeps waiting."
	}
	return v
}

func askLabel(c approval.Call) string {
	if c.HasAnswer() {
		return "Read the answer"
	}
	return "Ask"
}
