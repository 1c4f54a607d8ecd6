package inbox

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/web/templates"
)

// revisionIn reads the revision that a page showed. Without one it is the first, as in the API.
func revisionIn(text string) int {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	return 1
}

func postedDecision(c *app.Context, action approval.Action) engine.NewReview {
	form := c.Request().PostForm
	return engine.NewReview{Action: action, Revision: revisionIn(form.Get("revision")), Reason: form.Get("reason"), Note: form.Get("note")}
}

func postedFinding(c *app.Context) engine.NewFinding {
	return engine.NewFinding{Outcome: approval.Outcome(c.Posted("outcome")), Reason: c.Posted("reason"), Note: c.Posted("note")}
}

func (h Pages) decideCall(c *app.Context) error {
	action := c.Posted("action")
	if action == "reread" {
		return h.showCall(c, http.StatusOK, nil)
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
// a reviewer to the next call of the list. A refusal is shown by again.
func (h Pages) changeCall(c *app.Context, again func(*app.Context, int, *approval.Error) error, change func() (approval.Call, error)) error {
	actor, p := c.Actor, placeOf(c)
	// The list is read first, while the call still has its place in it.
	list, err := h.Inbox.CallStamps(c.Ctx(), actor, p.CallFilter)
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
	case call.BelongsTo(actor.Email) && !c.Policy.Roles.MayApproveAny(actor.Roles), !app.HasInbox(c.Policy, actor):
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

// rejectSeveral rejects each chosen call by itself, so one that a colleague has decided stops no other.
func (h Pages) rejectSeveral(c *app.Context) error {
	picks := c.Request().PostForm["call"]
	if len(picks) == 0 || len(picks) > 2*pageSize {
		return h.showInbox(c, http.StatusBadRequest,
			approval.Errorf(approval.BadRequest, "Select from 1 to %d requests.", 2*pageSize).At("reason"))
	}
	var refused []string
	for _, pick := range picks {
		id, revision, _ := strings.Cut(pick, " ")
		d := postedDecision(c, approval.Reject)
		d.Revision = revisionIn(revision)
		_, err := h.Engine.Decide(c.Ctx(), c.Actor, id, d)
		switch refusal, status := app.RefusalOf(err); {
		case errorAt(refusal, "reason") != "":
			return h.showInbox(c, status, refusal)
		case approval.CodeOf(err) == approval.Unavailable: // the rest stay selected, with the reason
			return h.showInbox(c, status, approval.Errorf(approval.Unavailable, "%s", refusal.Message).At("reason"))
		case refusal != nil:
			refused = append(refused, refusal.Message)
		case err != nil:
			return err
		}
	}
	tone, text := templates.Good, "Rejected "+view.Count(len(picks), "request")+"."
	if len(refused) > 0 {
		tone = templates.Warn
		text = fmt.Sprintf("Rejected %d of %d. %s", len(picks)-len(refused), len(picks), strings.Join(slices.Compact(refused), " "))
	}
	if err := c.Flash(tone, text); err != nil {
		return err
	}
	return c.GoTo(placeOf(c).from("").url("/inbox"))
}
