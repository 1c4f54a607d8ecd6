// Package templates draws the pages from view structs. It decides nothing.
package templates

import "countersign/internal/approval"

// OnceField names the hidden field that tells a repeated form from a new one.
const OnceField = "once"

// Section is an entry of the navigation.
type Section string

// The sections.
const (
	SectionChat    Section = "chat"
	SectionInbox   Section = "inbox"
	SectionStops   Section = "stops"
	SectionAudit   Section = "audit"
	SectionAdmin   Section = "admin"
	SectionAccount Section = "account"
)

// Page is what a handler says about the frame around its content.
type Page struct {
	Title   string
	Section Section
	Path    string   // what a reload asks for if a POST drew the page; by default the page of the form
	Styles  []string // files in web/static, after app.css
	Scripts []string // files in web/static, after app.js
	Bare    bool     // a narrow column without navigation, as for anyone not signed in
	Panes   bool     // the content fills the window and scrolls by itself
}

// Frame is all that surrounds a page's content.
type Frame struct {
	Page
	User    string
	Email   string
	Links   []NavLink
	Waiting string // the inbox's count; empty for none
	Stops   []StopBanner
	Flash   Message
}

// NavLink leads to a section that the user may use.
type NavLink struct {
	Section Section
	Label   string
}

// StopBanner says that a tool or an agent is stopped.
type StopBanner struct {
	What   string
	By     string // empty, like Reason, for those who are not staff
	Reason string
}

// Tone is the colour of a badge or a notice.
type Tone string

// The tones.
const (
	Neutral Tone = "neutral"
	Info    Tone = "info"
	Good    Tone = "good"
	Warn    Tone = "warn"
	Bad     Tone = "bad"
)

// Message is a few words and their tone. The zero Message is not drawn.
type Message struct {
	Tone Tone
	Text string
}

// ErrorView explains why there is no page.
type ErrorView struct {
	Title     string
	Detail    string
	RequestID string // set for a fault, to find it in the log
	Again     *FormAgain
}

// FormAgain is a form that could not be acted on just now. Its fields without a label are hidden.
type FormAgain struct {
	URL    string
	Fields []Input
}

// Input is a labelled one-line field.
type Input struct {
	ID           string // defaults to Name
	Name         string
	Label        string
	Type         string // defaults to text
	Value        string
	Hint         string
	Error        string
	Autocomplete string
	Draft        string // keeps what is typed under this name, across pages of the tab
	Required     bool
	Autofocus    bool
}

// Option is one choice of a select.
type Option struct {
	Value string
	Label string
}

// Tab is one link of a row of tabs.
type Tab struct {
	Label   string
	URL     string
	Count   string
	Current bool
}

var decisionWords = map[approval.Decision]Message{
	approval.Allowed:   {Neutral, "Allowed"},
	approval.Pending:   {Warn, "Pending"},
	approval.Approved:  {Good, "Approved"},
	approval.Edited:    {Info, "Edited"},
	approval.Rejected:  {Bad, "Rejected"},
	approval.Expired:   {Neutral, "Expired"},
	approval.Withdrawn: {Neutral, "Withdrawn"},
	approval.Blocked:   {Bad, "Blocked"},
	approval.Invalid:   {Neutral, "Invalid"},
}

var outcomeWords = map[approval.Outcome]Message{
	approval.Waiting:   {Neutral, "Waiting"},
	approval.Running:   {Info, "Running"},
	approval.Accepted:  {Info, "Accepted"},
	approval.Succeeded: {Good, "Succeeded"},
	approval.Failed:    {Bad, "Failed"},
	approval.Unknown:   {Warn, "Unknown"},
	approval.NotRun:    {Neutral, "Not run"},
}
