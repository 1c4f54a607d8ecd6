package notify

import (
	"context"
	"maps"
	"slices"
	"time"

	"countersign/internal/approval"
)

// troubleMemory is how long a recipient's last failure is reported, if nothing is sent to them after it.
const troubleMemory = 7 * 24 * time.Hour

// DirectHealth says how the direct messages in Slack are going.
type DirectHealth struct {
	Waiting  int // messages and updates
	Troubles []DirectTrouble
}

// DirectTrouble is the reviewers whose last message failed in one way.
type DirectTrouble struct {
	Error  string
	Emails []string
	Last   time.Time
}

// DirectHealth is for administrators.
func (d Deps) DirectHealth(ctx context.Context, by approval.Actor) (h DirectHealth, err error) {
	if err := d.Accounts.RequireAdmin(ctx, by); err != nil {
		return h, err
	}
	if h.Waiting, err = d.DB.CountSlackTasks(ctx); err != nil {
		return h, err
	}
	failing, err := d.DB.FailingSlackRecipients(ctx, d.DB.Now().Add(-troubleMemory))
	byError := map[string]DirectTrouble{}
	for _, r := range failing {
		t := byError[r.Error]
		t.Error, t.Emails = r.Error, append(t.Emails, r.Email)
		if r.FailedAt.After(t.Last) {
			t.Last = r.FailedAt
		}
		byError[r.Error] = t
	}
	h.Troubles = slices.SortedFunc(maps.Values(byError), func(a, b DirectTrouble) int { return b.Last.Compare(a.Last) })
	return h, err
}
