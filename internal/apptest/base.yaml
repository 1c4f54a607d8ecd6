# What tests start from. Each user of the stack is NAME@example.com; see Users.
providers:
  main: {kind: "${MODEL_KIND}", base_url: "${MODEL_URL}", api_key: test-key}

tools:
  lookup_order:
    description: Look up an order.
    parameters: {type: object, properties: {order: {type: string}}, required: [order]}
    http: {url: "${SHOP_URL}/lookup_order"}
    idempotent: true
  issue_refund:
    description: Refund an order.
    parameters:
      type: object
      properties: {order: {type: string}, amount: {type: number, exclusiveMinimum: 0}}
      required: [order, amount]
    amount: {argument: amount, currency: EUR}
    editable: [amount]
    http: {url: "${SHOP_URL}/issue_refund"}
  send_email:
    description: Send an email.
    parameters: {type: object, properties: {to: {type: string}, body: {type: string}}}
    editable: ["*"]
    http: {url: "${SHOP_URL}/send_email"}
  close_account:
    description: Close the customer's account.
    parameters: {type: object}
    editable: ["*"]
    http: {url: "${SHOP_URL}/close_account"}
  send_wire:
    parameters: {type: object, properties: {amount: {type: number}}}
    amount: {argument: amount, currency: EUR}
    editable: [amount]
    external: true

rules:
  - {name: large, tools: [issue_refund], when: args.amount > 2000, then: review, reason: Refunds over 2000 need review.}
  - {name: own-account, tools: [close_account], then: confirm, reason: This closes your account.}
  - {name: routine, tools: [lookup_order, issue_refund], then: allow}

agents:
  support:
    instructions: You help customers with their orders.
    models: [main/scripted]
    tools: [lookup_order, issue_refund, send_email, close_account]
  billing:
    tools: [lookup_order, issue_refund, send_email, close_account, send_wire]

roles:
  customer: {use: ["*"]}
  shop-app: {use: ["*"], act_for_others: true}
  manager: {use: ["*"], approve: [{tools: [issue_refund], up_to: 20000}, {tools: [send_email]}]}
  director: {inherits: [manager], approve: [{tools: ["*"]}]}
  auditor: {audit: true}
  admin: {admin: true}

limits: {requests_per_minute: 0}
