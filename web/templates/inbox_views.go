package templates

import (
	"time"

	"countersign/internal/approval"
)

// Live connects a page to its event stream.
type Live struct {
	Stream string
	Page   string // the address at which the page can be asked for again
}

// InboxView is a list of calls beside one of them. Either may be missing.
type InboxView struct {
	Live    Live
	List    *ListView
	Last    *LastView
	Call    *CallView
	Actions ActionsView
	Edit    *EditView
	OnCall  bool // a phone shows the call rather than the list
	BackURL string
}

// LastView is the call that the reader has just acted on.
type LastView struct {
	CallRow
	Did   string // set where the call's status is not simply the reader's decision
	Since string // what others have done to it
}

// ListView is one view of the inbox.
type ListView struct {
	View        string
	Tabs        []Tab
	Agent       string
	Tool        string
	Requester   string
	Team        string
	Teams       []Option // empty where there are none
	StandingURL string
	Agents      []Option
	Tools       []Option
	Filtered    bool
	ClearURL    string
	RejectURL   string
	Reason      Input
	Rows        RowsView
}

// RowsView is one page of a list.
type RowsView struct {
	Rows      []CallRow
	Loans     []approval.Loan // by which the reader has some of them
	Hint      string
	FirstURL  string
	NextURL   string
	EmptyHead string
	EmptyText string
}

// StopsView is what is stopped, and the form that stops more.
type StopsView struct {
	Stops   []StopRow
	Target  Input
	Targets []Option
	Reason  Input
	Refusal Message
}

// StopRow is a stop in force.
type StopRow struct {
	StopBanner
	At     time.Time
	Target string // empty if the reader may not lift it
	Placed string
}
