# The demo's configuration. It is an ordinary one: the demo only fills in the variables.
providers:
  main:
    kind: ${MODEL_KIND}
    base_url: ${MODEL_URL}
    api_key: ${MODEL_KEY}

tools:
  list_orders:
    title: List orders
    description: List the customer's orders.
    parameters: {type: object, properties: {}, additionalProperties: false}
    idempotent: true
    http: {method: GET, url: "${SHOP_URL}/orders", headers: &key {Authorization: "Bearer ${SHOP_KEY}"}}

  lookup_order:
    title: Look up order
    description: Look up one order, with what was paid and what has been refunded.
    parameters:
      type: object
      properties:
        order: &order {type: string, pattern: "^[A-Za-z0-9-]{1,20}$", description: The order number.}
      required: [order]
      additionalProperties: false
    facts: &facts {url: "${SHOP_URL}/facts/{order}", headers: *key}
    team: &region "{{ facts.region }}"
    idempotent: true
    http: {method: GET, url: "${SHOP_URL}/orders/{order}", headers: *key}

  issue_refund:
    title: Issue refund
    description: Refund part or all of an order to the card or account that paid for it.
    parameters:
      type: object
      properties:
        order: *order
        amount: {type: number, exclusiveMinimum: 0, description: The amount in euros.}
      required: [order, amount]
      additionalProperties: false
    amount: {argument: amount, currency: EUR}
    editable: [amount]
    facts: {url: "${SHOP_URL}/facts/{order}", headers: *key, refresh: true}
    team: *region
    http:
      url: ${SHOP_URL}/refunds
      headers: *key
      outcome:
        failed: response.body.status == "failed"
        accepted: response.body.status == "pending"
        poll: {url: "${SHOP_URL}/transfers/{{ response.body.transfer }}", every: 2s, for: 1h}

  cancel_order:
    title: Cancel order
    description: Cancel an order that has not been shipped. The shop then refunds it by itself.
    parameters:
      type: object
      properties: {order: *order}
      required: [order]
      additionalProperties: false
    facts: *facts
    team: *region
    http: {url: "${SHOP_URL}/cancellations", headers: *key}

  change_address:
    title: Change delivery address
    description: Send an order that has not been shipped to another address.
    parameters:
      type: object
      properties:
        order: *order
        address: {type: string, minLength: 1, maxLength: 200, description: The new delivery address.}
      required: [order, address]
      additionalProperties: false
    editable: [address]
    facts: *facts
    team: *region
    http: {url: "${SHOP_URL}/address-changes", headers: *key}

  send_email:
    title: Send email
    description: Send an email in the shop's name.
    parameters:
      type: object
      properties:
        to: {type: string, minLength: 3, description: The recipient's address.}
        subject: {type: string, minLength: 1}
        body: {type: string, minLength: 1}
      required: [to, subject, body]
      additionalProperties: false
    editable: [subject, body]
    http: {url: "${SHOP_URL}/emails", headers: *key}

rules:
  - name: not-theirs
    tools: [lookup_order, issue_refund, cancel_order, change_address]
    when: facts.owner != requester.id
    then: block
    reason: This is not one of the customer's orders.

  # A total also counts the refunds that still wait, which the shop has not heard of.
  - name: more-than-paid
    tools: [issue_refund]
    total: {per: args.order, within: 90d}
    when: total > facts.paid
    then: block
    reason: This order's refunds, waiting ones included, would come to more than was paid.

  # No total counts what the shop refunds by itself, as on a cancellation. The facts are
  # read again before a refund that has waited is run, so this rule catches that one too.
  - name: already-refunded
    tools: [issue_refund]
    when: args.amount + facts.refunded > facts.paid
    then: block
    reason: The shop has already refunded this order, or too much of it.

  - name: very-large-refund
    tools: [issue_refund]
    total: {per: args.order, within: 24h}
    when: total > 10000
    then: review
    approvals: 2
    ttl: 3d
    reason: More than 10,000 EUR on one order in a day needs two approvals.

  - name: large-refund
    tools: [issue_refund]
    when: args.amount > 2000
    then: review
    standing: {per: args.order, max: 7d}
    reason: Refunds over 2,000 EUR need a manager's approval.

  - name: split-refund
    tools: [issue_refund]
    total: {per: args.order, within: 24h}
    when: total > 2000
    then: review
    reason: This order's refunds come to more than 2,000 EUR in a day.

  - name: outgoing-email
    tools: [send_email]
    then: review
    reason: A manager reads every email that is sent in the shop's name.

  # A real shop would wait for hours. This is short enough to watch.
  - name: new-address
    tools: [change_address]
    then: review
    reviewers: [manager, eu-manager, us-manager]
    escalate: {after: 30s, to: [duty-lead]}
    reason: A manager checks before paid goods go to another address.

  - name: cancellation
    tools: [cancel_order]
    then: confirm
    reason: A cancellation cannot be undone. What was paid is refunded.

  - name: routine
    tools: [list_orders, lookup_order, issue_refund]
    then: allow

agents:
  support:
    title: Shop support
    instructions: >-
      You are the support agent of a sample shop that sells equipment to cafés. Amounts are in euros.
      Do what the customer asks with your tools, and ask if an order number or an amount is missing.
      The shop's rules and staff decide what may run, so do not refuse a request yourself.
      Report exactly what each result says, also when it was changed, rejected, is still waiting or is not finished. Be brief.
    models: ["main/${MODEL}"]
    tools: ["*"]
    on_new_message: keep
    embed: {origins: ["${SITE_URL}", "${SITE_URL_BY_ADDRESS}"]}

  # These two have no model: they are driven through the MCP gateway and the calls API.
  assistant:
    title: Outside assistant
    tools: ["*"]
  returns-desk:
    title: Returns desk
    tools: [issue_refund, change_address, send_email]

roles:
  customer: {use: [support, assistant]}
  shop-site: {use: [support], act_for_others: true}
  shop-app: {use: [returns-desk], act_for_others: true}
  manager:
    approve:
      - {tools: [issue_refund], up_to: 20000}
      - {tools: [send_email, change_address]}
    delegate_to: [manager, eu-manager, us-manager]
  eu-manager:
    approve:
      - {tools: [issue_refund], teams: [eu], up_to: 20000}
      - {tools: [change_address], teams: [eu]}
    delegate_to: [eu-manager, us-manager]
  us-manager:
    approve:
      - {tools: [issue_refund], teams: [us], up_to: 20000}
      - {tools: [change_address], teams: [us]}
    delegate_to: [eu-manager, us-manager]
  duty-lead: {approve: [{tools: [change_address]}]}
  director: {inherits: [manager], approve: [{tools: ["*"]}]}
  auditor: {audit: true}
  admin: {admin: true}
