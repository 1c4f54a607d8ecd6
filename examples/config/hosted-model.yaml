# A support agent on a hosted model, with verified facts and approval limits. From the repository's root:
#
#   export ANTHROPIC_API_KEY=...
#   node examples/config/shop.mjs &
#   countersign serve --config examples/config/hosted-model.yaml
#
# Give customer@example.com the role `customer`, and ask for a refund of order 1001, 1002 or 1003.

providers:
  anthropic:
    kind: anthropic # or openai, or gemini
    api_key: ${ANTHROPIC_API_KEY}

tools:
  lookup_order:
    title: Look up order
    description: Look up one of the customer's orders by its number.
    parameters:
      type: object
      properties:
        order: {type: string, description: The order number.}
      required: [order]
      additionalProperties: false
    http: {method: GET, url: "http://127.0.0.1:9000/orders/{order}"}
    idempotent: true
  issue_refund:
    description: Refund part or all of an order.
    parameters:
      type: object
      properties:
        order: {type: string, description: The order number.}
        amount: {type: number, exclusiveMinimum: 0, multipleOf: 0.01, description: The amount in euros.}
      required: [order, amount]
      additionalProperties: false
    amount: {argument: amount, currency: EUR}
    editable: [amount]
    facts: {url: "http://127.0.0.1:9000/facts/{order}"}
    http: {url: "http://127.0.0.1:9000/refunds"}
    idempotent: true # only because this shop honours Idempotency-Key

rules:
  - name: not-theirs
    tools: [issue_refund]
    when: facts.owner != requester.id
    then: block
    reason: This order belongs to someone else.
  - name: large-refund
    tools: [issue_refund]
    total: {per: args.order, within: 24h}
    when: total > 2000
    then: review
    reason: Refunds over 2,000 EUR on one order need approval.
  - {name: routine, tools: [lookup_order, issue_refund], then: allow}

agents:
  support:
    title: Support
    instructions: You help customers with their orders. Look an order up before you refund it.
    models: [anthropic/claude-sonnet-5-5, anthropic/claude-haiku-5-5] # the second is the fallback
    tools: [lookup_order, issue_refund]
    on_new_message: keep

roles:
  customer: {use: [support]}
  manager: {approve: [{tools: [issue_refund], up_to: 4000}]}
  director: {approve: [{tools: ["*"]}]}
  auditor: {audit: true}
  admin: {admin: true}
