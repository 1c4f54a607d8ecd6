package config

func readRule(v value) Rule {
	o := v.object()
	defer o.close()
	rule := Rule{
		Name:   o.get("name").required("what the log calls this rule").word(),
		Tools:  o.get("tools").required(`the tools that it covers, or ["*"]`).globs(),
		Agents: o.get("agents").filled("to cover every agent").globs(),
		When:   o.get("when").filled("to match every call").word(),
		Total:  optional(o.get("total"), readTotal),
		Then:   o.get("then").required("allow, confirm, review or block").choice("", "allow", "confirm", "review", "block"),
		Reason: o.get("reason").text(),
	}
	reviewers, approvals, escalate, standing := o.get("reviewers"), o.get("approvals"), o.get("escalate"), o.get("standing")
	for _, v := range []value{reviewers, approvals, escalate, standing} {
		if v.set() && rule.Then != "review" && rule.Then != "" {
			v.fail("does nothing with then: %s; remove it, or write then: review", rule.Then)
		}
	}
	rule.Reviewers = reviewers.filled("to let anyone with a grant decide").words()
	rule.Approvals = approvals.filled("to need one approval").integer(1, 1)
	rule.TTL = o.get("ttl").lifetime(0)
	rule.Escalate, rule.Standing = optional(escalate, readEscalate), optional(standing, readStanding)
	pageOnly := o.get("page_only")
	if rule.PageOnly = pageOnly.flag(); rule.PageOnly && (rule.Then == "allow" || rule.Then == "block") {
		pageOnly.fail("does nothing with then: %s; remove it, or write then: review", rule.Then)
	}
	return rule
}

func readEscalate(v value) Escalate {
	o := v.object()
	defer o.close()
	return Escalate{
		After: o.get("after").required("how long a call waits first, such as 4h").duration(0),
		To:    o.get("to").required("the roles that may then review it too").words(),
	}
}

func readStanding(v value) Standing {
	o := v.object()
	defer o.close()
	return Standing{
		Per: o.get("per").required("what later calls must have in common, such as args.order").word(),
		Max: o.get("max").required("the longest that one may last, such as 7d").duration(0),
	}
}

func readTotal(v value) Total {
	o := v.object()
	defer o.close()
	return Total{
		Per:    o.get("per").required("what the calls have in common, such as args.order or requester.id").word(),
		Within: o.get("within").required("how far back to count, such as 24h").duration(0),
	}
}
