package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/config"
)

func problemsOf(t *testing.T, text string) (*config.Config, config.Problems) {
	t.Helper()
	cfg, err := config.Parse([]byte(text), env)
	var problems config.Problems
	require.ErrorAs(t, err, &problems)
	return cfg, problems
}

func TestEachMistakeGetsOneMessageThatSaysWhatToChange(t *testing.T) {
	tool := func(settings string) string {
		return "tools: {t: {external: true, parameters: {properties: {order: {type: string}}}, " + settings + "}}"
	}
	http := func(settings string) string { return "tools: {t: {http: {" + settings + "}}}" }
	rule := func(settings string) string { return "rules: [{name: r, tools: [t], " + settings + "}]" }
	blockRule := func(line string) string { return "rules:\n- name: r\n  tools: [t]\n  then: allow\n  " + line }
	events := func(list string) string {
		return `notify: {webhooks: [{url: "http://a.test", secret: whsec_c2VjcmV0, events: ` + list + "}]}"
	}
	grant := func(settings string) string { return "roles: {m: {approve: [{tools: [t], " + settings + "}]}}" }
	agent := func(settings string) string {
		return "providers: {p: {kind: openai, prices: {m: {input: 1, output: 2}}}}\nagents: {a: {" + settings + "}}"
	}
	for _, c := range [][2]string{
		{`providers: {p: {kind: openai, prices: {m: {input: 3}}}}`, "output: is required"},
		{`providers: {p: {kind: openai, prices: {m: {input: $3, output: 1}}}}`, "no sign, currency or thousands separator"},
		{agent(`models: [p/m, p/n], budget: {daily: 5}`), `"n" needs a price under providers.p.prices`},
		{agent(`budget: {daily: 5}`), "does nothing for an agent without models"},
		{agent(`models: p/m, budget: {daily: -5}`), "no sign"},
		{agent(`models: p/m, budget: {}`), "is empty"},
		{agent(`models: p/m, context_tokens: 128`), "512 or more"},
		{agent(`models: [{options: {}}]`), "model: is required"},
		{`notify: {slack: {webhook_urls: {eu: "http://a.test", " EU": "http://b.test"}}}`, `is the same team as "eu"`},
		{`notify: {slack: {webhook_urls: {" ": "http://a.test"}}}`, "not a team's name"},
		{`notify: {slack: {webhook_urls: {eu: }}}`, "eu: is required"},
		{`notify: {slack: {webhook_urls: {eu: a.test}}}`, "starts with http"},
		{`notify: {slack: {webhook_urls: {}}}`, "webhook_url: is required"},
		{`notify: {email: {smtp: "smtp://u:p@mail.test", from: a@b.test, tls: none}}`, "when a password goes to another host"},
		{`notify: {email: {smtp: "smtps://localhost", from: a@b.test, tls: none}}`, "cannot be none with smtps"},
		{`notify: {email: {smtp: "smtp://localhost", from: a@b.test, tls: false}}`, "use one of auto, none"},
		{`notify: {email: {smtp: "smtp://localhost", from: a@b.test, certificate: missing.pem}}`, `"missing.pem" cannot be read`},
		{`notify: {email: {smtp: "smtp://localhost", from: a@b.test, certificate: starter.yaml}}`, "has no certificate in PEM"},
		{`rulse: []`, `rulse: unknown key; did you mean "rules"?`},
		{`Rules: []`, `did you mean "rules"?`},
		{`limits: {speed: 1}`, "use one of requests_per_minute, pending_per_requester"},
		{`[a, b]`, "the file: must be a mapping"},
		{"roles: {}\nroles: {}", "line 2: roles: is already set on line 1"},
		{`base_url: example.com`, "starts with http"},
		{`base_url: https://example.com/gate`, "only a scheme and a host"},
		{`trusted_proxies: [proxy.local]`, "an IP address or a range"},
		{`providers: {p: {}}`, "kind: is required"},
		{`providers: {p: {kind: antropic}}`, `did you mean "anthropic"?`},
		{`providers: {p: {kind: openai, timeout: 30}}`, "must be a duration"},
		{`providers: {p: {kind: openai, timeout: 0s}}`, "longer than zero"},
		{`providers: {p: {kind: openai, base_url: "${UNSET}"}}`, "set the environment variable UNSET"},
		{`providers: {p: {kind: openai, api_key: "${KEY:-x}"}}`, "write a variable as ${NAME}"},
		{`providers: {p: {kind: openai, headers: {A: "x\ny"}}}`, "must be one line"},
		{`providers: {p: {kind: openai, headers: {A: x, a: y}}}`, "the same header as A"},
		{`tools: {t: {}}`, "needs http"},
		{`tools: {wait_for_approval: {external: true}}`, "choose another"},
		{`tools: {t: {external: true, parameters: {type: array}}}`, `must be "object", not "array"`},
		{`tools: {t: {external: true, parameters: {maximum: .inf}}}`, "plain decimal number"},
		{`tools: {t: {external: true, parameters: {enum: [007]}}}`, "in quotes if it is text"},
		{tool(`http: {url: "http://a.test"}`), "both http and external"},
		{tool(`idempotent: maybe`), "true or false"},
		{tool(`editable: [oder]`), `no property "oder"; did you mean "order"?`},
		{tool(`amount: {argument: sum}`), `no property "sum"`},
		{`tools: {t: {external: true, parameters: {properties: {a: {type: boolean}}}, amount: {argument: a}}}`, "must be a number, an integer or a string"},
		{`tools: {t: {external: true, parameters: {properties: {a: {properties: {sum: {}}}}}, amount: {argument: a.sun}}}`, `parameters.a has no property "sun"; did you mean "sum"?`},
		{tool(`editable: [order.id]`), "parameters.order has the type string"},
		{`tools: {t: {external: true, amount: {argument: a, currency: EUR, decimals: {ISK: 2}}}}`, "does nothing unless it names"},
		{`tools: {t: {external: true, amount: {argument: a, currency: "{{ args.c }}", decimals: {ISK: 2, isk: 0}}}}`, "ISK is named twice"},
		{`tools: {t: {http: {url: "http://{{ args.host }}/a"}}}`, "{{ template }} may stand only in the path"},
		{`tools: {t: {parameters: {properties: {a: {}}}, http: {url: "http://a.test/{requester.id}"}}}`, "write {{ requester.id }}"},
		{`tools: {t: {http: {url: "http://a.test", body: {a: {{ args.a }} }}}}`, "put a template in quotes"},
		{`tools: {t: {http: {url: "http://a.test", body: }}}`, "write {} to send no argument"},
		{`tools: {t: {http: {url: "http://a.test", encoding: form, body: "{{ {'k': {}, 'v': '${SECRET}'} }}"}}}`, "cannot have a ${NAME}"},
		{`tools: {t: {http: {url: "http://a.test/{{ args.n * ${SECRET} }}"}}}`, "give the variable a field of its own"},
		{`tools: {t: {http: {url: "http://a.test", body: hello}}}`, "or one template"},
		{`tools: {t: {http: {url: "http://a.test", method: get, body: {}}}}`, "use query"},
		{`tools: {t: {http: {url: "http://a.test", outcome: {poll: {url: "http://a.test"}}}}}`, "does nothing without accepted"},
		{`tools: {t: {http: {url: "http://a.test", auth: {}}}}`, "auth: is empty"},
		{`tools: {t: {http: {url: "http://a.test", headers: {authorization: x}, auth: {basic: {user: u}}}}}`, "and so does headers"},
		{`mcp_servers: {s: {command: [x], auth: {basic: {user: u}}}}`, "applies only to a url"},
		{grant(`up_to: {EURO: 5}`), "up_to.EURO: is not an ISO 4217 code"},
		{grant(`up_to: {EUR: }`), "is required: a number"},
		{tool(`amount: order`), "write it as {argument: NAME"},
		{tool(`facts: {url: "http://a.test/{id}"}`), `no property "id"`},
		{`tools: {t: {external: true, amount: {argument: n, currency: EURO}}}`, "not an ISO 4217 code"},
		{`tools: {t: {external: true, amount: {argument: n, minor_units: true}}}`, "needs a currency"},
		{http(`method: GET`), "url: is required"},
		{http(`url: "http://{shop}.test/"`), "only in the path or the query"},
		{http(`url: "http://a.test{path}"`), "only in the path or the query"},
		{http(`url: "http://a.test/#{x}"`), "only in the path or the query"},
		{http(`url: "http://a.test/{x"`), "stray brace"},
		{http(`url: "file:///tmp/x"`), "starts with http"},
		{`mcp_servers: {s: {}}`, "either command or url"},
		{`mcp_servers: {s: {command: npx server}}`, "as a list"},
		{`mcp_servers: {a__b: {command: [x]}}`, "cannot contain __"},
		{`mcp_servers: {s: {url: "http://a.test", env: {A: b}}}`, "only to a command"},
		{`{mcp_servers: {s: {command: [x]}}, tools: {s__t: {description: x}}}`, `a tool of the MCP server "s"`},
		{rule(`reason: x`), "then: is required"},
		{rule(`then: deny`), "use one of allow, confirm, review, block"},
		{rule(`then: confirm, approvals: 2`), "does nothing with then: confirm"},
		{rule(`then: allow, ttl: 1h`), "does nothing with then: allow"},
		{rule(`then: review, approvals: 0`), "1 or more"},
		{rule(`then: review, reviewers: [boss]`), `unknown role "boss"`},
		{rule(`then: review, reviewers: []`), "is empty"},
		{rule(`then: allow, agents: []`), "is empty"},
		{rule(`then: allow, agents: [a]`), `unknown agent "a"`},
		{rule(`then: allow, when: "${EMPTY}"`), "is empty"},
		{rule(`then: allow, total: {per: tool}`), "within: is required"},
		{rule(`then: allow, reason: Fine, thanks`), "quotes around text with a comma"},
		{blockRule(`when:`), "is empty"},
		{blockRule(`when: !has(args.x) && true`), "put the whole value in quotes"},
		{blockRule(`when: ! args.urgent`), "put the whole value in quotes"},
		{blockRule(`when: !args.urgent`), "put the whole value in quotes"},
		{`rules: [{name: r, tools: ["t[12]"], then: allow}]`, "not a name or a glob"},
		{`rules: [{name: r, tools: [t], then: allow}, {name: r, tools: [t], then: block}]`, `also named "r"`},
		{`agents: {"my agent": {}}`, "a name may have only"},
		{`agents: {a: {models: [gpt]}}`, "as provider/model"},
		{`agents: {a: {models: [p/gpt]}}`, "unknown provider"},
		{`agents: {a: {tools: [t]}}`, `unknown tool "t"`},
		{`agents: {a: {tool_choice: always}}`, "{tool: NAME}"},
		{`{tools: {t: {external: true}, u: {external: true}}, agents: {a: {tools: [t], tool_choice: {tool: u}}}}`, "not one of this agent's tools"},
		{`{providers: {p: {kind: openai}}, tools: {t: {external: true}}, agents: {a: {models: [p/m], tools: ["*"]}}}`, `"t" is external`},
		{`roles: {a: {inherits: [b]}, b: {inherits: [c]}, c: {inherits: [a]}, d: {inherits: [a]}}`, "a -> b -> c -> a"},
		{`roles: {a: {inherits: [a]}}`, "a -> a"},
		{`roles: {a: {use: [support]}}`, "unknown agent"},
		{`roles: {a: {approve: [refund]}}`, "write each grant as"},
		{grant(`up_to: `), "is empty"},
		{grant(`up_to: -1`), "must be a number"},
		{grant(`up_to: 20,000`), "no comma in a number"},
		{grant(`up_to: 20.000`), "thousands or decimals"},
		{`notify: {email: {smtp: "mail.test:25", from: a@b.test}}`, "must be like smtp://"},
		{`notify: {email: {smtp: "smtp://mail.test", from: nobody}}`, "must be an address"},
		{`notify: {webhooks: [{url: "http://a.test", secret: abc}]}`, "must be whsec_"},
		{events(`[call.pending, run.finshed]`), `events.1: cannot be "run.finshed"; did you mean "run.finished"?`},
		{events(`[call.changed]`), `cannot be "call.changed"`},
		{events(`["*"]`), "use one of call.pending, call.decided"},
		{events(`[]`), "events: is empty; fill it in, or remove it to get call.pending"},
		{events(`null`), "events: is empty"},
		{events(`[call.pending, null]`), "events.1: is required"},
		{events(`[" "]`), "events.0: is required"},
		{events(`{call.pending: true}`), "events.0: must be"},
		{`oidc: {issuer: "http://a.test", client_id: x, roles: {leads: [boss]}}`, "unknown role"},
		{`oidc: {issuer: "http://a.test", client_id: x, domains: []}`, "remove it to admit any domain"},
		{`oidc: {issuer: "http://a.test", client_id: x, domains: ["*.example.com"]}`, "name each one in full"},
		{`oidc: {issuer: "http://a.test", client_id: x, domains: "a.test, b.test"}`, "is not a domain"},
		{`oidc: {issuer: "http://a.test", client_id: x, scopes: [grüppen]}`, "is not a scope"},
		{`oidc: {issuer: "http://a.test", client_id: x, trust_email: sure}`, "must be true or false"},
		{`oidc: {issuer: "http://a.test", client_id: x, groups_claim: ""}`, "is empty"},
		{`oidc: {issuer: "http://a.test", client_id: x, email_claim: [a, b]}`, "must be a single value"},
		{"roles:\n\ta: {}", "line 2: not valid YAML: found character that cannot start any token; indent with spaces"},
		{"roles:\n  a: {use: [*]}", "starts with * in quotes"},
		{"oidc: {client_secret: ${SECRET}}", `put "${NAME}" in quotes`},
		{"```yaml\nroles: {}\n```", "remove the lines with ```"},
		{"base_url:\u00a0https://a.test\n\nroles: {}", "line 1: not valid YAML: this line has a no-break space"},
		{"roles:\n\u00a0\u00a0a: {}", "line 2: this line has a no-break space"},
		{"roles: {}\n---\nrules: []", "line 2: not valid YAML: a second document"},
		{"roles: {caf\xe9: {}}", "save the file as UTF-8"},
		{"roles: &a {x: *a}", "contain"},
	} {
		t.Run(c[1], func(t *testing.T) {
			_, problems := problemsOf(t, c[0])
			assert.Len(t, problems, 1, c[0])
			assert.ErrorContains(t, problems, c[1], c[0])
		})
	}
}

func TestAllProblemsComeAtOnceInLineOrder(t *testing.T) {
	cfg, problems := problemsOf(t, `roles:
  m: {inherits: [nobody]}
tools:
  v1.refund:
    external: true
    timeot: 5s
    parameters:
      type: object
rules:
  - name: a
    tools: [v1.refund]
    when: args.amount > 5
`)
	var lines []int
	for _, p := range problems {
		lines = append(lines, p.Line)
	}
	assert.Equal(t, []int{2, 6, 10}, lines)
	require.NotNil(t, cfg, "rules and tools add their own problems to these")
	assert.Equal(t, config.Problem{Line: 12, Message: "rules.0.when: no good"}, cfg.Problem("rules.0.when", "no %s", "good"))
	assert.Equal(t, 7, cfg.Problem("tools.v1.refund.parameters", "x").Line)
	assert.Equal(t, 4, cfg.Problem("tools.v1.refund.facts.url", "x").Line)
}

func TestProblemsNeverQuoteASecret(t *testing.T) {
	_, problems := problemsOf(t, strings.ReplaceAll(`
base_url: @
providers: {p: {kind: @, base_url: "http://u:hunter2[", timeout: @, headers: {Authorization Bearer hunter2}}}
tools: {t: {idempotent: @, amount: {argument: n, currency: @}, http: {url: @, method: @}}}
rules: [{name: r, tools: [t], then: review, approvals: @, reviewers: [@], agents: [@]}]
agents: {a: {models: [@], tools: [@]}}
roles: {m: {approve: [{tools: [t], up_to: @}]}}
notify: {email: {smtp: "smtp://u:hunter2/x", from: @}, webhooks: [{url: @, secret: hunter2}]}
oidc: {issuer: @, client_id: x, client_secret: abc,hunter2}
`, "@", `"${SECRET}"`))
	assert.Len(t, problems, 21)
	assert.NotContains(t, strings.ToLower(problems.Error()), "hunter2")
}

func TestAliasesCannotMultiplyWithoutBound(t *testing.T) {
	text := "agents:\n a:\n  options:\n   k0: &k0 [x, x]\n"
	for i := 1; i < 60; i++ {
		text += fmt.Sprintf("   k%d: &k%d [*k%d, *k%d]\n", i, i, i-1, i-1)
	}
	_, problems := problemsOf(t, text)
	assert.ErrorContains(t, problems, "alias")
}
