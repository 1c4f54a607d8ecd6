package authority_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/authority"
	"countersign/internal/audit/proof"
	"countersign/internal/engine"
	"countersign/internal/store"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// payments has a tool that runs only when it is claimed, so that a test can act between the approval and the start.
const payments = `
tools:
  pay:
    parameters: {type: object, properties: {order: {type: string}, amount: {type: number}}}
    amount: {argument: amount, currency: EUR}
    editable: [order, amount]
    facts: {url: "${SHOP_URL}/facts/{order}"}
    team: "{{ facts.region }}"
    external: true
  wipe: {parameters: {type: object}, external: true}
agents: {billing: {tools: [pay, wipe]}}
rules:
  - {name: huge, tools: [pay], when: amount > 10000, then: review, approvals: 2, reviewers: [eu-manager], escalate: {after: 4h, to: [director]}}
  - name: large
    tools: [pay]
    when: amount > 2000
    then: review
    reviewers: [eu-manager, us-manager]
    escalate: {after: 4h, to: [director]}
    standing: {per: args.order, max: 7d}
  - {name: own, tools: [wipe], then: confirm}
  - {name: routine, tools: [pay], then: allow}
roles:
  eu-manager: {approve: [{tools: [pay], teams: [eu], up_to: {EUR: 20000}}]}
  us-manager: {approve: [{tools: [pay], teams: [us], up_to: 20000}]}
`

type company struct{ *apptest.Stack }

func newCompany(t *testing.T, db dbtest.Database) company {
	return company{apptest.NewTeams(t, db, payments)}
}

func (c company) pay(order, amount string) string {
	return c.Propose("customer", "pay", apptest.RefundOn(order, amount)).ID
}

func (c company) approve(id string, names ...string) string {
	c.T.Helper()
	for _, name := range names {
		c.Decide(name, id, engine.NewReview{Action: approval.Approve, Revision: c.Call(id).Revision})
	}
	return id
}

func (c company) claim(id string) string {
	c.T.Helper()
	call := c.Call(id)
	requester, err := c.DB.User(c.T.Context(), call.Requester)
	require.NoError(c.T, err)
	_, err = c.Engine.Claim(c.T.Context(), requester.Actor(), id, call.Revision, "")
	require.NoError(c.T, err)
	return id
}

func (c company) run(id string) string {
	c.T.Helper()
	requester, err := c.DB.User(c.T.Context(), c.Call(c.claim(id)).Requester)
	require.NoError(c.T, err)
	_, err = c.Engine.Report(c.T.Context(), requester.Actor(), id, approval.Succeeded, "Paid.")
	require.NoError(c.T, err)
	return id
}

// forge changes the working tables behind the server's back.
func (c company) forge(statement string, args ...any) {
	c.T.Helper()
	done, err := c.Database.Raw(c.T).Exec(statement, args...)
	require.NoError(c.T, err)
	changed, err := done.RowsAffected()
	require.NoError(c.T, err)
	require.NotZero(c.T, changed)
}

func (c company) forgeCall(id, set string) string {
	c.T.Helper()
	c.forge(`UPDATE calls SET `+set+` WHERE id = $1`, id)
	return id
}

func (c company) forgeRoles(name, roles string) {
	c.T.Helper()
	c.forge(`UPDATE users SET roles = $1 WHERE email = $2`, roles, apptest.Email(name))
}

func (c company) pack(filter audit.Filter) *bytes.Reader {
	var pack bytes.Buffer
	require.NoError(c.T, c.Audit.Export(c.T.Context(), account.CommandLine(), audit.Pack, filter, &pack))
	return bytes.NewReader(pack.Bytes())
}

func (c company) checkPack(filter audit.Filter) authority.Result {
	c.T.Helper()
	pack := c.pack(filter)
	report, err := audit.VerifyPack(c.T.Context(), pack, pack.Size(), proof.Trust{Key: c.Audit.PublicKey()}, audit.VerifyOptions{Authority: true})
	require.NoError(c.T, err)
	return *report.Authority
}

// check requires the log itself to verify, and the database and a pack to agree.
func (c company) check() authority.Result {
	c.T.Helper()
	ofPack := c.checkPack(audit.Filter{})
	report, err := c.Audit.Verify(c.T.Context(), proof.Trust{Key: c.Audit.PublicKey()}, audit.VerifyOptions{Authority: true})
	require.NoError(c.T, err)
	assert.Equal(c.T, ofPack, *report.Authority)
	return ofPack
}

// append adds an event as whoever can write to the database could, with its time moved.
func (c company) append(e approval.Event, moved time.Duration) {
	require.NoError(c.T, c.DB.Tx(c.T.Context(), func(tx *store.Tx) error {
		tx.Now = tx.Now.Add(moved)
		_, err := tx.Log(e)
		return err
	}))
}
