package templates

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"countersign/internal/account"
	"countersign/internal/approval"
)

// Refused is why a form came back.
type Refused struct {
	Field string // empty if no one field is at fault
	Text  string
}

func (r Refused) at(field string) string {
	if r.Field != field {
		return ""
	}
	return r.Text
}

// SignInView is the sign-in page.
type SignInView struct {
	Email      string
	Next       string
	Error      string
	SSO        string // where single sign-on begins; empty without it
	Samples    []SampleAccount
	SampleSite string // the demo shop's own

	SignedInAs string // with Error: the user whose session the browser still has
}

// forgotURL takes along the email that was just refused.
func (v SignInView) forgotURL() string {
	if v.Email == "" {
		return "/login/forgot"
	}
	return "/login/forgot?email=" + url.QueryEscape(v.Email)
}

// SampleAccount is one of the demo's users.
type SampleAccount struct{ Email, Name, Role, Hint string }

// ForgotView is where a link to reset a password is asked for.
type ForgotView struct {
	Email   string
	Asked   bool
	Mails   bool // the server can send one
	SSO     bool
	Refused Refused
}

// WelcomeView is the page of a one-time link.
type WelcomeView struct {
	Code, Email, Name string
	First             bool // creates the first administrator
	Reset             bool // replaces a forgotten password
	MinPassword       int
	Refused           Refused
}

// AccountView is the user's own page.
type AccountView struct {
	User          account.User
	Tokens        []account.Token
	Away          AwayView
	Form          *TokenForm
	Secret        string // of a token that was just created
	SecretDecides bool
	MCP           string // settings for an MCP client; empty if no agent fits
	MCPSignsIn    bool   // the gateway takes OAuth
	SendsEmail    bool
	OffersSlack   bool // the Slack app could have something to tell them
	MinPassword   int
	Refused       Refused
}

// TokenForm is a new token as it was typed.
type TokenForm struct {
	Name     string
	Scopes   []approval.Scope
	Lifetime string
}

func (f TokenForm) has(s approval.Scope) bool { return slices.Contains(f.Scopes, s) }

var scopeWords = map[approval.Scope]string{
	approval.ScopeUse:    "Make requests and follow them. This is all an agent needs.",
	approval.ScopeDecide: "Approve, edit and reject calls.",
	approval.ScopeAudit:  "Read and export the log.",
}

var tokenLifetimes = []Option{{"7d", "In 7 days"}, {"30d", "In 30 days"}, {"90d", "In 90 days"}, {"365d", "In a year"}, {"0", "Never"}}

// tokenList says where a table of tokens is shown.
type tokenList struct {
	Tokens []account.Token
	Base   string // of the revoke buttons' paths
	Back   string // where revoking leads, if not to the default
	Owners bool
}

func tokenExpired(t account.Token) bool {
	return !t.ExpiresAt.IsZero() && t.ExpiresAt.Before(time.Now())
}

func revokeQuestion(t account.Token) string {
	return "Revoke the token “" + cmp.Or(t.Name, t.ID) + "” of " + t.Email + "? Whatever uses it stops working at once."
}

func passwordHint(least int) string {
	return "At least " + strconv.Itoa(least) + " characters. A few unrelated words work well."
}

func withCommas(n int64) string { return message.NewPrinter(language.English).Sprint(n) }
