package config

import (
	"cmp"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

func readConfig(v value, c *Config) {
	o := v.object()
	defer o.close()
	c.BaseURL = o.get("base_url").origin()
	c.TrustedProxies = list(o.get("trusted_proxies"), value.proxy)
	c.Providers = named(o.get("providers"), readProvider)
	c.MCPServers = named(o.get("mcp_servers"), readServer)
	c.Tools = named(o.get("tools"), c.readTool)
	c.Rules = list(o.get("rules"), readRule)
	c.Approvals = readApprovals(o.get("approvals"), Approvals{TTL: day})
	c.Agents = named(o.get("agents"), c.readAgent)
	c.Roles = named(o.get("roles"), readRole)
	c.Gateway = readGateway(o.get("gateway"))
	c.Notify = readNotify(o.get("notify"))
	c.OIDC = optional(o.get("oidc"), readOIDC)
	c.Limits = readLimits(o.get("limits"))
}

func (c *Config) readAgent(name string, v value) Agent {
	o := v.object()
	defer o.close()
	return Agent{
		Title:        cmp.Or(o.get("title").text(), name),
		Instructions: o.get("instructions").verbatim(),
		Models:       c.readModels(o),
		Budget:       readBudget(o.get("budget")),
		Tools:        o.get("tools").globs(),
		ToolChoice:   readToolChoice(o.get("tool_choice")),
		MaxSteps:     o.get("max_steps").integer(10, 1),
		OnNewMessage: OnNewMessage(o.get("on_new_message").choice(string(Dismiss), string(Dismiss), string(Keep))),
		Approvals:    readApprovals(o.get("approvals"), c.Approvals),
	}
}

func readToolChoice(v value) ToolChoice {
	if !v.is(yaml.MappingNode) {
		switch mode := strings.ToLower(v.text()); mode {
		case "", "auto", "none", "required":
			return ToolChoice{Mode: mode}
		}
		v.fail("must be auto, none, required or {tool: NAME}")
		return ToolChoice{}
	}
	o := v.object()
	defer o.close()
	return ToolChoice{Mode: "tool", Tool: o.get("tool").required("the tool that the model must call").word()}
}

func readApprovals(v value, a Approvals) Approvals {
	o := v.object()
	defer o.close()
	a.TTL = o.get("ttl").lifetime(a.TTL)
	if reason := o.get("reject_reason"); reason.set() {
		a.RejectReason = reason.text()
	}
	return a
}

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
	reviewers, approvals := o.get("reviewers"), o.get("approvals")
	for _, v := range []value{reviewers, approvals} {
		if v.set() && rule.Then != "review" && rule.Then != "" {
			v.fail("does nothing with then: %s; remove it, or write then: review", rule.Then)
		}
	}
	rule.Reviewers = reviewers.filled("to let anyone with a grant decide").words()
	rule.Approvals = approvals.filled("to need one approval").integer(1, 1)
	rule.TTL = o.get("ttl").lifetime(0)
	return rule
}

func readTotal(v value) Total {
	o := v.object()
	defer o.close()
	return Total{
		Per:    o.get("per").required("what the calls have in common, such as args.order or requester.id").word(),
		Within: o.get("within").required("how far back to count, such as 24h").duration(0),
	}
}

func readRole(_ string, v value) Role {
	o := v.object()
	defer o.close()
	return Role{
		Inherits:     o.get("inherits").words(),
		Use:          o.get("use").globs(),
		Approve:      list(o.get("approve"), readGrant),
		ActForOthers: o.get("act_for_others").flag(),
		Audit:        o.get("audit").flag(),
		Admin:        o.get("admin").flag(),
	}
}

func readGrant(v value) Grant {
	if v.is(yaml.ScalarNode) {
		v.fail("write each grant as {tools: [NAME], up_to: AMOUNT}, where up_to is optional")
	}
	o := v.object()
	defer o.close()
	grant := Grant{
		Tools:  o.get("tools").required(`the tools that it may approve, or ["*"]`).globs(),
		Agents: o.get("agents").filled("to cover every agent").globs(),
	}
	if upTo := o.get("up_to").filled("to set no limit"); upTo.is(yaml.MappingNode) {
		grant.UpToIn = byCurrency(upTo, value.limit)
	} else {
		grant.UpTo = upTo.limit()
	}
	return grant
}

func readGateway(v value) Gateway {
	o := v.object()
	defer o.close()
	return Gateway{Hold: o.get("hold").span(45 * time.Second)}
}

func readNotify(v value) Notify {
	o := v.object()
	defer o.close()
	return Notify{
		Email:    optional(o.get("email"), readEmail),
		Slack:    optional(o.get("slack"), readSlack),
		Webhooks: list(o.get("webhooks"), readWebhook),
	}
}

func readEmail(v value) Email {
	o := v.object()
	defer o.close()
	return Email{
		SMTP: o.get("smtp").required("the mail server's URL, such as smtp://mail.example.com:587").smtp(),
		From: o.get("from").required("the sender's address").mailbox(),
	}
}

func readSlack(v value) Slack {
	o := v.object()
	defer o.close()
	return Slack{WebhookURL: o.get("webhook_url").required("the URL of an incoming webhook").url()}
}

func readWebhook(v value) Webhook {
	o := v.object()
	defer o.close()
	return Webhook{
		URL:    o.get("url").required("where to send events").url(),
		Secret: o.get("secret").required("the signing key, as whsec_...").webhookSecret(),
	}
}

func readLimits(v value) Limits {
	o := v.object()
	defer o.close()
	return Limits{
		RequestsPerMinute:   o.get("requests_per_minute").integer(600, 0),
		PendingPerRequester: o.get("pending_per_requester").integer(100, 0),
		RunsPerRequester:    o.get("runs_per_requester").integer(16, 0),
	}
}
