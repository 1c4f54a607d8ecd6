package engine_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/engine"
)

type policy struct {
	reviewAbove, blockAbove, approvals int
	onNewMessage                       string
}

func (p policy) yaml() string {
	return fmt.Sprintf(`
agents: {support: {on_new_message: %s}}
approvals: {ttl: 10h}
rules:
  - {name: never, tools: [issue_refund], when: args.amount > %d, then: block}
  - name: large
    tools: [issue_refund]
    when: args.amount > %d
    then: review
    approvals: %d
    reviewers: [eu-manager, us-manager]
    escalate: {after: 4h, to: [director]}
    standing: {per: args.order, max: 7d}
  - {name: routine, tools: [issue_refund], then: allow}`, p.onNewMessage, p.blockAbove, p.reviewAbove, p.approvals)
}

func (p policy) needs(amount int) int {
	if amount > p.reviewAbove {
		return p.approvals
	}
	return 1
}

// claimed is the arguments of a refund.
type claimed struct {
	order  string
	amount int
}

func (c claimed) json() string { return apptest.RefundOn(c.order, strconv.Itoa(c.amount)) }

func (c claimed) team() string {
	if region, _, ok := strings.Cut(c.order, "-"); ok {
		return strings.ToLower(region)
	}
	return ""
}

// agreed is what the model knows of a call.
type agreed struct {
	claimed
	id, requester, agent       string
	revision, needed, comments int
	approvers                  []approver
	allowed, vetoed, ran       bool
	escalated, covered         bool
}

type approver struct{ name, lender string }

func (c *agreed) counts(name string) bool {
	return name != "" && slices.ContainsFunc(c.approvers, func(a approver) bool { return a.name == name || a.lender == name })
}

type lent struct {
	id, by, to, role string
	until            time.Time
}

type given struct {
	id, by string
	like   agreed
	left   int
	until  time.Time
}

// The terms of every standing approval.
const (
	standingUpTo = 9000
	standingUses = 2
)

// model is what people were entitled to, and what they agreed to.
type model struct {
	policy   policy
	role     map[string]string
	stopped  bool
	calls    []*agreed
	loans    []lent
	standing []*given
}

// entitled is by a person's own role. Only an escalation lets a director in.
func (m *model) entitled(name string, escalated bool, c claimed) bool {
	return m.role[name] == "director" && escalated || m.role[name] == c.team()+"-manager" && c.amount <= 20000
}

// authority reports whether a person could review the call with those arguments, and for whom.
func (m *model) authority(name string, c *agreed, arguments claimed) (lender string, ok bool) {
	if name == c.requester || m.entitled(name, c.escalated, arguments) {
		return "", name != c.requester
	}
	for _, l := range m.loans {
		if l.to == name && l.by != c.requester && m.entitled(l.by, false, arguments) {
			if lender, ok = l.by, true; arguments != c.claimed || !c.counts(l.by) {
				break
			}
		}
	}
	return lender, ok
}

func (m *model) mayLend(by, to string) bool {
	return by != to && strings.HasSuffix(m.role[by], "-manager") && (strings.HasSuffix(m.role[to], "-manager") || m.role[to] == "deputy")
}

// lapse forgets the loans and standing approvals that are over.
func (m *model) lapse(now time.Time) {
	m.loans = slices.DeleteFunc(m.loans, func(l lent) bool { return l.until.Before(now) || m.role[l.by] != l.role || !m.mayLend(l.by, l.to) })
	m.standing = slices.DeleteFunc(m.standing, func(g *given) bool { return g.until.Before(now) })
}

// attend escalates a pending call that nobody could approve.
func (m *model) attend(c *agreed) {
	for name := range m.role {
		if name != c.requester && !c.counts(name) && m.entitled(name, false, c.claimed) {
			return
		}
	}
	c.escalated = true
}

// cover uses a standing approval on a new call, if one covers it.
func (m *model) cover(c *agreed) {
	for _, g := range m.standing {
		alike := g.like.requester == c.requester && g.like.agent == c.agent && g.like.order == c.order
		if alike && g.left > 0 && c.amount <= standingUpTo && m.entitled(g.by, false, c.claimed) {
			g.left, c.covered, c.approvers = g.left-1, true, []approver{{name: g.by}}
			return
		}
	}
}

// attempt is one person's try at deciding a call.
type attempt struct {
	name   string
	review engine.NewReview
	after  claimed // what the call would be after it
}

// permits reports whether the attempt is in order for a call that is pending.
func (m *model) permits(c *agreed, a attempt) bool {
	lender, may := m.authority(a.name, c, c.claimed)
	if may = may && max(a.review.Revision, 1) == c.revision; a.review.Action == approval.Reject {
		return may
	}
	if a.review.Standing != nil {
		may = may && m.entitled(a.name, false, c.claimed) && c.amount > m.policy.reviewAbove && max(c.needed, m.policy.approvals) == 1
	}
	twice := a.review.Action == approval.Approve && (c.counts(a.name) || c.counts(lender))
	_, mayAfter := m.authority(a.name, c, a.after)
	return may && mayAfter && !twice && !m.stopped && a.after.amount <= m.policy.blockAbove
}

func (m *model) accept(c *agreed, a attempt) {
	lender, _ := m.authority(a.name, c, a.after)
	switch by := (approver{a.name, lender}); a.review.Action {
	case approval.Reject:
		c.vetoed = true
	case approval.Edit:
		c.claimed, c.revision, c.approvers, c.needed = a.after, c.revision+1, []approver{by}, m.policy.needs(a.after.amount)
	case approval.Approve:
		c.approvers, c.needed = append(c.approvers, by), max(c.needed, m.policy.needs(c.amount))
	}
	if !c.vetoed && len(c.approvers) < c.needed {
		m.attend(c)
	}
}
