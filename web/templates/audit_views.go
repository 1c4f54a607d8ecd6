package templates

import (
	"strconv"
	"time"

	"countersign/internal/approval"
)

// AuditHead is what stands above each view of the log.
type AuditHead struct {
	Seal Message
	Tabs []Tab
}

// Choice is a select.
type Choice struct {
	Input
	Options []Option
}

// ExportFormat is an item of the Export menu.
type ExportFormat struct{ Name, Label, Hint string }

// AuditLogView is the list of calls with its filters.
type AuditLogView struct {
	Search    Input
	Period    [2]Input
	Choices   []Choice
	Reviewer  Input
	Team      *Input // nil where nothing has a team
	Filtered  bool
	Problem   string
	Requester string // set if the search was taken as one
	AsTextURL string // the same search, within calls
	Exports   []ExportFormat
	Results   AuditResultsView

	WithStandingURL string // set if the list leaves out calls under a standing approval
}

// AuditRow is a call in a list of the log.
type AuditRow struct {
	CallRow
	Remark  string   // under the summary
	Answers []string // who reviewed, confirmed or declined it
}

// AuditPager links to other pages of a list. Either link may be empty.
type AuditPager struct{ NewestURL, OlderURL string }

// AuditResultsView is one page of calls.
type AuditResultsView struct {
	Rows      []AuditRow
	WholeURL  string // if no row has the text as a whole word: the search of older calls for that
	Aside     bool   // this is that search, shown above them
	Pager     AuditPager
	Short     bool      // the search stopped before the page was full
	Reached   time.Time // and had looked this far back
	EmptyHead string
	EmptyText string
}

// ExceptionsView is one list of exceptions.
type ExceptionsView struct {
	ListHead
	Problem  string
	Results  AuditResultsView
	Refusals []RefusalRow // instead of calls
}

// ListHead chooses one of a page's lists, and its period.
type ListHead struct {
	Lists  []Tab
	Path   string
	List   string
	Title  string
	About  string
	Link   Tab // to a related page
	Period [2]Input
}

// AccessView is a page of the events that hold no call.
type AccessView struct {
	ListHead
	Problem string
	Rows    []AccessRow
	Pager   AuditPager
}

// AccessRow is one of them.
type AccessRow struct {
	At      time.Time
	Event   string
	Who     string // empty for the gate itself
	Subject string
	URL     string // of the call that it concerns
	Detail  string
}

// RefusalRow is a refused attempt to decide.
type RefusalRow struct {
	At      time.Time
	Who     string
	Subject string
	URL     string // empty unless the subject is a call
	Answer  string
}

// TimelineView is the record of one call.
type TimelineView struct {
	CallRow
	Agent     string
	Config    string
	Notice    Message
	Authority Message // whether it had its approvals; empty unless it ran
	Steps     []TimelineStep
	Unlisted  int
}

// TimelineStep is one event.
type TimelineStep struct {
	At        time.Time
	Title     string
	Badge     string // the gate's answer to a request
	Tone      Tone
	Who       string
	Role      string
	For       string // the lender
	Channel   string // in words
	Link      Tab    // to a related record
	Arguments Arguments
	Request   *RequestView
	Sent      bool // the request went out with this step
	Details   []Argument
	Problem   string
	Place     string // in the sealed log
	Hash      string
}

// SealView is the state of the seal.
type SealView struct {
	State      Message
	Sealed     string
	Unsealed   string
	SignedAt   time.Time
	Key        string
	Checkpoint string
	Keys       []KeyView // empty unless the key was rotated
}

// KeyView is a public key, and when it signed the log.
type KeyView struct {
	Key         string
	From, Until time.Time // zero for the first key, and for the one in force
}

// OverviewView is the figures and charts of a period.
type OverviewView struct {
	Authority  Message // empty unless the check of authority has found something
	Presets    []Tab
	Period     [2]Input
	Problem    string
	Empty      bool
	Stats      []Stat
	Unfinished []Tab
	Calls      ColumnChart
	Waits      []BarRow
	Rules      []BarRow
}

// Stat is a headline figure.
type Stat struct{ Label, Value, Hint string }

// DecisionWords returns a decision as its badge shows it.
func DecisionWords(d approval.Decision) (string, Tone) {
	return decisionWords[d].Text, decisionWords[d].Tone
}

// OutcomeWords returns an outcome as its badge shows it.
func OutcomeWords(o approval.Outcome) (string, Tone) {
	return outcomeWords[o].Text, outcomeWords[o].Tone
}

// Figure writes a count with its thousands apart.
func Figure(n int) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}
