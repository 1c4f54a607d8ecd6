package templates

import "time"

// Terms say the most that a standing approval lets through.
type Terms struct {
	Calls     string // such as "10 later calls"
	Tool      string
	Per       string // such as "order"; empty if the value needs no mention
	Value     string
	Requester string
	Via       string
	UpTo      string // empty, like Most, for a tool without an amount
	Most      string
	Until     time.Time
}

// OfferView is the form, beside Approve, that also gives a standing approval.
type OfferView struct {
	URL      string // of the decision
	TermsURL string
	Open     bool
	Approve  string // the words on its button
	UpTo     Input  // has no label for a tool without an amount
	Uses     Input
	Lasts    Input
	Spans    []Option
	Terms    OfferTerms
}

// OfferTerms are what the values in that form come to.
type OfferTerms struct {
	Terms
	Same    string // such as "this order"
	Lasts   string
	Shown   string // stands for the terms; empty if the values make none
	Problem Message
}

// StandingView is a standing approval, and the calls that it has let through.
type StandingView struct {
	Terms
	ID        string
	URL       string
	State     Message
	Team      string
	Rule      string
	By        string
	GivenAt   time.Time
	EndedAt   time.Time
	CallURL   string // of the call that it was given with, if the reader may open that
	Used      int
	Left      int
	Uses      []CallRow
	RevokeURL string
}

// StandingListView is a page of standing approvals.
type StandingListView struct {
	List      []StandingView
	Back      Tab
	FirstURL  string
	NextURL   string
	EmptyHead string
	EmptyText string
}
