# For the measures of what must not grow with history: totals and turns.
providers:
  main: {kind: openai-compatible, base_url: "${MODEL_URL}"}

tools:
  issue_refund:
    parameters: &refund
      type: object
      properties: {order: {type: string}, amount: {type: number}}
    amount: {argument: amount, currency: EUR}
    http: {url: "${TOOL_URL}/issue_refund"}
  pay_out: {parameters: *refund, amount: {argument: amount, currency: EUR}, external: true}

rules:
  - {name: large, tools: [issue_refund], then: review}
  - {name: capped, tools: [pay_out], total: {per: args.order, within: 24h}, when: total <= 1000000000, then: allow}

agents:
  support: {models: [main/instant], tools: [issue_refund], context_tokens: 2048} # about 20 turns
  billing: {tools: ["*"], team: team0}

roles:
  customer: {use: ["*"]}
  manager: {use: [billing], approve: [{tools: ["*"]}]}

limits: {requests_per_minute: 1000000}
