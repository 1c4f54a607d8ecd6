package approval

import (
	"slices"
	"strings"
	"time"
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

// Actor is the signed-in user behind a request.
type Actor struct {
	Email  string
	Name   string
	Roles  []string // as of this request; the engine reads them again before any change
	Scopes []Scope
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

// Grant lets a role approve calls of some tools and agents, up to an amount.
type Grant struct {
	Tool  Glob
	Agent Glob
	UpTo  Amount // inclusive; empty for no limit
}

// Authority is all that a set of roles may review, in a form that can become a
// database filter.
type Authority struct {
	Roles  []string // with the inherited ones
	Grants []Grant
}

// StopKind says what a stop applies to.
type StopKind string

// The kinds of stop.
const (
	StopTool  StopKind = "tool"
	StopAgent StopKind = "agent"
)

// Stop keeps the calls of a tool or an agent from being approved or started.
type Stop struct {
	Kind   StopKind  `json:"kind"`
	Name   string    `json:"name"`
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}

// Covers reports whether the stop applies to the call.
func (s Stop) Covers(c Call) bool {
	return s.Kind == StopTool && s.Name == c.Tool || s.Kind == StopAgent && s.Name == c.Agent
}
