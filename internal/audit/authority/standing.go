package authority

import (
	"encoding/json"
	"maps"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/expr"
	"countersign/internal/rules"
)

type standing struct {
	approval.Standing
	grant *Grant
	used  int
	like  string // see likeness; empty unless the log shows the call that it was given with
}

type standings struct {
	byID           map[string]*standing
	sweepAt        int                         // the size at which those that have run out are dropped
	perExpressions map[string]*expr.Expression // by their text; nil for one that the log does not show whole
}

func (ss *standings) change(e event) error {
	var s approval.Standing
	if err := json.Unmarshal(e.Data, &s); err != nil {
		return err
	}
	if e.Type == approval.EventStandingEnded {
		delete(ss.byID, s.ID)
		return nil
	}
	if len(ss.byID) >= ss.sweepAt {
		maps.DeleteFunc(ss.byID, func(_ string, old *standing) bool { return old.Over(e.At.Add(-overlap)) })
		ss.sweepAt = 2 * len(ss.byID)
	}
	grant := newGrant(e, KindStanding, "", s.Tool)
	grant.By, grant.Until = s.By, s.Until
	ss.byID[s.ID] = &standing{Standing: s, grant: grant}
	return nil
}

// noteStanding learns whom a standing approval is for, from the review that it was given with.
func (c *Checker) noteStanding(review event) error {
	var given approval.Standing
	if err := json.Unmarshal(review.Data, &given); err != nil {
		return err
	}
	if s := c.standing.byID[given.ID]; s != nil {
		s.like = c.likeness(s.Per, *review.Call)
	}
	return nil
}

// likeness is equal for calls with the same requester, application and value of per.
func (c *Checker) likeness(per string, of approval.Call) string {
	if of.Via == "" {
		of.RequesterRoles = c.people.now(of.Requester).roleNames()
	}
	var value string
	if expression := c.standing.compiled(per); expression != nil {
		var err error
		if value, err = expression.Key(expr.VarsOf(of)); err != nil {
			value = err.Error()
		}
	}
	return approval.Hash(of.Requester, of.Via, value)
}

func (ss *standings) compiled(per string) *expr.Expression {
	if _, tried := ss.perExpressions[per]; !tried {
		ss.perExpressions[per] = nil
		// The log does not keep the values of environment variables.
		if env, err := rules.NewEnv(); err == nil && !strings.Contains(per, "${") {
			if expression, err := env.Compile(per, per); err == nil {
				ss.perExpressions[per] = expression
			}
		}
	}
	return ss.perExpressions[per]
}

// useStanding counts a use by the proposed call, and says why the standing approval does not cover it, if it does not.
func (c *Checker) useStanding(r approval.Review, proposal event) (s *standing, why string) {
	s = c.standing.byID[r.Standing]
	if s == nil || s.By != r.Reviewer || s.Over(proposal.At) {
		return nil, "that was not in force"
	}
	s.used++
	switch of := *proposal.Call; {
	case s.used > s.Uses:
		return nil, "whose uses were spent"
	case !s.Admits(of.Amount):
		return nil, "for a smaller amount"
	case s.Rule != of.Rule || s.Agent != of.Agent || s.Tool != of.Tool || s.Team != of.Team || s.Currency != of.Currency:
		return nil, "for another rule, agent, tool, team or currency"
	case s.like != "" && s.like != c.likeness(s.Per, of):
		return nil, "for another requester or value of per"
	}
	return s, ""
}
