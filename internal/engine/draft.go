package engine

import (
	"context"
	"fmt"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/tools"
)

// keptOfOversized is how much is stored of arguments beyond the size limit.
const keptOfOversized = 4 << 10

// Draft checks a call's tool and arguments, and fetches its facts. That can be
// slow, so it comes before the transaction. A call that fails here comes back
// already invalid or blocked; so does a valid one when forbidden gives a reason.
func Draft(ctx context.Context, p *policy.Snapshot, c approval.Call, arguments, forbidden string) approval.Call {
	c, tool := validated(p, c, arguments)
	switch {
	case tool == nil:
		return c
	case forbidden != "":
		return blocked(c, forbidden)
	}
	var err error
	if c.Facts, err = tool.Facts(ctx, c); err != nil {
		return blocked(c, tools.WhyNoFacts(err))
	}
	return c
}

// validated returns the call with its arguments as they are stored, and its tool unless it is invalid.
func validated(p *policy.Snapshot, c approval.Call, arguments string) (approval.Call, *tools.Tool) {
	c.Tool, c.Revision, c.ConfigSHA256 = approval.Name(c.Tool), 1, p.Version
	kept := arguments
	if len(kept) > approval.MaxArguments {
		kept = approval.Prefix(kept, keptOfOversized)
	}
	c.Arguments = approval.Arguments(approval.Clean(kept))
	c.OriginalArguments = c.Arguments

	tool, ok := p.Tools.Lookup(c.Agent, c.Tool)
	if !ok {
		return invalid(c, fmt.Sprintf("The agent %q has no tool named %q.", c.Agent, c.Tool)), nil
	}
	args, err := tool.Validate(arguments)
	if err != nil {
		return invalid(c, err.Error()), nil
	}
	c.Arguments, c.OriginalArguments, c.Amount, c.External = args, args, tool.AmountOf(args), tool.External
	return tool.InCurrency(c, ""), tool // for a call that gets no further; prepared knows better
}

// prepared completes a drafted call, once it has its requester's roles, with its team, currency and request.
func prepared(p *policy.Snapshot, c approval.Call) approval.Call {
	c.Team = p.Tools.TeamOf(c)
	if failedEarly(c) {
		return c
	}
	c, err := p.Tools.Settings(c.Tool).Prepare(c)
	if err != nil {
		return invalid(c, err.Error())
	}
	return c
}

func invalid(c approval.Call, why string) approval.Call {
	c = c.Requiring(approval.Requirement{})
	c.Decision, c.Rule, c.Reason = approval.Invalid, "", approval.Clean(why)
	return c
}

// blocked returns a call that something other than a rule forbids.
func blocked(c approval.Call, why string) approval.Call {
	c = c.Requiring(approval.Requirement{Verdict: approval.VerdictBlock})
	c.Decision, c.Rule, c.Reason = approval.Blocked, "", why
	return c
}

// failedEarly reports whether a drafted call is already invalid or blocked.
func failedEarly(c approval.Call) bool { return c.Decision != "" }
