// Package rules gives a call its verdict. It does no I/O: facts and totals are passed in.
package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// Set is the compiled rules, in their order. It is safe for concurrent use.
type Set struct {
	rules []rule
	tools map[string]config.Tool
}

type rule struct {
	config.Rule
	when, per *expression // nil where the rule has none
}

// Input is a call as the rules see it.
type Input struct {
	Agent, Tool, Requester string
	Roles                  []string
	Arguments              approval.Arguments
	Facts                  json.RawMessage
	Amount                 approval.Amount
}

// Result is what the rules say of a call.
type Result struct {
	Verdict   approval.Verdict
	Rule      string // empty if none matched
	Reason    string // safe to show to the requester and the model
	Approvals int    // 1 for confirm, 0 for allow and block
	Reviewers []string
	TTL       time.Duration // 0 leaves it to the agent
	Tally     *Tally        // the deciding rule's, or else the first that was evaluated
	Total     Sum           // of that tally, this call included
}

// New compiles the rules. Its error is config.Problems.
func New(cfg *config.Config) (*Set, error) {
	c, err := newCompiler(cfg)
	if err != nil {
		return nil, config.Problems{cfg.Problem("rules", "%v", err)}
	}
	set := &Set{tools: cfg.Tools}
	for i, r := range cfg.Rules {
		set.rules = append(set.rules, c.rule(i, r))
	}
	if len(c.problems) > 0 {
		return nil, c.problems
	}
	return set, nil
}

// Evaluate returns the verdict. Others holds the sums of the other calls in each
// of the call's Tallies; a tally that is absent has none.
func (s *Set) Evaluate(in Input, others map[Tally]Sum) Result {
	e := evaluation{Input: in, vars: variables(in), others: others, hasAmount: s.tools[in.Tool].Amount != nil}
	var failed *Result
	for _, r := range s.rules {
		if !r.covers(in.Agent, in.Tool) {
			continue
		}
		matched, tally, err := e.try(r)
		switch {
		case err != nil && r.verdict() == approval.VerdictBlock:
			return e.withTotal(Result{Verdict: approval.VerdictBlock, Rule: r.Name, Reason: r.failure(err)}, tally)
		case err != nil && failed == nil:
			// Go on, so that breaking this rule is no way around a block further down.
			failed = new(e.withTotal(s.strictest(in, r, err), tally))
		case matched && failed != nil && r.verdict() != approval.VerdictBlock:
			return *failed
		case matched:
			return e.withTotal(r.result(), tally)
		}
	}
	if failed != nil {
		return *failed
	}
	return e.withTotal(Result{Verdict: approval.VerdictReview, Reason: "No rule covers this request, so it needs review.", Approvals: 1}, nil)
}

// strictest is the review for a call whose rule failed: as demanding as any
// that the call could have got.
func (s *Set) strictest(in Input, failed rule, err error) Result {
	result := Result{Verdict: approval.VerdictReview, Rule: failed.Name, Reason: failed.failure(err), TTL: failed.TTL}
	for _, r := range s.rules {
		if r.covers(in.Agent, in.Tool) && r.verdict() == approval.VerdictReview && r.approvals() > result.Approvals {
			result.Approvals, result.Reviewers = r.approvals(), slices.Clone(r.Reviewers)
		}
	}
	result.Approvals = max(result.Approvals, 1)
	return result
}

func (r rule) covers(agent, tool string) bool {
	return approval.MatchAny(r.Tools, tool) && (len(r.Agents) == 0 || approval.MatchAny(r.Agents, agent))
}

func (r rule) verdict() approval.Verdict { return approval.Verdict(r.Then) }

func (r rule) approvals() int { return max(r.Approvals, 1) }

func (r rule) result() Result {
	result := Result{Verdict: r.verdict(), Rule: r.Name, TTL: r.TTL}
	var reason string
	switch r.verdict() {
	case approval.VerdictAllow:
		reason = "The rule %q allows this."
	case approval.VerdictConfirm:
		reason, result.Approvals = "The rule %q asks for confirmation.", 1
	case approval.VerdictReview:
		reason, result.Approvals, result.Reviewers = "The rule %q asks for review.", r.approvals(), slices.Clone(r.Reviewers)
	case approval.VerdictBlock:
		reason = "The rule %q does not allow this."
	}
	result.Reason = cmp.Or(r.Reason, fmt.Sprintf(reason, r.Name))
	return result
}

func (r rule) failure(err error) string {
	return fmt.Sprintf("The rule %q could not be evaluated: %v.", r.Name, err)
}
