package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit"
	"countersign/internal/server"
)

type replayCommand struct {
	From string `help:"Only calls from this date or time on." placeholder:"DATE"`
}

func (c *replayCommand) Run(ctx context.Context, in *invocation) error {
	period, err := audit.ParseFilter(url.Values{"from": {c.From}})
	if err != nil {
		return usageError{err}
	}
	return in.withCore(ctx, func(core *server.Core) error {
		var total, judged, moved int
		var changed [][]string
		err := core.Engine.Replay(ctx, period.From, func(recorded, replayed approval.Call) {
			total++
			was, would := verdictOf(recorded), verdictOf(replayed)
			otherVerdict, otherTeam := recorded.Verdict != replayed.Verdict || !sameReview(recorded, replayed), recorded.Team != replayed.Team
			if otherVerdict {
				judged++
			}
			if otherTeam {
				moved++
				was, would = was+teamOf(recorded), would+teamOf(replayed)
			}
			if otherVerdict || otherTeam {
				changed = append(changed, []string{recorded.ID, recorded.RequestedAt.Format(time.DateTime), recorded.Tool, was, would})
			}
		})
		if err != nil {
			return err
		}
		fmt.Fprintf(in.stdout, "%d of %s would get another verdict.\n", judged, approval.Count(total, "call"))
		if moved > 0 {
			fmt.Fprintf(in.stdout, "%s would belong to another team.\n", approval.Count(moved, "call"))
		}
		if len(changed) == 0 {
			return nil
		}
		return in.table(append([][]string{{"CALL", "REQUESTED (UTC)", "TOOL", "WAS", "WOULD BE"}}, changed...))
	})
}

func sameReview(a, b approval.Call) bool {
	return a.ApprovalsNeeded == b.ApprovalsNeeded && a.Requirement().ReviewersInWords() == b.Requirement().ReviewersInWords()
}

func teamOf(c approval.Call) string {
	if c.Team == "" {
		return ", no team"
	}
	return fmt.Sprintf(", team %q", c.Team) // facts may have named it
}

func verdictOf(c approval.Call) string {
	if c.Verdict == "" {
		return string(approval.Invalid)
	}
	verdict := string(c.Verdict)
	if c.ApprovalsNeeded > 1 {
		verdict += fmt.Sprintf(" by %d", c.ApprovalsNeeded)
	}
	return verdict + " (" + cmp.Or(c.Rule, "no rule") + ")"
}
