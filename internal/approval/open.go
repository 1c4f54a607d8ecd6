package approval

import (
	"strings"
	"time"
)

// StillOpen says why a revision of the call can no longer be decided.
func (c Call) StillOpen(revision int, now time.Time) error {
	switch {
	case c.Decision != Pending:
		return ErrDecided(c)
	case c.Overdue(now):
		return ErrExpired(c)
	case revision != c.Revision:
		return ErrStale(c, revision)
	}
	return nil
}

// ErrDecided says how a call that is not pending was decided, and by whom.
func ErrDecided(c Call) error {
	var by []string
	switch c.Decision {
	case Expired:
		return ErrExpired(c)
	case Withdrawn:
		by = []string{"the requester"}
	case Rejected:
		by = []string{c.Reviews[len(c.Reviews)-1].Reviewer}
	case Approved, Edited:
		for _, r := range c.Approvals() {
			by = append(by, r.Reviewer)
		}
	default:
		return Errorf(Conflict, "This call is %s; it never needed a decision.", c.Decision)
	}
	return Errorf(AlreadyDecided, "This call was already %s by %s.", c.Decision, strings.Join(by, " and "))
}

// ErrExpired refuses whoever comes after the call's deadline.
func ErrExpired(c Call) error {
	return Errorf(TooLate, "This call expired at %s.", c.ExpiresAt.Format(time.RFC3339))
}

// ErrStale refuses whoever saw another revision than the call's.
func ErrStale(c Call, revision int) error {
	if edit, ok := c.LastReview(Edit); ok {
		return Errorf(StaleRevision, "This call was edited by %s and is at revision %d, not %d. Read it again.", edit.Reviewer, c.Revision, revision)
	}
	return Errorf(StaleRevision, "This call is at revision %d, not %d.", c.Revision, revision)
}

// ErrApprovedTwice refuses a person's second approval of one revision.
func ErrApprovedTwice(email string) error {
	return Errorf(AlreadyDecided, "This call was already approved by you (%s); it needs someone else's approval too.", email)
}

// ErrAnotherTeam refuses an edit that would move a call out of its editor's teams.
func ErrAnotherTeam() error {
	return Errorf(Forbidden, "The edited call would belong to another team, where you may not approve it.")
}

// ErrNotPaused refuses to answer or dismiss a run that waits for nobody.
func ErrNotPaused(run Run) error { return Errorf(NotPaused, "The run is %s, not paused.", run.Status) }

// ErrNoSuch also answers those who may not see a record.
func ErrNoSuch(what string) error {
	return Errorf(NotFound, "There is no such %s, or you may not see it.", what)
}
