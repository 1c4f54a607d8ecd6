# Countersign's configuration, read at start and on SIGHUP. After a change, run `countersign check`.
# ${NAME} in a value takes an environment variable: keep secrets there.

# The address that people use, for links. With https, cookies are Secure.
# base_url: https://approvals.example.com

providers:
  main:
    kind: openai-compatible # or openai, anthropic, gemini
    base_url: http://127.0.0.1:11434/v1 # your model server; this is Ollama's address
    # api_key: ${MODEL_KEY}
    # prices: {your-model: {input: 3, output: 15}} # for a million tokens; an agent's `budget` needs them

# Replace these two with your own system's endpoints.
tools:
  lookup_order:
    title: Look up order
    description: Look up an order by its number.
    parameters: # JSON Schema
      type: object
      properties:
        order: {type: string, description: The order number.}
      required: [order]
      additionalProperties: false
    http: {method: GET, url: "http://127.0.0.1:9000/orders/{order}"}
    idempotent: true # safe to send twice

  issue_refund:
    title: Issue refund
    description: Refund part or all of an order.
    parameters:
      type: object
      properties:
        order: {type: string, description: The order number.}
        amount: {type: number, exclusiveMinimum: 0, description: The amount in euros.}
      required: [order, amount]
      additionalProperties: false
    amount: {argument: amount, currency: EUR} # what `up_to` and `total` measure
    editable: [amount] # what a reviewer may change
    # Fetched before the rules run, which see the answer as `facts`:
    # facts: {url: "http://127.0.0.1:9000/orders/{order}"}
    http:
      url: http://127.0.0.1:9000/refunds
      # headers: {Authorization: "Bearer ${SHOP_KEY}"}

# The first rule that matches decides: allow, confirm, review or block.
# A call that matches none waits for review. Try one with:
#   countersign explain issue_refund '{"order": "1001", "amount": 5000}'
rules:
  # With `facts` above, this keeps customers to their own orders:
  # - name: not-theirs
  #   tools: [issue_refund]
  #   when: facts.owner != requester.id
  #   then: block
  #   reason: This order belongs to someone else.

  - name: large-refund
    tools: [issue_refund]
    when: args.amount > 2000
    then: review
    reason: Refunds over 2,000 EUR need a manager's approval.

  - name: split-refund
    tools: [issue_refund]
    total: {per: args.order, within: 24h}
    when: total > 2000
    then: review
    reason: This order's refunds come to more than 2,000 EUR in a day.

  - name: routine
    tools: [lookup_order, issue_refund]
    then: allow

agents:
  support:
    title: Support
    instructions: You help customers with their orders. Look an order up before you refund it.
    models: [main/your-model] # provider/model; any further ones are fallbacks
    # context_tokens: 8192 # the model's window; longer conversations are shortened to fit
    # budget: {daily: 50, daily_per_requester: 0.5}
    tools: [lookup_order, issue_refund]
    on_new_message: keep # the chat goes on while a call waits; `dismiss` withdraws the call

approvals:
  ttl: 24h # how long a call waits for a decision, or `never`

# Give people roles with `countersign user add EMAIL --role ROLE`.
roles:
  customer: {use: [support]}
  manager:
    approve:
      - tools: ["*"] # add `up_to: 20000` to set a limit
  auditor: {audit: true} # reads and exports the log
  admin: {admin: true} # manages users and tokens; neither approves nor audits

# Tell reviewers when a call waits:
# notify:
#   email: {smtp: "smtp://user:${SMTP_PASSWORD}@mail.example.com:587", from: approvals@example.com}
#   # or a relay on this machine: {smtp: "smtp://localhost:25", tls: none, from: approvals@example.com}
#   slack:
#     webhook_url: ${SLACK_URL}            # a channel; for a team's own, webhook_urls: {eu: "${SLACK_EU}"}
#     bot_token: ${SLACK_BOT_TOKEN}        # with app_token: reviewers decide in direct messages
#     app_token: ${SLACK_APP_TOKEN}
