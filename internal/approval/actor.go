package approval

import (
	"slices"
	"strings"
)

// Scope narrows what a token may do. It never widens what its user may do.
type Scope string

// The scopes.
const (
	ScopeUse    Scope = "use"
	ScopeDecide Scope = "decide"
	ScopeAudit  Scope = "audit"
)

// Scopes lists every scope. A browser session has them all.
func Scopes() []Scope { return []Scope{ScopeUse, ScopeDecide, ScopeAudit} }

// Actor is the signed-in user behind a request, or a guest. A guest has no Email and
// no Roles, so whatever goes by those gives them nothing.
type Actor struct {
	Email   string
	Name    string
	Roles   []string // as of this request; the engine reads them again before any change
	Loans   []Loan   // to them and in force, each with the roles that its lender still has; read again like Roles
	Scopes  []Scope
	Channel Channel // follows from the credential, never from what a request says
	Guest   *Guest
}

// ID is what the record calls the actor.
func (a Actor) ID() string {
	if a.Guest != nil {
		return a.Guest.Requester
	}
	return a.Email
}

// Key tells actors apart, for limits and idempotency keys. Guests of two applications may have one ID.
func (a Actor) Key() string {
	if a.Guest != nil {
		return Hash(a.Guest.Via, a.Guest.Requester)
	}
	return a.Email
}

func (a Actor) owns(agent, requester, via string) bool {
	if g := a.Guest; g != nil {
		return g.Agent == agent && g.Requester == requester && g.Via == via
	}
	return belongs(requester, via, a.Email)
}

// SameAuthority reports whether both have the same roles and loans.
func (a Actor) SameAuthority(other Actor) bool {
	return slices.Equal(a.Roles, other.Roles) &&
		slices.EqualFunc(a.Loans, other.Loans, func(x, y Loan) bool { return x.ID == y.ID && slices.Equal(x.Roles, y.Roles) })
}

// Has reports whether the actor's credential carries the scope.
func (a Actor) Has(s Scope) bool { return slices.Contains(a.Scopes, s) }

// Require refuses an actor whose credential lacks the scope.
func (a Actor) Require(s Scope) error {
	if !a.Has(s) {
		return Errorf(Forbidden, "This needs a token with the scope %q.", s)
	}
	return nil
}

// Erased stands for the requester of a call whose content was erased.
const Erased = "(erased)"

// PersonID returns the stored form of an email or of an application's own id
// for its user. Emails match without regard to case; other ids are exact.
func PersonID(s string) string {
	s = strings.TrimSpace(s)
	if strings.Contains(s, "@") {
		return strings.ToLower(s)
	}
	return s
}

func belongs(requester, via, email string) bool {
	return email != "" && (email == requester || email == via)
}

// Grant lets a role approve calls of some tools, agents and teams, up to an amount.
type Grant struct {
	Role  string // the role by which a person has it; empty in an Authority
	For   string // the lender, if they have it by a loan
	Tool  Glob
	Agent Glob
	Team  Glob   // empty for every call, also one without a team
	UpTo  Amount // inclusive; empty for no limit

	// Currency is the only one that the grant covers. If it is empty, a grant
	// with a limit covers no call whose currency varies.
	Currency string
}

// Authority is all that a set of roles may review, in a form that can become a
// database filter.
type Authority struct {
	For    string   // the lender, if the roles are lent
	Roles  []string // with the inherited ones
	Grants []Grant
}

// Reader is who a list of calls is for.
type Reader struct {
	Email     string
	Guest     *Guest      // in place of all the rest
	All       bool        // an auditor
	Reviews   bool        // sees the calls that they have reviewed
	Authority Authority   // sees the calls that they could review
	Lent      []Authority // and those that they could review for someone else
}

// Requester is what the reader's own records call them.
func (r Reader) Requester() string { return Actor{Email: r.Email, Guest: r.Guest}.ID() }
