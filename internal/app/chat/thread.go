package chat

import (
	"fmt"
	"slices"
	"strconv"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/inbox"
	"countersign/web/templates"
)

func threadID(c approval.Call) string { return "thread-" + c.ID }

// thread returns a call's comments, with the form for an answer. The query goes on that form's address.
func (r reader) thread(c approval.Call, query string) templates.Thread {
	if len(c.Comments) == 0 {
		return templates.Thread{}
	}
	v := templates.Thread{ID: threadID(c), URL: view.CallPath(c.ID) + "/answer" + query, Closed: c.Decision != approval.Pending}
	v.Comments = view.Comments(c, r.actor.ID())
	for _, comment := range v.Comments {
		if comment.Asked {
			v.Questions++
		}
	}
	// Each answer has a draft of its own, so one that has arrived does not come back into the field.
	draft := fmt.Sprint("answer ", c.ID, " ", len(c.Comments)-v.Questions)
	v.Answer = templates.Input{ID: "answer-" + c.ID, Name: "text", Draft: draft, Required: true, Label: "Your answer"}
	switch {
	case v.Closed:
		v.Answer.Label, v.Answer.Hint = "Your answer was not sent", "This request is no longer waiting. You can still copy what you wrote."
	case c.AwaitsAnswer():
		v.News = " A person asks: " + c.Comments[len(c.Comments)-1].Text
		v.Answer.Hint = "It goes to the people who review your request, not to the AI. Your request keeps waiting."
	default:
		v.Answer.Label = "Add to your answer"
	}
	return v
}

// answer adds the requester's comment. A refusal leads to the request's page, with the text.
func (h Pages) answer(c *app.Context) error {
	call, err := h.ownCall(c)
	if err != nil {
		return err
	}
	// The same words to the same question are one answer, from whichever page they come.
	key := approval.Hash(call.ID, c.Posted("questions"), c.Posted("text"))
	_, err = h.Engine.Comment(c.Ctx(), c.Actor, call.ID, c.Posted("text"), key)
	switch refusal, status := app.RefusalOf(err); {
	case refusal != nil:
		return h.ShowRequest(c, status, whyNotAnswered(refusal))
	case err != nil:
		return err
	case cameFromChat(c) && call.ConversationID != "":
		return c.GoTo(view.ChatPath(call.ConversationID) + "#" + threadID(call))
	}
	return c.GoTo(readerOf(c).row(call).URL)
}

func whyNotAnswered(refusal *approval.Error) *approval.Error {
	why := refusal.Message
	switch refusal.Code {
	case approval.AlreadyDecided:
		why = "This request was already decided or withdrawn."
	case approval.TooLate:
		why = "This request has expired."
	}
	return &approval.Error{Code: approval.Conflict, Message: "Your answer was not sent. " + why}
}

// unanswered returns the calls of a chat that have a question for the requester.
func unanswered(chat inbox.Chat) []approval.Call {
	return slices.DeleteFunc(slices.Clone(chat.Waiting), func(c approval.Call) bool { return !c.AwaitsAnswer() })
}

// questionsMark stands in a form for the questions that wait in a chat. It is empty if none does.
func questionsMark(chat inbox.Chat) (mark string) {
	for _, c := range unanswered(chat) {
		mark = approval.Hash(mark, c.ID, strconv.Itoa(len(c.Comments)))
	}
	return mark
}
