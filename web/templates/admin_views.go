package templates

import (
	"cmp"
	"net/url"
	"strconv"
	"unicode"
	"unicode/utf8"

	"countersign/internal/account"
	"countersign/internal/approval"
)

// UsersView is the list of users.
type UsersView struct {
	Search  string
	Users   []account.User
	Found   int // may be more than are listed
	Skipped int // on earlier pages
}

func (v UsersView) listedUpTo() int { return v.Skipped + len(v.Users) }

func (v UsersView) nextPage() string {
	return "/admin?" + url.Values{"q": {v.Search}, "skip": {strconv.Itoa(v.listedUpTo())}}.Encode()
}

// NewUserView is the form that adds a user.
type NewUserView struct {
	Email, Name string
	Roles       []RoleChoice
	SSO         bool
	Link        bool // they are to get a link to set a password
	Mails       bool // links go by email
	Refused     Refused
}

// UserView is an administrator's page for one user.
type UserView struct {
	User   account.User
	Roles  []RoleChoice
	Tokens []account.Token
	Self   bool
	Mails  bool   // links go by email
	Link   string // a one-time link that was just issued

	Refused          Refused
	Name             *string  // as typed
	Ticked, Unticked []string // the roles that a refused form would have given and taken
}

// RoleView is a role and what it may do, in words.
type RoleView struct {
	Name string
	May  []string
}

// RoleChoice is a role's checkbox.
type RoleChoice struct {
	RoleView
	Held       bool
	FromGroups bool
}

// RulesView is the policy in force.
type RulesView struct {
	Rules []RuleView
	Teams []TeamSource
	Roles []HeldRole
}

// TeamSource is a tool or an agent that gives its calls a team.
type TeamSource struct{ Kind, Name, Team string }

// HeldRole is a role with the enabled users who have it.
type HeldRole struct {
	RoleView
	Holders []account.User
}

// namedHolders is how many of a role's users are named; a link leads to the rest.
const namedHolders = 5

// RuleView is one rule.
type RuleView struct {
	Name, When, Reason string
	Tools, Agents      []string
	Per, Within        string // of its total
	Verdict            approval.Verdict
	Terms              []string // who decides, and how soon

	EscalateTo, EscalateAfter string
	StandingPer, StandingMax  string
	PageOnly                  bool
}

var ruleVerdictWords = map[approval.Verdict]Message{
	approval.VerdictAllow:   {Good, "Allow"},
	approval.VerdictConfirm: {Info, "Confirm"},
	approval.VerdictReview:  {Warn, "Review"},
	approval.VerdictBlock:   {Bad, "Block"},
}

// UserURL is the administrator's page for a user. An email can hold a slash, so it goes in the query.
func UserURL(email string) string { return "/admin/user?email=" + url.QueryEscape(email) }

func adminTabs(current string) []Tab {
	tabs := []Tab{
		{Label: "Users", URL: "/admin"}, {Label: "Tokens", URL: "/admin/tokens"}, {Label: "Loans", URL: "/admin/loans"},
		{Label: "Rules and roles", URL: "/admin/rules"}, {Label: "Health", URL: "/admin/health"},
	}
	for i := range tabs {
		tabs[i].Current = tabs[i].URL == current
	}
	return tabs
}

func initialOf(u account.User) string {
	first, _ := utf8.DecodeRuneInString(cmp.Or(u.Name, u.Email))
	return string(unicode.ToUpper(first))
}

func signInMethods(u account.User) string {
	switch {
	case u.HasPassword && u.SSO:
		return "Password or single sign-on"
	case u.HasPassword:
		return "Password"
	case u.SSO:
		return "Single sign-on"
	}
	return "No password"
}
