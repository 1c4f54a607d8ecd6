# Every limit has its default.
providers:
  main: {kind: openai-compatible, base_url: "${TOOL_URL}/flooded"}

tools:
  issue_refund:
    parameters: {type: object, properties: {order: {type: string}, amount: {type: number}}}
    amount: {argument: amount, currency: EUR}
    http: {url: "${TOOL_URL}/store"}
  store:
    parameters:
      type: object
      properties: {n: {type: integer}, held: {type: boolean}, items: {items: {type: [number, object]}}}
    http: {url: "${TOOL_URL}/store"}
  report:
    parameters: {type: object}
    http: {url: "${TOOL_URL}/report"}

rules:
  - {name: often, tools: [store], total: {per: args.n, within: 1h}, when: count > 1000, then: block}
  - {name: held, tools: [store], when: args.held, then: review}
  - {name: routine, tools: [store, report], then: allow}

agents:
  support: {models: [main/instant], tools: [store, report]}
  billing: {tools: ["*"]}

roles:
  customer: {use: ["*"]}
  manager: {approve: [{tools: ["*"]}]}
