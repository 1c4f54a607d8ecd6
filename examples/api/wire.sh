#!/bin/sh
# Asks Countersign before it "sends" a wire. Needs curl and jq; countersign.yaml has the setup.
# Running it again for the same invoice joins the same call, and never pays twice.
set -eu
[ $# -eq 3 ] || { echo "usage: wire.sh INVOICE PAYEE AMOUNT" >&2; exit 2; }
server=${COUNTERSIGN_URL:-http://127.0.0.1:8080}
: "${COUNTERSIGN_TOKEN:?set it to a token with the scope use}"

api() {
  path=$1
  shift
  reply=$(curl -sS --fail-with-body -H "Authorization: Bearer $COUNTERSIGN_TOKEN" -H 'Content-Type: application/json' \
    "$server/api/v1$path" "$@") || { printf '%s\n' "$reply" | jq -r .detail >&2; exit 1; }
}
field() { printf '%s\n' "$reply" | jq -r "$1"; }

body=$(jq -n --arg invoice "$1" --arg to "$2" --argjson amount "$3" \
  '{agent: "billing", tool: "send_wire", arguments: {to: $to, amount: $amount}, context: "Pays invoice \($invoice)."}')
api /calls -H "Idempotency-Key: wire-$1" -d "$body"
id=$(field .id)

while [ "$(field .decision)" = pending ]; do
  echo "Waiting for a decision at $server/calls/$id"
  api "/calls/$id?wait=60"
done
if [ "$(field .outcome)" != waiting ]; then
  field '"Nothing to send: the call is \(.decision) and \(.outcome). \(.result // "")"' >&2
  exit 1
fi

# A claim succeeds once. Send its arguments, not yours: a reviewer may have edited them.
api "/calls/$id/claim" -d "$(field '{revision}')"
receipt=$(field '"Sent \(.arguments.amount) EUR to \(.arguments.to)."') # your bank's client goes here
api "/calls/$id/outcome" -d "$(jq -n --arg result "$receipt" '{outcome: "succeeded", result: $result}')"
printf '%s\n' "$receipt"
