package inbox

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/web/templates"
)

const mostSelected = 2 * pageSize

// rejections is what came of rejecting several calls.
type rejections struct {
	selected int
	before   int      // those that the same person had rejected already
	refused  []string // why, for each that was not rejected
}

// rejectSeveral rejects each chosen call by itself, so one that a colleague has decided stops no other.
func (h Pages) rejectSeveral(c *app.Context) error {
	picks := c.Request().PostForm["call"]
	if len(picks) == 0 || len(picks) > mostSelected {
		return h.showInbox(c, http.StatusBadRequest, approval.Errorf(approval.BadRequest, "Select from 1 to %d requests.", mostSelected).At("reason"))
	}
	done := rejections{selected: len(picks)}
	for _, pick := range picks {
		id, revision, _ := strings.Cut(pick, " ")
		d := postedDecision(c, approval.Reject)
		d.Revision = view.Revision(revision)
		_, err := h.Engine.Decide(c.Ctx(), c.Actor, id, d)
		switch refusal, status := app.RefusalOf(err); {
		case errorAt(refusal, "reason") != "":
			return h.showInbox(c, status, refusal)
		case approval.CodeOf(err) == approval.Unavailable: // the rest stay selected, with the reason
			return h.showInbox(c, status, approval.Errorf(approval.Unavailable, "%s", refusal.Message).At("reason"))
		case refusal != nil:
			err = h.noteRefusal(c, &done, id, refusal)
		}
		if err != nil {
			return err
		}
	}
	if err := c.Flash(done.inWords()); err != nil {
		return err
	}
	return c.GoTo(placeOf(c).from("").url("/inbox"))
}

// noteRefusal adds a refusal to what was done, with the name of its call.
func (h Pages) noteRefusal(c *app.Context, done *rejections, id string, refusal *approval.Error) error {
	switch call, err := h.Inbox.Brief(c.Ctx(), c.Actor, id); {
	case approval.CodeOf(err) == approval.NotFound:
		done.refused = append(done.refused, refusal.Message)
	case err != nil:
		return err
	case rejectedBy(call, c.Actor.Email):
		done.before++
	default:
		row := view.Row(c.Policy, call)
		done.refused = append(done.refused, fmt.Sprintf("%s (%s for %s)", refusal.Message, strings.TrimSpace(row.Title+" "+row.Amount), row.Requester))
	}
	return nil
}

func (r rejections) inWords() (templates.Tone, string) {
	if len(r.refused) > 0 {
		return templates.Warn, fmt.Sprintf("Rejected %d of %d. %s", r.selected-len(r.refused), r.selected, strings.Join(slices.Compact(r.refused), " "))
	}
	text := "Rejected " + approval.Count(r.selected, "request") + "."
	if r.before > 0 {
		text += fmt.Sprintf(" You had rejected %d before, and nothing was done twice.", r.before)
	}
	return templates.Good, text
}
