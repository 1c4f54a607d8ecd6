# An agent of your own, which asks before it sends a wire. From the repository's root:
#
#   export COUNTERSIGN_CONFIG=examples/api/countersign.yaml
#   countersign user add bot@example.com --role shop-app
#   countersign user add manager@example.com --role manager --password-stdin
#   export COUNTERSIGN_TOKEN=$(countersign token create bot@example.com)
#   countersign serve &
#   examples/api/wire.sh INV-7 ACME 5000
#
# Then sign in as the manager at http://127.0.0.1:8080 and decide.

tools:
  send_wire:
    description: Pay a supplier by bank transfer.
    parameters:
      type: object
      properties:
        to: {type: string}
        amount: {type: number, exclusiveMinimum: 0}
      required: [to, amount]
      additionalProperties: false
    amount: {argument: amount, currency: EUR}
    editable: [amount]
    external: true # the caller sends the wire, after claiming the call

rules:
  - {name: small, tools: [send_wire], when: args.amount <= 100, then: allow}
  - {name: large, tools: [send_wire], then: review, reason: Wires over 100 EUR need review.}

agents:
  billing: {tools: [send_wire]}

roles:
  shop-app: {use: [billing]}
  manager: {approve: [{tools: [send_wire], up_to: 20000}]}
