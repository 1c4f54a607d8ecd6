package templates

import "time"

// AuthorityView says whether the calls that ran had their approvals.
type AuthorityView struct {
	Answer          Message
	Details         []string
	Checked, Sealed int // events
	Began           time.Time
	ContinueURL     string // set while the check is unfinished
	ErasedSince     bool

	Failures      []FailureRow
	FailuresPager ListPager
	Grants        []GrantRow
	GrantsPager   ListPager
}

// ListPager says which part of a list is shown. It is empty if that is all, and either link may be.
type ListPager struct{ Shown, NewerURL, OlderURL string }

// FailureRow is a call that ran without its approvals.
type FailureRow struct {
	ID, URL, Tool, Agent string
	Reasons              []string
	At                   time.Time
}

// GrantRow is an event on which the check relied.
type GrantRow struct {
	What       string
	Calls      int
	At         time.Time
	SealedLate time.Time // zero if it was sealed in good time
}
