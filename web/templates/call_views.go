package templates

import (
	"time"

	"countersign/internal/approval"
)

// Value is JSON as people read it: a text, a list or labelled fields.
type Value struct {
	Text     string
	Style    ValueStyle
	Items    []Value
	Fields   []Argument
	Passages []Passage // the text again, if what an edit changed in it is marked
}

// Passage is a part of an edited text.
type Passage struct {
	Text string
	Mark Mark // empty for what the edit left alone
}

// Mark is the element that shows what an edit did to a passage.
type Mark string

// The marks.
const (
	Removed Mark = "del"
	Added   Mark = "ins"
)

// ValueStyle tells a text from other values that would read the same.
type ValueStyle string

// The styles. A text has none.
const (
	StyleLiteral ValueStyle = "literal" // a number, true, false or null
	StyleJSON    ValueStyle = "json"    // a list or an object with too many parts to draw one by one
	StyleMoney   ValueStyle = "money"
	StyleAbsent  ValueStyle = "absent" // our words for nothing
)

// Argument is a labelled value.
type Argument struct {
	Label  string
	Value  Value
	Was    *Value // what an edit replaced
	Unsent bool   // it has no bearing on the tool's request
}

// Arguments are a call's arguments, and the words for the two sides of an edit.
type Arguments struct {
	List     []Argument
	Old, New string
}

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
	ReasonHeading string
	Rule          string
	Reason        string
	Reviewers     string
	Escalation    *EscalationView
	Stranded      bool
	Total         *TotalView
	Facts         []Argument
	Comments      CommentsView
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

// CommentsView is what reviewers and the requester have written to each other. The zero CommentsView is not drawn.
type CommentsView struct {
	List []CommentView
	Form *CommentForm
}

// CommentView is a question or an answer.
type CommentView struct {
	Who       string
	Requester bool
	Text      string
	At        time.Time
}

// CommentForm asks the requester, or answers the reviewers.
type CommentForm struct {
	URL     string
	Written int // how many comments the reader had written, which tells a repeat from a new one
	Open    bool
	Opener  string
	Text    Input
	Send    string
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

// Words are what a reviewer types beside a decision.
type Words struct {
	Reason Input
	Note   Input // has no label where there is none to add
}

// ActionsView is what the reader can do with a call. Each URL is empty if they cannot.
type ActionsView struct {
	Words       Words
	Revision    int    // the one that the reader has seen
	WarningSeen string // stands for the warning that they have seen
	Warned      bool
	DecideURL   string
	EditURL     string
	SettleURL   string
	WithdrawURL string
	NextURL     string
	Approve     string // the button's words; empty if it can only be rejected
	Reject      string
	Succeeded   string // the words on the two buttons that settle it
	Failed      string
	Changed     string // says what has changed since the page was opened
	Continue    string // the words on the button that accepts that
	Hint        string
	Refusal     Message
	Ask         string // the words on the link to the comments
	For         string // the lender, if the reader acts by a loan
	Offered     bool   // a standing approval may be given as things are now
	Offer       *OfferView
}

// EditView is the edit form, or the change that it would make.
type EditView struct {
	Call        CallRow
	URL         string
	Revision    int
	Warning     Warning
	WarningSeen string
	Fields      []EditField
	Words       Words
	Error       string
	Obstacle    Message   // why the edit cannot be approved now
	Current     Arguments // set if someone has edited the call meanwhile
	Previewed   string    // identifies Change; empty while still typing
	Change      Arguments
	Moves       string // says to which team the change takes the call
	Request     *RequestView
	Approve     string
	Own         bool // a customer is changing their own request
	Closed      bool // the call is decided, and the form only shows what was typed
}

func (v EditView) heading() (title, hint string) {
	switch {
	case v.Closed:
		return "Your edit", "It can no longer be sent"
	case v.Own:
		return "Change your request", "You will see the change before you confirm it"
	}
	return "Edit the arguments", "You will see the change before it is approved"
}

// EditField is one argument in the edit form.
type EditField struct {
	Input
	Control   Control
	Options   []Option
	Fixed     Value
	OriginKey string
	Origin    string // tells later whether the field was touched
}

// Control is how an argument is typed.
type Control int

// The controls.
const (
	ControlNone Control = iota
	ControlLine
	ControlNumber
	ControlLines
	ControlJSON
	ControlSelect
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
