# The limits stay on, out of reach, so that their cost is measured.
providers:
  main: {kind: openai-compatible, base_url: "${MODEL_URL}"}

tools:
  issue_refund:
    description: Refund an order.
    parameters:
      type: object
      properties: {order: {type: string}, amount: {type: number, exclusiveMinimum: 0}}
      required: [order, amount]
    amount: {argument: amount, currency: EUR}
    editable: [amount]
    http: {url: "${TOOL_URL}/issue_refund"}
  hang:
    parameters: {type: object}
    timeout: 2s
    http: {url: "${TOOL_URL}/hang"}
  lapse:
    parameters: {type: object}
    external: true

rules:
  - {name: large, tools: [issue_refund], when: args.amount > 2000, then: review, reason: Refunds over 2000 need review.}
  - {name: brief, tools: [lapse], then: review, ttl: 1s}
  - {name: routine, tools: [issue_refund, hang], then: allow}

agents:
  support: {models: [main/instant], tools: [issue_refund]}
  billing: {tools: ["*"], team: team0}

roles:
  customer: {use: ["*"]}
  manager: {approve: [{tools: [issue_refund], up_to: 20000}, {tools: [send_email]}]}
  treasurer: {approve: [{tools: [lapse]}]} # none of the calls behind the pages is theirs
  regional: {approve: [{tools: [issue_refund], teams: [team7], up_to: 20000}, {tools: [send_email], teams: [team7]}]}
  area:
    approve:
      - {tools: [issue_refund, send_email], teams: [team0, team1, team2, team3, team4, team5, team6, team7, team8, team9]}
  globber: {approve: [{tools: ["*"], teams: ["team4?"]}]}
  newcomer: {approve: [{tools: ["*"], teams: [team50]}]} # their team has no calls yet
  overseas: {approve: [{tools: ["*"], teams: ["us-*"]}]} # no call fits these three globs
  buyer: {approve: [{tools: ["lap*"]}]}
  coach: {approve: [{tools: ["*"], agents: ["sup*"]}]}
  auditor: {audit: true}

limits: {requests_per_minute: 1000000, runs_per_requester: 1000}
