// Package rules gives a call its verdict. It does no I/O: facts and totals are passed in.
package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/expr"
)

// Set is the compiled rules, in their order. It is safe for concurrent use.
type Set struct {
	rules []rule
	cfg   *config.Config
}

type rule struct {
	config.Rule
	when, per, standingPer *expr.Expression // nil where the rule has none
}

// Result is what the rules say of a call.
type Result struct {
	approval.Requirement
	Rule   string        // empty if none matched
	Reason string        // safe to show to the requester and the model
	Failed bool          // a rule could not be evaluated
	TTL    time.Duration // 0 leaves it to the agent
	Total  *Total        // the deciding rule's, or else the first that was evaluated; this call included

	PageOnly bool // Slack gets only the link
}

// New compiles the rules. Its error is config.Problems.
func New(cfg *config.Config) (*Set, error) {
	c, err := newCompiler(cfg)
	if err != nil {
		return nil, config.Problems{cfg.Problem("rules", "%v", err)}
	}
	set := &Set{cfg: cfg}
	for i, r := range cfg.Rules {
		set.rules = append(set.rules, c.rule(i, r))
	}
	if len(c.problems) > 0 {
		return nil, c.problems
	}
	return set, nil
}

// Evaluate returns the verdict. Others holds the call's Totals with the other
// calls added; one that is absent has none.
func (s *Set) Evaluate(in approval.Call, others []Total) Result {
	e := evaluation{call: in, vars: expr.VarsOf(in), others: others, hasAmount: s.cfg.Tools[in.Tool].Amount != nil}
	var failure *Result  // of the first rule that failed
	var answers []Result // that the call could have got, had its failed rules been true or false
	for _, r := range s.rules {
		if !r.covers(in.Agent, in.Tool) {
			continue
		}
		matched, total, err := e.try(r)
		switch {
		case err != nil && r.verdict() == approval.VerdictBlock:
			return e.withTotal(Result{Requirement: r.requirement(in), Rule: r.Name, Reason: r.failure(err), Failed: true}, total)
		case err != nil:
			if failure == nil {
				failure = new(e.withTotal(Result{Requirement: s.largestQuorum(in), Rule: r.Name, Reason: r.failure(err), Failed: true, TTL: r.TTL}, total))
			}
			answers = append(answers, r.result(in))
		case matched && failure != nil && r.verdict() != approval.VerdictBlock:
			return s.meetingAll(*failure, append(answers, r.result(in)), in.Agent)
		case matched:
			return e.withTotal(r.result(in), total)
		}
	}
	uncovered := Result{Requirement: OneReview(), Reason: "No rule covers this request, so it needs review."}
	if failure != nil {
		return s.meetingAll(*failure, append(answers, uncovered), in.Agent)
	}
	return e.withTotal(uncovered, nil)
}

// Escalation returns how the rule of that name escalates, or nil.
func (s *Set) Escalation(name string) *config.Escalate { return s.named(name).Escalate }

// Reviewers returns the reviewers that the rule which holds the call names today.
func (s *Set) Reviewers(c approval.Call) approval.Requirement {
	return approval.Requirement{Reviewers: s.named(c.Rule).requirement(c).Reviewers}
}

// PageOnly reports whether the rule that held the call, or one that would hold it today, gives Slack only the link.
// It has no totals, so it errs on the safe side where a rule fails, or that which held the call is gone and may have been renamed.
func (s *Set) PageOnly(c approval.Call) bool {
	held, today := s.named(c.Rule), s.Evaluate(c, nil)
	gone := held.Name != c.Rule
	return held.PageOnly || today.PageOnly || slices.ContainsFunc(s.rules, func(r rule) bool {
		return r.PageOnly && r.covers(c.Agent, c.Tool) && (gone || today.Failed && r.Total != nil)
	})
}

// named returns the zero rule if there is none of that name.
func (s *Set) named(name string) rule {
	if i := slices.IndexFunc(s.rules, func(r rule) bool { return r.Name == name }); i >= 0 {
		return s.rules[i]
	}
	return rule{}
}

// OneReview is the least that puts a call before a reviewer.
func OneReview() approval.Requirement {
	return approval.Requirement{Verdict: approval.VerdictReview, Approvals: 1}
}

// largestQuorum is the least that a call needs once a rule has failed: what
// its review rule with most approvals asks, whether that could match or not.
func (s *Set) largestQuorum(in approval.Call) approval.Requirement {
	var largest approval.Requirement
	for _, r := range s.rules {
		if r.covers(in.Agent, in.Tool) && r.verdict() == approval.VerdictReview && r.requirement(in).Approvals > largest.Approvals {
			largest = r.requirement(in)
		}
	}
	return largest.And(OneReview())
}

// meetingAll makes a failure as hard to approve as each of the answers, so that
// a model gains nothing by breaking a rule: not another reviewer, nor more time.
func (s *Set) meetingAll(failure Result, answers []Result, agent string) Result {
	lifetime := func(r Result) time.Duration { return cmp.Or(r.TTL, s.cfg.Agents[agent].Approvals.TTL, config.Never) }
	for _, answer := range answers {
		failure.Requirement, failure.PageOnly = failure.And(answer.Requirement), failure.PageOnly || answer.PageOnly
		if answer.Verdict != approval.VerdictAllow && lifetime(answer) < lifetime(failure) {
			failure.TTL = answer.TTL
		}
	}
	return failure
}

func (r rule) covers(agent, tool string) bool {
	return approval.MatchAny(r.Tools, tool) && (len(r.Agents) == 0 || approval.MatchAny(r.Agents, agent))
}

func (r rule) verdict() approval.Verdict { return approval.Verdict(r.Then) }

// requirement includes the roles that this rule has escalated the call to.
func (r rule) requirement(in approval.Call) approval.Requirement {
	req := approval.Requirement{Verdict: r.verdict()}
	switch r.verdict() {
	case approval.VerdictConfirm:
		req.Approvals = 1
	case approval.VerdictReview:
		req.Approvals = max(r.Approvals, 1)
		if len(r.Reviewers) > 0 {
			req.Reviewers = [][]string{slices.Clone(r.Reviewers)}
		}
		if r.Escalate != nil && in.Rule == r.Name && !in.EscalatedAt.IsZero() {
			req = req.Admitting(r.Escalate.To)
		}
	}
	return req
}

func (r rule) result(in approval.Call) Result {
	var reason string
	switch r.verdict() {
	case approval.VerdictAllow:
		reason = "The rule %q allows this."
	case approval.VerdictConfirm:
		reason = "The rule %q asks for confirmation."
	case approval.VerdictReview:
		reason = "The rule %q asks for review."
	case approval.VerdictBlock:
		reason = "The rule %q does not allow this."
	}
	return Result{Requirement: r.requirement(in), Rule: r.Name, Reason: cmp.Or(r.Reason, fmt.Sprintf(reason, r.Name)), TTL: r.TTL, PageOnly: r.PageOnly}
}

func (r rule) failure(err error) string {
	return fmt.Sprintf("The rule %q could not be evaluated: %v.", r.Name, err)
}
