package templates

import (
	"time"

	"countersign/internal/approval"
)

// CallRow is a call in a list.
type CallRow struct {
	ID        string
	URL       string
	Title     string
	Amount    string
	Summary   string
	Requester string
	Via       string
	Decision  approval.Decision
	Outcome   approval.Outcome
	Progress  string    // such as "1 of 2 approvals"
	Due       time.Time // while it is pending
	At        time.Time
	Warned    bool // it is pending, and may have been done already
	Team      string
	Marks     Marks
	Current   bool
	Kept      bool // the browser has the row already, so only its ID is set
	Picked    bool
	Pick      string // its value in the form that rejects several; empty where there is none
}

// Marks set a call apart for staff.
type Marks struct {
	Escalated bool
	For       string  // the lender, if the reader has it by a loan
	Standing  bool    // a standing approval let it through
	Comments  Message // whose turn it is
}

// Warning says that a pending call may have been done already. The zero Warning is not drawn.
type Warning struct {
	Text    string
	TwinURL string // of the identical call
}

// CallView is all that the reader may know of a call.
type CallView struct {
	CallRow
	Status        Message // where it stands, in a sentence
	Staff         bool    // the reader is not there as its requester
	Warning       Warning
	Heading       string
	Source        string // who wrote the arguments
	Description   string
	Arguments     Arguments
	Agent         string
	Context       string
	Metadata      []Argument
	Profile       []Argument // of the requester, by the application
	ReasonHeading string
	Rule          string
	Reason        string
	Reviewers     string
	Escalation    *EscalationView
	Stranded      bool
	Total         *TotalView
	Facts         []Argument
	Comments      []Comment
	CommentForm   *CommentForm
	Reviews       []ReviewView
	Result        string
	ResultHeading string
	Siblings      []CallRow
	Recent        []CallRow
	Transcript    []Said
	Pager         MessagePager
	Exact         string // the stored arguments
	Request       *RequestView
	Correction    *CorrectionView
	StopURL       string
	ChatURL       string
}

// EscalationView says when a call went, or will go, to more roles.
type EscalationView struct {
	Done bool
	At   time.Time
	To   string
}

// Comment is a question or an answer.
type Comment struct {
	By    string
	Asked bool   // a reviewer wrote it
	Mark  string // says who that is, to a reader on the other side
	Text  string
	At    time.Time
}

// CommentForm asks the requester, or answers the reviewers.
type CommentForm struct {
	URL     string
	Written int // how many comments the reader had written, which tells a repeat from a new one
	Open    bool
	Opener  string
	Text    Input
	Send    string // empty if the form only keeps what was not sent
}

// RequestView is what an HTTP tool is sent.
type RequestView struct {
	Method, Path string
	Query        []Argument
	ContentType  string
	Body         string
	Decoded      Value // the body's members, unless they are the arguments or too many
}

// CorrectionView is the form that turns an outcome round.
type CorrectionView struct {
	URL     string
	Outcome approval.Outcome // the new one
	Reason  Input
	Note    Input
	Open    bool
	Error   string
}

// TotalView is a rolling total and the other calls in it.
type TotalView struct {
	Amount  string
	Count   string
	Per     string
	Note    string
	Since   time.Time
	Taken   string // at which step of the call, such as "asked for"
	Calls   []CallRow
	More    int  // those that are not listed
	Closed  int  // those of them that the reader may not open
	Partial bool // the rule also counted calls of teams that the reader does not see
}

// ReviewView is one person's action.
type ReviewView struct {
	Who         string
	For         string // the lender
	Did         string
	Standing    string // says that it was given ahead of the call, or also for later ones
	StandingURL string
	Tone        Tone
	Void        bool // a later edit cancelled it
	Reason      string
	Note        string
	At          time.Time
}

// Said is one message of a transcript.
type Said struct {
	Who  string
	AI   bool
	Text string
}
