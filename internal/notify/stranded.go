package notify

import (
	"context"
	"fmt"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/store"
)

func (n *notifier) announceStranded(ctx context.Context, job engine.StrandedJob) error {
	if n.mailer == nil {
		return nil
	}
	c, err := n.call(ctx, job.CallID)
	if err != nil {
		return err
	}
	admins, err := n.people(ctx, func(p person) bool { return n.policy.Roles.MayAdmin(p.Roles) })
	if err != nil {
		return err
	}
	return n.DB.Tx(ctx, func(tx *store.Tx) error {
		return gather(ctx, tx, noticeOf(store.NoticeStranded, c, tx.Now), mailable(admins))
	})
}

// strandedItem tells of all the stranded calls, if c is still one. An administrator may not read them.
func (n *notifier) strandedItem(ctx context.Context, p person, c approval.Call) (*item, error) {
	if !c.Stranded || !n.stillWaits(c) || !n.policy.Roles.MayAdmin(p.Roles) {
		return nil, nil
	}
	stranded, err := n.Accounts.Stranded(ctx, p.Actor)
	if err != nil || stranded.Calls == 0 {
		return nil, err
	}
	it := item{
		Status: "Reviewer missing", Title: "Nobody can decide " + countCalls(stranded.Calls),
		Action: "See the server’s health", Link: n.policy.Config.BaseURL + "/admin/health",
	}
	for _, g := range stranded.Groups {
		it.add(countCalls(g.Calls), n.groupInWords(g))
		it.add("What to do", g.Remedy)
	}
	if stranded.Unlisted > 0 {
		it.add(countCalls(stranded.Unlisted), "Of other tools, agents, teams or rules")
	}
	return &it, nil
}

func (n *notifier) groupInWords(g account.StrandedGroup) string {
	text := n.policy.ToolTitle(g.Tool) + ", agent " + n.policy.AgentTitle(g.Agent)
	if g.Team != "" {
		text += ", team " + oneLine(g.Team, maxTitle)
	}
	if g.Rule != "" {
		text += ", rule " + g.Rule
	}
	return text
}

func countCalls(n int) string {
	if n == 1 {
		return "1 call"
	}
	return fmt.Sprintf("%d calls", n)
}
