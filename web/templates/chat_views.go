package templates

import "time"

// ChatView is the user's conversations beside one of them, or beside a new one.
type ChatView struct {
	Live         Live
	List         ChatListView
	ListURL      string
	News         *NewsView // for a guest
	OnList       bool      // a phone shows the list rather than the conversation
	Title        string
	Agent        string
	Agents       []Tab // to choose from, for a new conversation
	Conversation *ConversationView
	Draft        Entry
	Composer     ComposerView
	Suggestions  []string
	Notice       string
}

// ChatListView is one page of conversations. Each URL is empty if there is nothing there.
type ChatListView struct {
	Rows     []ConversationRow
	FirstURL string
	NextURL  string
}

// Kept stands, in a live update, for the elements from First to Last, which the browser already has.
type Kept struct{ First, Last string }

// ConversationRow is a conversation in the list.
type ConversationRow struct {
	ID      string
	Kept    Kept
	URL     string
	Title   string
	Agent   string
	At      time.Time
	Mark    Message
	Current bool
}

// ElementID names the row on the page.
func (r ConversationRow) ElementID() string { return r.ID }

// Keeping returns a row that only stands for others.
func (ConversationRow) Keeping(k Kept) ConversationRow { return ConversationRow{Kept: k} }

// ConversationView is what has been said and done in a conversation.
type ConversationView struct {
	URL     string
	Title   string
	Agent   string
	Pager   MessagePager
	Waiting Tab     // leads to a request that waits further up
	Held    []Entry // earlier requests that still matter
	Entries []Entry
	Working string  // what the agent is doing; empty once it has stopped
	Stop    RunForm // set while the model is being asked
	Failure Message
	Retry   RunForm
	Warning PauseWarning
	Latest  string // for screen readers
	SeenURL string // for a guest's frame to post to, if this has news
}

// RunForm acts on one try of a run.
type RunForm struct {
	URL     string
	Retries int
}

// PauseWarning says what a message would do to the requests that wait.
type PauseWarning struct {
	RunID       string // set if it would withdraw what that run waits for
	Text        string
	QuestionURL string // leads to a question that it would not answer
}

// MessagePager leads to the rest of a long conversation. Each URL is empty if there is nothing there.
type MessagePager struct {
	EarlierURL string
	LatestURL  string
}

// Entry is a message, with the calls that it made.
type Entry struct {
	ID    string
	Kept  Kept
	Agent string // empty for the user's own
	Text  string
	Cards []CardView
}

// ElementID names the entry on the page.
func (e Entry) ElementID() string { return e.ID }

// Keeping returns an entry that only stands for others.
func (Entry) Keeping(k Kept) Entry { return Entry{Kept: k} }

// CardView is a call as its requester sees it, straight from the record.
type CardView struct {
	CallRow
	Routine   bool // it needed nobody and went well
	Confirms  bool // it is the requester's to decide
	Status    Message
	Why       string // it was held or blocked, or has not run
	Remarks   []Remark
	Result    string
	Warning   Warning
	Arguments Arguments
	TooLong   bool // only the request's own page shows its arguments, so only there is it confirmed
	Choices   Choices
	Thread    Thread
}

// Thread is the questions that people asked about a request, and the requester's answers.
type Thread struct {
	ID        string // of its element
	Comments  []Comment
	News      string // for screen readers: the question that waits
	URL       string // takes an answer
	Questions int    // how many there were when the form was drawn
	Answer    Input
	Closed    bool // the request is decided, so its form only keeps what was not sent
}

// Remark is what a person said to the requester.
type Remark struct{ Label, Text string }

// Choices are what a requester can do with a call, and what they saw of it.
type Choices struct {
	Revision    int
	WarningSeen string
	ConfirmURL  string
	WithdrawURL string
	WithdrawAll string // the button's label, if others are withdrawn with it
	Hint        string // names those
}

// OwnRequestView is a call's page for its requester.
type OwnRequestView struct {
	CardView
	Live     Live
	BackURL  string
	Back     string
	Error    string
	Reason   Input
	Obstacle string // why it cannot be confirmed
	EditURL  string
	Output   string
	History  []Happening
	Context  string
	Metadata []Argument
	Siblings []CallRow
	Recent   []CallRow
	Exact    string
}

// Happening is one line of a request's history.
type Happening struct {
	What   string
	Reason string
	At     time.Time
}

// ComposerView is the form that sends a message.
type ComposerView struct {
	URL    string
	Agent  string // set for a new conversation
	Leave  bool   // the page shows earlier messages, so sending leads to the latest
	Key    string // makes a repeated submission send once
	Text   string
	Answer SendAnswer
}

// SendAnswer is what became of a message.
type SendAnswer struct {
	ChatURL string // where it now is
	Error   string // or why it was refused
	Asked   string // names the questions that the refusal told of
	Warning PauseWarning
}

// EmbedView is the frame that a company's own site shows.
type EmbedView struct {
	Agent   string
	Title   string
	Origins []string // that may talk to it
	Live    Live
}

// NewsView counts a guest's other chats that have a mark.
type NewsView struct {
	Count int
	Quiet bool // none has changed for a long time
}
