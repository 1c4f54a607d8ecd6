# A support agent on a model that runs on your own machine. From the repository's root:
#
#   ollama pull qwen3
#   node examples/config/shop.mjs &
#   countersign serve --config examples/config/local-model.yaml
#
# Give customer@example.com the role `customer`, and ask for a refund of order 1001 or 1002.

providers:
  local:
    kind: openai-compatible
    base_url: http://127.0.0.1:11434/v1 # Ollama; any Chat Completions server will do
    timeout: 5m # the first request loads the model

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
    http: {url: "http://127.0.0.1:9000/refunds"}

rules:
  - name: large-refund
    tools: [issue_refund]
    total: {per: args.order, within: 24h}
    when: total > 2000
    then: review
    reason: Refunds over 2,000 EUR on one order need a manager's approval.
  - {name: routine, tools: [lookup_order, issue_refund], then: allow}

agents:
  support:
    title: Support
    instructions: You help customers with their orders. Look an order up before you refund it.
    models: [local/qwen3]
    context_tokens: 4096 # as Ollama is set up; it cuts a longer request silently
    tools: [lookup_order, issue_refund]

roles:
  customer: {use: [support]}
  manager: {approve: [{tools: [issue_refund]}]}
  auditor: {audit: true}
  admin: {admin: true}
