package inbox

import (
	"net/http"
	"slices"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/engine"
)

func postedDecision(c *app.Context, action approval.Action) engine.NewReview {
	form := c.Request().PostForm
	return engine.NewReview{Action: action, Revision: view.Revision(form.Get("revision")), Reason: form.Get("reason"), Note: form.Get("note")}
}

func postedFinding(c *app.Context) engine.NewFinding {
	return engine.NewFinding{Outcome: approval.Outcome(c.Posted("outcome")), Reason: c.Posted("reason"), Note: c.Posted("note")}
}

func (h Pages) decideCall(c *app.Context) error {
	action := c.Posted("action")
	switch action {
	case "reread", checkStanding:
		return h.showCall(c, http.StatusOK, nil)
	case approveStanding:
		return h.approveStanding(c)
	}
	return h.changeCall(c, h.showCall, func() (approval.Call, error) {
		return h.decide(c, postedDecision(c, approval.Action(action)))
	})
}

func (h Pages) decide(c *app.Context, review engine.NewReview) (approval.Call, error) {
	if review.Action != approval.Reject {
		if err := h.requireWarningRead(c); err != nil {
			return approval.Call{}, err
		}
	}
	return h.Engine.Decide(c.Ctx(), c.Actor, c.Param("id"), review)
}

func (h Pages) settleCall(c *app.Context) error {
	return h.changeCall(c, h.showCall, func() (approval.Call, error) {
		return h.Engine.Settle(c.Ctx(), c.Actor, c.Param("id"), postedFinding(c))
	})
}

// changeCall makes a change and leads on: a requester to their page,
// a reviewer to the next call of the list. The function again shows a refusal.
func (h Pages) changeCall(c *app.Context, again func(*app.Context, int, *approval.Error) error, change func() (approval.Call, error)) error {
	actor, p := c.Actor, placeOf(c)
	// The list is read first, while the call still has its place in it, and with the call that moves up into the page.
	filter := p.CallFilter
	filter.Limit++
	list, err := h.Inbox.CallStamps(c.Ctx(), actor, filter)
	if err != nil {
		return err
	}
	call, err := change()
	if refusal, status := app.RefusalOf(err); refusal != nil {
		return again(c, status, refusal)
	} else if err != nil {
		return err
	}
	switch next, ok := callAfter(list.Stamps, call.ID); {
	case call.OwnedBy(actor) && !c.Policy.Roles.Reviews(actor), !app.HasInbox(c.Policy, actor):
		return c.GoTo(view.CallPath(call.ID))
	case ok:
		return c.GoTo(p.url(view.CallPath(next), "last", call.ID))
	}
	return c.GoTo(p.from("").url("/inbox", "last", call.ID))
}

// callAfter returns the call that follows one in a list, starting over at the end.
func callAfter(list []approval.Stamp, id string) (next string, ok bool) {
	if len(list) == 0 {
		return "", false
	}
	at := slices.IndexFunc(list, func(s approval.Stamp) bool { return s.ID == id })
	next = list[(at+1)%len(list)].ID
	return next, next != id
}
