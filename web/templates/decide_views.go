package templates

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
