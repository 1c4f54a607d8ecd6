package app

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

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

func postedDecision(c echo.Context, action approval.Action) engine.NewReview {
	form := c.Request().PostForm
	return engine.NewReview{Action: action, Revision: revisionIn(form.Get("revision")), Reason: form.Get("reason"), Note: form.Get("note")}
}

func (a *App) decideCall(c echo.Context) error {
	action := c.Request().PostFormValue("action")
	if action == "reread" {
		return a.showCall(c, http.StatusOK, nil)
	}
	return a.changeCall(c, a.showCall, func() (approval.Call, error) {
		return a.Engine.Decide(c.Request().Context(), actorOf(c), c.Param("id"), postedDecision(c, approval.Action(action)))
	})
}

func (a *App) settleCall(c echo.Context) error {
	form := c.Request().PostForm
	return a.changeCall(c, a.showCall, func() (approval.Call, error) {
		return a.Engine.Settle(c.Request().Context(), actorOf(c), c.Param("id"), approval.Outcome(form.Get("outcome")), form.Get("reason"))
	})
}

// withdrawCall withdraws a call from outside, or the pause that a run's call is part of.
func (a *App) withdrawCall(c echo.Context) error {
	ctx, actor := c.Request().Context(), actorOf(c)
	return a.changeCall(c, a.showCall, func() (approval.Call, error) {
		call, err := a.Inbox.Call(ctx, actor, c.Param("id"))
		switch {
		case err != nil:
		case call.RunID == "":
			_, err = a.Engine.Withdraw(ctx, actor, call.ID)
		case call.Decision != approval.Pending:
			err = approval.Errorf(approval.Conflict, "It is too late to withdraw this request: it is already %s.", call.Decision)
		default:
			_, err = a.Conversations.Dismiss(ctx, actor, call.RunID)
		}
		return call, err
	})
}

// changeCall makes a change and leads on: back to the chat that it was made in,
// or to the next call of the list. A refusal is shown by again.
func (a *App) changeCall(c echo.Context, again func(echo.Context, int, *approval.Error) error, change func() (approval.Call, error)) error {
	actor, p := actorOf(c), placeOf(c)
	// The list is read first, while the call still has its place in it.
	list, err := a.Inbox.Calls(c.Request().Context(), actor, p.CallFilter)
	if err != nil {
		return err
	}
	call, err := change()
	if refusal, status := refusalOf(err); refusal != nil {
		return again(c, status, refusal)
	} else if err != nil {
		return err
	}
	switch next, ok := callAfter(list.Calls, call.ID); {
	case c.QueryParam("from") == "chat":
		return redirect(c, chatPath(call.ConversationID))
	case !a.hasInbox(actor):
		return redirect(c, callPath(call.ID))
	case ok:
		return redirect(c, p.url(callPath(next), "last", call.ID))
	}
	return redirect(c, p.from("").url("/inbox", "last", call.ID))
}

// callAfter returns the call that follows one in a list, starting over at the end.
func callAfter(list []approval.Call, id string) (next string, ok bool) {
	if len(list) == 0 {
		return "", false
	}
	at := slices.IndexFunc(list, func(c approval.Call) bool { return c.ID == id })
	next = list[(at+1)%len(list)].ID
	return next, next != id
}

// rejectSeveral rejects each chosen call by itself, so one that a colleague has decided stops no other.
func (a *App) rejectSeveral(c echo.Context) error {
	picks := c.Request().PostForm["call"]
	if len(picks) == 0 || len(picks) > 2*inboxPageSize {
		return a.showInbox(c, http.StatusBadRequest,
			approval.Errorf(approval.BadRequest, "Select from 1 to %d requests.", 2*inboxPageSize).At("reason"))
	}
	var refused []string
	for _, pick := range picks {
		id, revision, _ := strings.Cut(pick, " ")
		d := postedDecision(c, approval.Reject)
		d.Revision = revisionIn(revision)
		_, err := a.Engine.Decide(c.Request().Context(), actorOf(c), id, d)
		switch refusal, status := refusalOf(err); {
		case errorAt(refusal, "reason") != "":
			return a.showInbox(c, status, refusal)
		case refusal != nil:
			refused = append(refused, refusal.Message)
		case err != nil:
			return err
		}
	}
	tone, text := templates.Good, "Rejected "+countOf(len(picks), "request")+"."
	if len(refused) > 0 {
		tone = templates.Warn
		text = fmt.Sprintf("Rejected %d of %d. %s", len(picks)-len(refused), len(picks), strings.Join(slices.Compact(refused), " "))
	}
	if err := a.flash(c, tone, text); err != nil {
		return err
	}
	return redirect(c, placeOf(c).from("").url("/inbox"))
}
